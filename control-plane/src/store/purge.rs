//! Deleting a task's artifacts and logs on request. The sweeps then free the bytes, wherever they are.

use longshore_proto::v1::ArtifactKind;
use longshore_rules::ids::TaskId;
use longshore_runtime::word::Word;

use super::Db;
use crate::error::Result;

const CAUSE: &str = "a purge";

/// `None` is all. Returns how many went, and the hashes of which the task has no other.
pub async fn artifacts(
    db: &impl Db,
    task: TaskId,
    kind: Option<ArtifactKind>,
    attempt: Option<i32>,
) -> Result<(u32, Vec<String>)> {
    let sql = "DELETE FROM artifacts WHERE task_id = $1 AND ($2::text IS NULL OR kind = $2) AND ($3::int IS NULL OR attempt = $3)
               RETURNING sha256, kind <> 'conversation'";
    let rows = db.rows(sql, &[&task.0, &kind.map(Word::word), &attempt]).await?;
    let listed = rows.iter().filter(|row| row.get(1)).count() as u32;
    if listed > 0 {
        let sql = "UPDATE tasks SET artifacts_removed_at = now(), artifacts_removed_by = $2 WHERE id = $1";
        db.run(sql, &[&task.0, &CAUSE]).await?;
    }
    if kind.is_none_or(|kind| kind == ArtifactKind::Salvage) {
        let sql = "UPDATE attempts SET salvage_purged = true WHERE task_id = $1 AND ($2::int IS NULL OR index = $2)";
        db.run(sql, &[&task.0, &attempt]).await?;
    }
    let hashes: Vec<&str> = rows.iter().map(|row| row.get(0)).collect();
    let sql = "SELECT unnest($2::text[]) EXCEPT SELECT sha256 FROM artifacts WHERE task_id = $1";
    Ok((listed, db.rows(sql, &[&task.0, &hashes]).await?.iter().map(|row| row.get(0)).collect()))
}

/// Returns how many went.
pub async fn logs(db: &impl Db, task: TaskId, attempt: Option<i32>) -> Result<u32> {
    let sql = "WITH due AS (UPDATE attempts SET log_removed_at = now(), log_removed_by = $3
                            WHERE task_id = $1 AND ($2::int IS NULL OR index = $2) AND log_removed_at IS NULL RETURNING id),
               loose AS (INSERT INTO loose_logs SELECT id FROM due ON CONFLICT DO NOTHING)
               SELECT FROM due";
    Ok(db.rows(sql, &[&task.0, &attempt, &CAUSE]).await?.len() as u32)
}

/// A worker may offer salvage long after its task has ended. The answer holds until the transaction does.
pub async fn covers_salvage(db: &impl Db, task: TaskId, attempt: u32) -> Result<bool> {
    let sql = "SELECT salvage_purged FROM attempts WHERE task_id = $1 AND index = $2 FOR SHARE";
    Ok(db.maybe(sql, &[&task.0, &attempt.cast_signed()]).await?.is_some_and(|row| row.get(0)))
}

/// Takes back what a person uploaded for work that is refused.
pub async fn uploads(db: &impl Db, task: TaskId, hashes: &[&str]) -> Result<()> {
    db.run("DELETE FROM artifacts WHERE task_id = $1 AND attempt = 0 AND sha256 = ANY($2)", &[&task.0, &hashes])
        .await
        .map(drop)
}

pub async fn lock_attempts(db: &impl Db, task: TaskId) -> Result<()> {
    db.run("SELECT FROM attempts WHERE task_id = $1 FOR UPDATE", &[&task.0]).await.map(drop)
}
