//! Attempts' logs, in compressed chunks by offset.

use bytes::Bytes;
use longshore_rules::{
    ids::{AttemptId, TaskId},
    task::Lease,
};

use super::{
    Db,
    blob::{self, Packed},
    column,
};
use crate::error::Result;

pub struct Chunk {
    pub raw: bool,
    pub offset: u64,
    pub data: Packed,
}

/// Passes over chunks that are there. Returns the attempt's task, or `None` if the attempt was never this worker's.
pub async fn append(db: &impl Db, lease: &Lease, chunks: &[Chunk]) -> Result<Option<TaskId>> {
    let sql = "WITH attempt AS (SELECT id, task_id FROM attempts WHERE id = $1 AND worker = $2),
               appended AS (
                   INSERT INTO log_chunks (attempt_id, raw, start, data)
                   SELECT id, chunk.* FROM attempt, unnest($3::bool[], $4::bigint[], $5::bytea[]) chunk
                   ON CONFLICT DO NOTHING)
               SELECT task_id FROM attempt";
    let params: super::Params<'_> = &[
        &lease.attempt.0,
        &lease.worker,
        &column(chunks, |chunk| chunk.raw),
        &column(chunks, |chunk| chunk.offset.cast_signed()),
        &column(chunks, |chunk| &chunk.data.0),
    ];
    Ok(db.maybe(sql, params).await?.map(|row| TaskId(row.get(0))))
}

/// The next few chunks with their offsets, from the one that holds `offset`. Each is unpacked as it is taken.
pub async fn read(
    db: &deadpool_postgres::Object,
    attempt: AttemptId,
    raw: bool,
    offset: u64,
) -> Result<impl Iterator<Item = Result<(u64, Bytes)>> + use<>> {
    let sql = "SELECT start, data FROM log_chunks
               WHERE attempt_id = $1 AND raw = $2 AND start >= coalesce(
                   (SELECT max(start) FROM log_chunks WHERE attempt_id = $1 AND raw = $2 AND start <= $3), 0)
               ORDER BY start LIMIT 16";
    let rows = db.rows(sql, &[&attempt.0, &raw, &i64::try_from(offset).unwrap_or(i64::MAX)]).await?;
    Ok(rows.into_iter().map(|row| Ok((row.get::<_, i64>(0).unsigned_abs(), blob::unpack(row.get(1))?))))
}
