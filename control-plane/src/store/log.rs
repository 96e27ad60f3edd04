//! Attempts' logs, in compressed chunks by offset.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use jiff::Timestamp;
use longshore_rules::{
    ids::{AttemptId, TaskId},
    task::Lease,
};
use uuid::Uuid;

use super::{Db, blob::Packed, column, object::Stored, unsigned};
use crate::error::Result;

pub struct Chunk {
    pub raw: bool,
    pub offset: u64,
    pub data: Packed,
}

pub struct Piece {
    pub lease: Lease,
    pub chunks: Vec<Chunk>,
}

/// What becomes of a piece whose attempt a purge or a deletion has locked.
#[derive(Clone, Copy)]
pub enum IfLocked {
    Wait,
    /// As if the attempt were not that worker's.
    Skip,
}

/// Passes over chunks that are there. Returns each attempt's task, or `None` if the attempt was never that worker's.
pub async fn append(db: &impl Db, pieces: &[Arc<Piece>], if_locked: IfLocked) -> Result<Vec<Option<TaskId>>> {
    let skip = match if_locked {
        IfLocked::Wait => "",
        IfLocked::Skip => "SKIP LOCKED",
    };
    // The lock keeps a chunk from arriving after the sweep of its deleted attempt.
    let sql = format!(
        "WITH pieces AS (
                   SELECT place, id, task_id, log_removed_at
                   FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY claims (held, holder, place)
                   LEFT JOIN LATERAL (SELECT id, task_id, log_removed_at FROM attempts
                                      WHERE id = held AND worker = holder FOR KEY SHARE {skip}) attempt ON true),
               appended AS (
                   INSERT INTO log_chunks (attempt_id, raw, start, data)
                   SELECT id, raw, start, data
                   FROM unnest($3::bigint[], $4::bool[], $5::bigint[], $6::bytea[]) chunks (place, raw, start, data)
                   JOIN pieces USING (place) WHERE id IS NOT NULL AND log_removed_at IS NULL ON CONFLICT DO NOTHING)
               SELECT task_id FROM pieces ORDER BY place"
    );
    let placed = (1_i64..).zip(pieces).flat_map(|(place, piece)| piece.chunks.iter().map(move |chunk| (place, chunk)));
    let (places, chunks): (Vec<_>, Vec<_>) = placed.unzip();
    let params: super::Params<'_> = &[
        &column(pieces, |piece| piece.lease.attempt.0),
        &column(pieces, |piece| &piece.lease.worker),
        &places,
        &column(&chunks, |chunk| chunk.raw),
        &column(&chunks, |chunk| chunk.offset.cast_signed()),
        &column(&chunks, |chunk| &chunk.data.0),
    ];
    Ok(db.rows(&sql, params).await?.iter().map(|row| row.get::<_, Option<_>>(0).map(TaskId)).collect())
}

/// The offset after the last byte of one of an attempt's logs.
pub async fn size(db: &impl Db, attempt: AttemptId, raw: bool) -> Result<u64> {
    // A chunk's length is in its frame's header, of 18 bytes at most.
    let sql = "(SELECT start, substring(data FOR 18) FROM log_chunks WHERE attempt_id = $1 AND raw = $2 ORDER BY start DESC LIMIT 1)
               UNION ALL (SELECT finish, NULL FROM log_objects WHERE attempt_id = $1 AND raw = $2 ORDER BY finish DESC LIMIT 1)";
    let rows = db.rows(sql, &[&attempt.0, &raw]).await?;
    rows.iter().try_fold(0, |size: u64, row| {
        let length = row.get::<_, Option<_>>(1).map_or(Ok(0), |header| Packed(header).size())?;
        Ok(size.max(row.get::<_, i64>(0).unsigned_abs() + length))
    })
}

