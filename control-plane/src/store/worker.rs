//! What each worker last said of itself.

use std::time::Duration;

use longshore_proto::v1::{Hello, Worker};
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::{Db, time, unsigned};
use crate::error::Result;

pub async fn connect(db: &impl Db, name: &str, session: Uuid, hello: &Hello) -> Result<()> {
    let sql = "INSERT INTO workers (name, session, slots, agents, labels, sandboxed, version, last_seen_at)
               VALUES ($1, $2, $3, $4, $5, $6, $7, now())
               ON CONFLICT (name) DO UPDATE SET session = $2, slots = $3, agents = $4, labels = $5,
                   sandboxed = $6, version = $7, last_seen_at = now()";
    let Hello { slots, agents, labels, sandboxed, version, .. } = hello;
    db.run(sql, &[&name, &session, &slots.cast_signed(), agents, &Json(labels), sandboxed, version]).await.map(drop)
}

/// Does nothing if the worker has come back on another stream.
pub async fn disconnect(db: &impl Db, name: &str, session: Uuid) -> Result<()> {
    db.run("UPDATE workers SET session = NULL WHERE name = $1 AND session = $2", &[&name, &session]).await.map(drop)
}

/// A worker whose replica died without a word counts as gone after `lease_time`.
pub async fn list(db: &impl Db, lease_time: Duration) -> Result<Vec<Worker>> {
    let sql =
        "SELECT name, slots, agents, labels, sandboxed, version, last_seen_at, coalesce(held.numbers, '{}') AS tasks,
                      session IS NOT NULL AND last_seen_at > now() - make_interval(secs => $1) AS connected
               FROM workers
               LEFT JOIN (SELECT worker, array_agg((SELECT number FROM tasks WHERE id = task_id)) AS numbers
                          FROM leases GROUP BY worker) held ON held.worker = name
               ORDER BY name";
    let rows = db.rows(sql, &[&lease_time.as_secs_f64()]).await?;
    let worker = |row: &tokio_postgres::Row| Worker {
        name: row.get("name"),
        connected: row.get("connected"),
        slots: unsigned(row, "slots"),
        tasks: row.get("tasks"),
        agents: row.get("agents"),
        labels: row.get::<_, Json<_>>("labels").0,
        sandbox: if row.get("sandboxed") { "bwrap" } else { "none" }.into(),
        version: row.get("version"),
        last_seen_at: time(row, "last_seen_at"),
        ..Worker::default()
    };
    Ok(rows.iter().map(worker).collect())
}
