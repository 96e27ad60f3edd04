//! What each worker last said of itself, and whether it is draining.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, SystemTime},
};

use longshore_proto::v1::{Disk, Hello, Worker};
use longshore_rules::dispatch::Machine;
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::{Db, column, time, unsigned};
use crate::error::Result;

/// What becomes of a draining worker's running stages.
#[derive(Clone, Copy)]
pub enum Drain {
    HandOver,
    Finish,
}

#[derive(Clone)]
pub struct Beat {
    pub worker: String,
    pub session: Uuid,
    pub disk: Option<Disk>,
}

/// The worker's latest session.
#[derive(Clone)]
pub struct Current {
    pub session: Option<Uuid>,
    pub started: u64,
    pub projects: Vec<String>,
}

/// False if a later hello has a session that was heard within `alive`.
pub async fn connect(
    db: &impl Db,
    name: &str,
    session: Uuid,
    replica: &str,
    hello: &Hello,
    alive: Duration,
) -> Result<bool> {
    let sql = "INSERT INTO workers (name, session, replica, started, dial, slots, agents, labels, sandboxed, version,
                                    free_disk, low_disk, docker, agent_versions, last_seen_at)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $14, $15, now())
               ON CONFLICT (name) DO UPDATE SET session = $2, replica = $3, started = $4, dial = $5, slots = $6,
                   agents = $7, labels = $8, sandboxed = $9, version = $10, free_disk = $11, low_disk = $12, docker = $14,
                   agent_versions = $15, last_seen_at = now()
               WHERE (workers.started, workers.dial) <= ($4, $5) OR workers.started <> $4
                   AND (workers.session IS NULL OR workers.last_seen_at < now() - make_interval(secs => $13))";
    let Hello { slots, agents, labels, sandboxed, version, started, dial, disk, .. } = hello;
    let (free, low) = columns(*disk);
    let params: super::Params<'_> = &[
        &name,
        &session,
        &replica,
        &started.cast_signed(),
        &dial.cast_signed(),
        &slots.cast_signed(),
        agents,
        &Json(labels),
        sandboxed,
        version,
        &free,
        &low,
        &alive.as_secs_f64(),
        &hello.docker,
        &Json(&hello.agent_versions),
    ];
    Ok(db.run(sql, params).await? == 1)
}

/// Like [`disconnect`], it does nothing for a worker that has come back on another stream.
pub async fn hear(db: &impl Db, beats: &[Beat]) -> Result<()> {
    // A row that `worker drain` holds for a moment waits for the next beat, and the others do not wait for it.
    let sql = "UPDATE workers SET last_seen_at = now(), (free_disk, low_disk) = (
                   SELECT ($3::bigint[])[place], ($4::bool[])[place] FROM array_position($2, session) place)
               WHERE name = ANY(ARRAY(
                   SELECT worker FROM unnest($1::text[], $2::uuid[]) beats (worker, stream), LATERAL (
                       SELECT FROM workers WHERE name = worker AND session = stream FOR NO KEY UPDATE SKIP LOCKED) own))";
    // Of a session's beats, the latest counts.
    let beats: Vec<_> = beats.iter().rev().collect();
    let (free, low): (Vec<_>, Vec<_>) = beats.iter().map(|beat| columns(beat.disk)).unzip();
    let (names, sessions) = (column(&beats, |beat| &beat.worker), column(&beats, |beat| beat.session));
    db.run(sql, &[&names, &sessions, &free, &low]).await.map(drop)
}

pub async fn disconnect(db: &impl Db, name: &str, session: Uuid) -> Result<()> {
    db.run("UPDATE workers SET session = NULL WHERE name = $1 AND session = $2", &[&name, &session]).await.map(drop)
}

/// Those that were removed are left out.
pub async fn current(db: &impl Db, names: &[&str]) -> Result<HashMap<String, Current>> {
    let sql = "SELECT worker, session, started, (SELECT projects FROM principals WHERE name = worker)
               FROM unnest($1::text[]) worker, LATERAL (SELECT * FROM workers WHERE name = worker LIMIT 1) own";
    let current = |row: &tokio_postgres::Row| {
        let started = row.get::<_, i64>(2).cast_unsigned();
        (row.get(0), Current { session: row.get(1), started, projects: row.get(3) })
    };
    Ok(db.rows(sql, &[&names]).await?.iter().map(current).collect())
}