/// The pieces that hold `range`, in order and with their offsets. They can overlap, where a chunk was repeated after it
/// had moved, and the first can end before the range, where a worker lost a chunk.
pub async fn read(db: &impl Db, attempt: AttemptId, raw: bool, range: Range<u64>) -> Result<Vec<(u64, Stored)>> {
    let sql = "SELECT start, data, NULL::uuid AS object FROM log_chunks
               WHERE attempt_id = $1 AND raw = $2 AND start < $4 AND start >= coalesce(
                   (SELECT max(start) FROM log_chunks WHERE attempt_id = $1 AND raw = $2 AND start <= $3), 0)
               UNION ALL SELECT start, NULL, object FROM log_objects
               WHERE attempt_id = $1 AND raw = $2 AND finish > $3 AND start < $4
               ORDER BY start";
    let rows = db.rows(sql, &[&attempt.0, &raw, &range.start.cast_signed(), &range.end.cast_signed()]).await?;
    Ok(rows.iter().filter_map(|row| Some((row.get::<_, i64>("start").unsigned_abs(), Stored::of(row)?))).collect())
}

/// What removed each of the task's logs that is gone, and when, by the attempt's index from `from` on.
pub async fn removed(db: &impl Db, task: TaskId, from: u32) -> Result<BTreeMap<u32, (String, Timestamp)>> {
    let sql = "SELECT index, coalesce(log_removed_by, 'retention'), log_removed_at FROM attempts
               WHERE task_id = $1 AND index >= $2::bigint AND log_removed_at IS NOT NULL";
    Ok(db
        .rows(sql, &[&task.0, &i64::from(from)])
        .await?
        .iter()
        .map(|row| (unsigned(row, "index"), (row.get(1), row.get(2))))
        .collect())
}

/// The next attempts after `after` that have chunks here, each with whether its log is whole and wanted.
pub async fn movable(db: &impl Db, after: Uuid, limit: i64) -> Result<Vec<(Uuid, bool)>> {
    // It hops from attempt to attempt in the index, however many chunks each has.
    let sql = "WITH RECURSIVE logs (attempt) AS (
                   (SELECT attempt_id FROM log_chunks WHERE attempt_id > $1 ORDER BY attempt_id LIMIT 1)
                   UNION ALL SELECT (SELECT attempt_id FROM log_chunks WHERE attempt_id > attempt ORDER BY attempt_id LIMIT 1)
                             FROM logs WHERE attempt IS NOT NULL)
               SELECT attempt, coalesce((SELECT ended_at IS NOT NULL AND log_removed_at IS NULL FROM attempts WHERE id = attempt), false)
               FROM logs WHERE attempt IS NOT NULL LIMIT $2";
    Ok(db.rows(sql, &[&after, &limit]).await?.iter().map(|row| (row.get(0), row.get(1))).collect())
}

/// The first chunks of one of an attempt's logs, up to about `bytes` as they are packed.
pub async fn first_chunks(db: &impl Db, attempt: Uuid, raw: bool, bytes: i64) -> Result<Vec<Chunk>> {
    let sql = "SELECT start, data FROM (
                   SELECT start, data, sum(length(data)) OVER (ORDER BY start) - length(data) AS before
                   FROM log_chunks WHERE attempt_id = $1 AND raw = $2 ORDER BY start LIMIT 10000) chunks
               WHERE before < $3 ORDER BY start";
    let rows = db.rows(sql, &[&attempt, &raw, &bytes]).await?;
    Ok(rows
        .iter()
        .map(|row| Chunk { raw, offset: row.get::<_, i64>(0).unsigned_abs(), data: Packed(row.get(1)) })
        .collect())
}

/// Swaps the chunks at `offsets` for the object that holds `range`. Returns false if any has moved or gone meanwhile.
pub async fn moved(
    db: &impl Db,
    attempt: Uuid,
    raw: bool,
    offsets: &[u64],
    range: Range<u64>,
    object: Uuid,
) -> Result<bool> {
    let sql =
        "WITH joined AS (INSERT INTO log_objects (object, attempt_id, raw, start, finish) VALUES ($4, $1, $2, $5, $6))
               DELETE FROM log_chunks WHERE attempt_id = $1 AND raw = $2 AND start = ANY($3)";
    let (starts, start, finish) =
        (column(offsets, |offset| offset.cast_signed()), range.start.cast_signed(), range.end.cast_signed());
    Ok(db.run(sql, &[&attempt, &raw, &starts, &object, &start, &finish]).await? == offsets.len() as u64)
}
