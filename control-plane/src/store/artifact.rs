//! What attempts were given and what they left: names for blobs.

use longshore_proto::v1::{Artifact, ArtifactKind};
use longshore_rules::{
    ids::{AttemptId, TaskId},
    task::Work,
};
use longshore_runtime::word::Word;

use super::{
    Db,
    blob::{self, Blob},
    column, time, unsigned,
};
use crate::error::Result;

pub struct New {
    pub task: TaskId,
    pub attempt: u32,
    pub kind: ArtifactKind,
    pub name: String,
    pub blob: Blob,
}

pub async fn insert(db: &impl Db, all: &[New]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    blob::insert(db, &column(all, |new| &new.blob)).await?;
    let sql = "INSERT INTO artifacts (task_id, attempt, kind, name, sha256)
               SELECT * FROM unnest($1::uuid[], $2::int[], $3::text[], $4::text[], $5::text[])
               ON CONFLICT (task_id, attempt, kind, name) DO UPDATE SET sha256 = excluded.sha256";
    let params: super::Params<'_> = &[
        &column(all, |new| new.task.0),
        &column(all, |new| new.attempt.cast_signed()),
        &column(all, |new| new.kind.word()),
        &column(all, |new| &new.name),
        &column(all, |new| &new.blob.sha256),
    ];
    db.run(sql, params).await.map(drop)
}

/// Oldest attempt first.
pub async fn list(db: &impl Db, task: TaskId) -> Result<Vec<Artifact>> {
    let sql = "SELECT attempt, kind, name, sha256, size, created_at FROM artifacts JOIN blobs USING (sha256)
               WHERE task_id = $1 ORDER BY attempt, created_at, name";
    let artifact = |row: &tokio_postgres::Row| Artifact {
        kind: ArtifactKind::from_word(row.get("kind")).unwrap_or_default().into(),
        name: row.get("name"),
        attempt: Some(unsigned(row, "attempt")),
        size: row.get::<_, i64>("size").unsigned_abs(),
        sha256: row.get("sha256"),
        created_at: time(row, "created_at"),
    };
    Ok(db.rows(sql, &[&task.0]).await?.iter().map(artifact).collect())
}

/// Whether this very attempt uploaded the work's bundle and diff.
pub async fn carries(db: &impl Db, attempt: AttemptId, work: &Work) -> Result<bool> {
    let sql = "SELECT count(DISTINCT kind) = 2 FROM attempts JOIN artifacts ON artifacts.task_id = attempts.task_id AND attempt = index
               WHERE id = $1 AND (kind, sha256) IN (('bundle', $2), ('diff', $3))";
    Ok(db.one(sql, &[&attempt.0, &work.bundle, &work.diff]).await?.get(0))
}
