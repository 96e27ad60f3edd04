//! People's lines to terminals: how a worker is rung through its own replica, and finds its way to the person's.

use std::time::Duration;

use longshore_proto::v1::Ring;
use longshore_rules::ids::TaskNumber;
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::Db;
use crate::error::{Error, Result};

pub struct Line {
    pub id: Uuid,
    pub task: TaskNumber,
    pub person: String,
    pub replica: String,
    pub route: Route,
}

/// How a replica is reached by the others.
#[derive(Debug, Serialize, Deserialize)]
pub struct Route {
    /// To be tried in order.
    pub urls: Vec<String>,
    /// The name of its machine, and the URL that only a replica on the same one can use.
    pub at_home: Option<(String, String)>,
}

/// False if the task has `most` already. Call it in a transaction.
pub async fn open(db: &impl Db, line: &Line, lasts: Duration, most: i64) -> Result<bool> {
    db.run("SELECT pg_advisory_xact_lock(hashtext('longshore lines'), hashint8($1))", &[&line.task.0]).await?;
    let sql = "INSERT INTO terminal_lines (id, task, person, replica, route, expires_at)
               SELECT $1::uuid, $2::bigint, $3::text, $4::text, $5::json, now() + make_interval(secs => $6)
               WHERE (SELECT count(*) FROM terminal_lines WHERE task = $2 AND expires_at > now()) < $7";
    let Line { id, task, person, replica, route } = line;
    Ok(db.run(sql, &[id, &task.0, person, replica, &Json(route), &lasts.as_secs_f64(), &most]).await? == 1)
}

/// False if it has been taken for abandoned.
pub async fn renew(db: &impl Db, id: Uuid, lasts: Duration) -> Result<bool> {
    let sql = "UPDATE terminal_lines SET expires_at = now() + make_interval(secs => $2) WHERE id = $1";
    Ok(db.run(sql, &[&id, &lasts.as_secs_f64()]).await? == 1)
}

/// False if it was closed already.
pub async fn close(db: &impl Db, id: Uuid) -> Result<bool> {
    Ok(db.run("DELETE FROM terminal_lines WHERE id = $1", &[&id]).await? == 1)
}

/// Those that their replica has stopped renewing.
pub async fn abandoned(db: &impl Db) -> Result<Vec<Line>> {
    let sql = "SELECT id, task, person, replica, route FROM terminal_lines WHERE expires_at < now() LIMIT 1000";
    Ok(db.rows(sql, &[]).await?.iter().map(line).collect())
}

/// `None` stops the ringing.
pub async fn ring(db: &impl Db, id: Uuid, worker: &str, ring: Option<&Ring>) -> Result<()> {
    let sql = "UPDATE terminal_lines SET worker = $2, ring = $3 WHERE id = $1";
    db.run(sql, &[&id, &worker, &ring.map(Message::encode_to_vec)]).await.map(drop)
}

/// Each with its worker.
pub async fn ringing(db: &impl Db, workers: &[&str]) -> Result<Vec<(String, Ring)>> {
    let sql = "SELECT worker, ring FROM terminal_lines WHERE worker = ANY($1) AND ring IS NOT NULL";
    let ring = |bytes: &[u8]| Ring::decode(bytes).map_err(|error| Error::internal("cannot read a ring", error));
    db.rows(sql, &[&workers]).await?.iter().map(|row| Ok((row.get(0), ring(row.get(1))?))).collect()
}

/// The line, if it is this worker's to answer.
pub async fn rung(db: &impl Db, id: Uuid, worker: &str) -> Result<Option<Line>> {
    let sql = "SELECT id, task, person, replica, route FROM terminal_lines
               WHERE id = $1 AND worker = $2 AND ring IS NOT NULL";
    Ok(db.maybe(sql, &[&id, &worker]).await?.as_ref().map(line))
}

pub async fn fail(db: &impl Db, id: Uuid, cause: &str) -> Result<()> {
    db.run("UPDATE terminal_lines SET failure = $2 WHERE id = $1", &[&id, &cause]).await.map(drop)
}

pub async fn failure(db: &impl Db, id: Uuid) -> Result<Option<String>> {
    Ok(db.maybe("SELECT failure FROM terminal_lines WHERE id = $1", &[&id]).await?.and_then(|row| row.get(0)))
}

fn line(row: &tokio_postgres::Row) -> Line {
    Line {
        id: row.get("id"),
        task: TaskNumber(row.get("task")),
        person: row.get("person"),
        replica: row.get("replica"),
        route: row.get::<_, Json<_>>("route").0,
    }
}
