//! What is held back: the queue, one repo's part of it, or the outbox.

use longshore_proto::v1 as wire;
use longshore_rules::dispatch::Pause;
use tokio_postgres::Row;

use super::{Db, time};
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Queue,
    Repo(&'a str),
    Outbox,
}

impl<'a> Scope<'a> {
    fn key(self) -> (&'static str, &'a str) {
        match self {
            Self::Queue => ("queue", ""),
            Self::Repo(repo) => ("queue", repo),
            Self::Outbox => ("outbox", ""),
        }
    }
}

/// With `now`, running stages are halted too. A pause that stands keeps its author.
pub async fn set(db: &impl Db, scope: Scope<'_>, now: bool, by: &str) -> Result<()> {
    let (what, repo) = scope.key();
    let sql = "INSERT INTO pauses (what, repo, at_once, paused_by) VALUES ($1, $2, $3, $4)
               ON CONFLICT (what, repo) DO UPDATE SET at_once = pauses.at_once OR $3";
    db.run(sql, &[&what, &repo, &now, &by]).await.map(drop)
}

pub async fn end(db: &impl Db, scope: Scope<'_>) -> Result<()> {
    let (what, repo) = scope.key();
    db.run("DELETE FROM pauses WHERE what = $1 AND repo = $2", &[&what, &repo]).await.map(drop)
}

pub async fn list(db: &impl Db) -> Result<Vec<wire::Pause>> {
    let sql = "SELECT what, nullif(repo, '') AS repo, at_once, paused_by, paused_at FROM pauses
               ORDER BY what DESC, pauses.repo";
    let pause = |row: &Row| wire::Pause {
        what: row.get("what"),
        repo: row.get("repo"),
        now: row.get("at_once"),
        by: row.get("paused_by"),
        at: time(row, "paused_at"),
    };
    Ok(db.rows(sql, &[]).await?.iter().map(pause).collect())
}

/// What dispatch must heed, in one statement: the queue's pauses, and the workers that are draining.
pub async fn holds(db: &impl Db) -> Result<(Vec<Pause>, Vec<String>)> {
    let sql = "SELECT nullif(repo, ''), paused_by FROM pauses WHERE what = 'queue'
               UNION ALL SELECT name, NULL FROM workers WHERE drain IS NOT NULL";
    let (mut pauses, mut draining) = (vec![], vec![]);
    for row in db.rows(sql, &[]).await? {
        match row.get(1) {
            Some(by) => pauses.push(Pause { repo: row.get(0), by }),
            None => draining.push(row.get(0)),
        }
    }
    Ok((pauses, draining))
}
