//! Live leases, and the clock that they age on.

use std::{collections::HashMap, time::Duration};

use longshore_rules::{
    ids::{AttemptId, TaskId},
    task::Lease,
};
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, column};
use crate::error::Result;

/// Notes that the worker is there, renews those of `held` that are the worker's, and returns the rest.
pub async fn renew(db: &impl Db, worker: &str, session: Uuid, held: &[AttemptId]) -> Result<Vec<AttemptId>> {
    // A lease that is locked is being ended or renewed, and waiting for it could deadlock with the engine.
    let sql = "WITH seen AS (UPDATE workers SET last_seen_at = now(), session = $3 WHERE name = $1),
               renewed AS (
                   UPDATE leases SET renewed_ms = (SELECT ms FROM lease_clock) WHERE attempt_id = ANY(ARRAY(
                       SELECT attempt_id FROM leases WHERE attempt_id = ANY($2) AND worker = $1 FOR NO KEY UPDATE SKIP LOCKED)))
               SELECT unnest($2::uuid[]) EXCEPT SELECT attempt_id FROM leases WHERE attempt_id = ANY($2) AND worker = $1";
    Ok(db
        .rows(sql, &[&worker, &column(held, |id| id.0), &session])
        .await?
        .iter()
        .map(|row| AttemptId(row.get(0)))
        .collect())
}

/// Renews one lease, after waiting for any transaction that is ending it. False if it is not current.
pub async fn renew_exactly(db: &impl Db, lease: &Lease) -> Result<bool> {
    let sql = "UPDATE leases SET renewed_ms = (SELECT ms FROM lease_clock) WHERE attempt_id = $1 AND worker = $2";
    Ok(db.run(sql, &[&lease.attempt.0, &lease.worker]).await? == 1)
}

/// The task of a lease that is current, and the attempt's index.
pub async fn current(db: &impl Db, lease: &Lease) -> Result<Option<(TaskId, u32)>> {
    let sql = "SELECT leases.task_id, index FROM leases JOIN attempts ON id = attempt_id
               WHERE attempt_id = $1 AND leases.worker = $2";
    let row = db.maybe(sql, &[&lease.attempt.0, &lease.worker]).await?;
    Ok(row.map(|row| (TaskId(row.get(0)), super::unsigned(&row, "index"))))
}

/// The worker's leases that are not among `held`.
pub async fn not_held(db: &impl Db, worker: &str, held: &[AttemptId]) -> Result<Vec<Lease>> {
    let sql = "SELECT attempt_id, worker FROM leases WHERE worker = $1 AND attempt_id <> ALL($2)";
    Ok(db.rows(sql, &[&worker, &column(held, |id| id.0)]).await?.iter().map(lease).collect())
}

/// Advances the clock by the time since its last tick, but by `most` at most, and returns the leases that ran out.
pub async fn tick(db: &impl Db, most: Duration, lease_time: Duration) -> Result<Vec<Lease>> {
    let sql = "WITH clock AS (
                   UPDATE lease_clock SET ticked_at = clock_timestamp(),
                       ms = ms + greatest(0, least($1::bigint, extract(epoch FROM clock_timestamp() - ticked_at) * 1000))
                   RETURNING ms)
               SELECT attempt_id, worker FROM leases, clock WHERE renewed_ms + $2::bigint < ms";
    let [most, lease_time] = [most, lease_time].map(|duration| duration.as_millis() as i64);
    Ok(db.rows(sql, &[&most, &lease_time]).await?.iter().map(lease).collect())
}

pub async fn count_by_submitter(db: &impl Db) -> Result<HashMap<String, u64>> {
    let rows = db.rows("SELECT submitter, count(*) FROM leases GROUP BY submitter", &[]).await?;
    Ok(rows.iter().map(|row| (row.get(0), row.get::<_, i64>(1).unsigned_abs())).collect())
}

fn lease(row: &Row) -> Lease {
    Lease { attempt: AttemptId(row.get(0)), worker: row.get(1) }
}
