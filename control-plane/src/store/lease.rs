//! Live leases, and the clock that they age on.

use std::time::Duration;

use longshore_rules::{
    ids::{AttemptId, TaskId},
    task::Lease,
};
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, Script, column, params};
use crate::error::Result;

/// What a worker has yet to hear about an attempt that it holds.
pub enum Standing {
    Over {
        reason: Option<String>,
    },
    /// `orders` rises with each thing that the task has for its worker. `halt` is the reason for one from outside it.
    Current {
        task: TaskId,
        orders: i32,
        halt: Option<String>,
    },
}

/// Renews those that are current.
pub async fn renew(db: &impl Db, leases: &[Lease]) -> Result<()> {
    // A lease that is locked is being ended or renewed, and waiting for it could deadlock with the engine.
    let sql = "UPDATE leases SET renewed_ms = ms,
                   written_in = CASE WHEN renewed_ms / 30000 = ms / 30000 THEN written_in ELSE pg_current_xact_id() END
               FROM (SELECT ms FROM lease_clock LIMIT 1) clock WHERE attempt_id = ANY(ARRAY(
                   SELECT held FROM unnest($1::uuid[], $2::text[]) claims (held, holder), LATERAL (
                       SELECT FROM leases WHERE attempt_id = held AND worker = holder FOR NO KEY UPDATE SKIP LOCKED) lease))";
    if !leases.is_empty() {
        db.run(sql, &[&column(leases, |lease| lease.attempt.0), &column(leases, |lease| &lease.worker)]).await?;
    }
    Ok(())
}

/// One for each lease, in order.
pub async fn standings(db: &impl Db, leases: &[Lease]) -> Result<Vec<Standing>> {
    if leases.is_empty() {
        return Ok(vec![]);
    }
    let sql = "SELECT task_id, orders, CASE
                   WHEN task_id IS NULL THEN (SELECT detail FROM attempts WHERE id = held AND worker = holder)
                   WHEN (SELECT drain FROM workers WHERE name = holder AND drain IS NOT NULL) = 'hand_over'
                       THEN 'worker ' || holder || ' is draining'
                   ELSE (SELECT paused_by || ' paused the queue' FROM pauses WHERE what = 'queue' AND at_once
                           AND EXISTS (SELECT FROM tasks WHERE id = task_id AND pauses.repo IN ('', tasks.repo)
                                         AND pauses.project IN ('', tasks.project)) LIMIT 1) END
               FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY claims (held, holder, place)
               LEFT JOIN LATERAL (SELECT task_id, orders FROM leases WHERE attempt_id = held AND worker = holder LIMIT 1) lease ON true
               ORDER BY place";
    let standing = |row: &Row| match row.get::<_, Option<_>>(0) {
        Some(task) => Standing::Current { task: TaskId(task), orders: row.get(1), halt: row.get(2) },
        None => Standing::Over { reason: row.get(2) },
    };
    let rows =
        db.rows(sql, &[&column(leases, |lease| lease.attempt.0), &column(leases, |lease| &lease.worker)]).await?;
    Ok(rows.iter().map(standing).collect())
}

/// Marks that these leases' tasks have something new for their workers.
pub fn add_orders(script: &mut Script<'_>, leases: &[Lease]) {
    if !leases.is_empty() {
        let sql = "UPDATE leases SET orders = orders + 1 WHERE attempt_id = ANY($1)";
        script.then(sql, params![column(leases, |lease| lease.attempt.0)]);
    }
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

/// Those whose tasks are in none of `projects`. An empty list stands for every project.
pub async fn outside(db: &impl Db, worker: &str, projects: &[String]) -> Result<Vec<Lease>> {
    let sql = "SELECT attempt_id, worker FROM live_leases
               WHERE worker = $1 AND cardinality($2::text[]) > 0 AND (SELECT project FROM tasks WHERE id = task_id) <> ALL($2)";
    Ok(db.rows(sql, &[&worker, &projects]).await?.iter().map(lease).collect())
}

pub async fn of_worker(db: &impl Db, worker: &str) -> Result<Vec<Lease>> {
    Ok(db
        .rows("SELECT attempt_id, worker FROM live_leases WHERE worker = $1", &[&worker])
        .await?
        .iter()
        .map(lease)
        .collect())
}

/// The worker's leases that are not among `held`. None, once a later session may have been given more.
pub async fn not_held(db: &impl Db, worker: &str, session: Uuid, held: &[AttemptId]) -> Result<Vec<Lease>> {
    let sql = "SELECT attempt_id, worker FROM live_leases
               WHERE worker = $1 AND attempt_id <> ALL($2) AND (SELECT session FROM workers WHERE name = $1) = $3";
    Ok(db.rows(sql, &[&worker, &column(held, |id| id.0), &session]).await?.iter().map(lease).collect())
}

/// Advances the clock by the time since its last tick, but by `most` at most. Returns the leases that have not been
/// renewed for `quiet`, with how long it is.
pub async fn tick(db: &impl Db, most: Duration, quiet: Duration) -> Result<Vec<(Lease, Duration)>> {
    let sql = "WITH clock AS (
                   UPDATE lease_clock SET ticked_at = clock_timestamp(),
                       ms = ms + greatest(0, least($1::bigint, extract(epoch FROM clock_timestamp() - ticked_at) * 1000)),
                       oldest = least((SELECT min(written_in) FROM live_leases), pg_snapshot_xmin(pg_current_snapshot()))
                   RETURNING ms)
               SELECT attempt_id, worker, ms - renewed_ms FROM live_leases, clock WHERE renewed_ms + $2::bigint < ms";
    let [most, quiet] = [most, quiet].map(|duration| duration.as_millis() as i64);
    Ok(db.rows(sql, &[&most, &quiet]).await?.iter().map(|row| (lease(row), millis(row.get(2)))).collect())
}

/// On the lease clock. With `lasts`, there is one now.
pub async fn since_blackout(db: &impl Db, lasts: bool) -> Result<Option<Duration>> {
    let sql =
        "UPDATE lease_clock SET blackout_ms = CASE WHEN $1 THEN ms ELSE blackout_ms END RETURNING ms - blackout_ms";
    Ok(db.one(sql, &[&lasts]).await?.get::<_, Option<_>>(0).map(millis))
}

fn millis(ms: i64) -> Duration {
    Duration::from_millis(ms.unsigned_abs())
}

fn lease(row: &Row) -> Lease {
    Lease { attempt: AttemptId(row.get(0)), worker: row.get(1) }
}