/// The workers that were heard within `quiet`, and those that were last heard between that and `since` ago.
pub async fn heard(db: &impl Db, quiet: Duration, since: Duration) -> Result<(HashSet<String>, HashSet<String>)> {
    let sql = "SELECT name, last_seen_at > now() - make_interval(secs => $1) FROM workers
               WHERE last_seen_at > now() - make_interval(secs => $2)
                 AND (session IS NOT NULL OR last_seen_at <= now() - make_interval(secs => $1))";
    let rows = db.rows(sql, &[&quiet.as_secs_f64(), &since.as_secs_f64()]).await?;
    let named = |heard| rows.iter().filter(|row| row.get::<_, bool>(1) == heard).map(|row| row.get(0)).collect();
    Ok((named(true), named(false)))
}

pub async fn set_drain(db: &impl Db, name: &str, drain: Option<Drain>) -> Result<()> {
    let drain = drain.map(|drain| match drain {
        Drain::HandOver => "hand_over",
        Drain::Finish => "finish",
    });
    db.run("UPDATE workers SET drain = $2 WHERE name = $1", &[&name, &drain]).await.map(drop)
}

pub async fn last_seen(db: &impl Db, name: &str) -> Result<Option<SystemTime>> {
    Ok(db.maybe("SELECT last_seen_at FROM workers WHERE name = $1", &[&name]).await?.map(|row| row.get(0)))
}

/// A worker whose replica died without a word counts as gone after `lease_time`. With `projects`, only their workers
/// and their tasks.
pub async fn list(db: &impl Db, lease_time: Duration, projects: Option<&[String]>) -> Result<Vec<Worker>> {
    let sql = "SELECT name, projects, docker, replica, slots, agents, labels, sandboxed, version, free_disk, low_disk, last_seen_at,
                      agent_versions, drain IS NOT NULL AS draining, coalesce(held.numbers, '{}') AS tasks,
                      session IS NOT NULL AND last_seen_at > now() - make_interval(secs => $1) AS connected
               FROM workers JOIN principals USING (name)
               LEFT JOIN (SELECT worker, array_agg((SELECT number FROM tasks WHERE id = task_id)) AS numbers
                          FROM live_leases WHERE $2::text[] IS NULL OR (SELECT project FROM tasks WHERE id = task_id) = ANY($2)
                          GROUP BY worker) held ON held.worker = name
               WHERE $2 IS NULL OR projects = '{}' OR projects && $2
               ORDER BY name";
    let rows = db.rows(sql, &[&lease_time.as_secs_f64(), &projects]).await?;
    let worker = |row: &tokio_postgres::Row| Worker {
        name: row.get("name"),
        connected: row.get("connected"),
        slots: unsigned(row, "slots"),
        tasks: row.get("tasks"),
        agents: row.get("agents"),
        agent_versions: row.get::<_, Json<_>>("agent_versions").0,
        labels: row.get::<_, Json<_>>("labels").0,
        sandbox: if row.get("sandboxed") { "bwrap" } else { "none" }.into(),
        version: row.get("version"),
        last_seen_at: time(row, "last_seen_at"),
        projects: row.get("projects"),
        docker: row.get("docker"),
        draining: row.get("draining"),
        disk: row
            .get::<_, Option<i64>>("free_disk")
            .map(|free| Disk { free_bytes: free.cast_unsigned(), low: row.get("low_disk") }),
        replica: row.get::<_, bool>("connected").then(|| row.get("replica")),
    };
    Ok(rows.iter().map(worker).collect())
}

/// The connected workers of every replica.
pub async fn machines(db: &impl Db, lease_time: Duration) -> Result<Vec<Machine>> {
    let connected = list(db, lease_time, None).await?.into_iter().filter(|worker| worker.connected);
    let machines = connected.map(|worker| Machine {
        free_slots: (worker.slots as usize).saturating_sub(worker.tasks.len()),
        sandboxed: worker.sandbox != "none",
        projects: worker.projects,
        docker: worker.docker,
        draining: worker.draining,
        low_disk: worker.disk.is_some_and(|disk| disk.low),
        name: worker.name,
        agents: worker.agents,
        labels: worker.labels,
    });
    Ok(machines.collect())
}

fn columns(disk: Option<Disk>) -> (Option<i64>, bool) {
    (disk.map(|disk| disk.free_bytes.cast_signed()), disk.is_some_and(|disk| disk.low))
}
