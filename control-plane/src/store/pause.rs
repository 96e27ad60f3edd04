//! What is held back: the queue, a project's or a repo's part of it, or the outbox.

use longshore_proto::v1 as wire;
use tokio_postgres::Row;

use super::{Db, time};
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Queue,
    Project(&'a str),
    Repo(&'a str),
    Outbox,
}

impl<'a> Scope<'a> {
    fn key(self) -> (&'static str, &'a str, &'a str) {
        match self {
            Self::Queue => ("queue", "", ""),
            Self::Project(project) => ("queue", project, ""),
            Self::Repo(repo) => ("queue", "", repo),
            Self::Outbox => ("outbox", "", ""),
        }
    }
}

/// With `now`, running stages are halted too. A pause that stands keeps its author.
pub async fn set(db: &impl Db, scope: Scope<'_>, now: bool, by: &str) -> Result<()> {
    let (what, project, repo) = scope.key();
    let sql = "INSERT INTO pauses (what, repo, at_once, paused_by, project) VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (what, project, repo) DO UPDATE SET at_once = pauses.at_once OR $3";
    db.run(sql, &[&what, &repo, &now, &by, &project]).await.map(drop)
}

pub async fn end(db: &impl Db, scope: Scope<'_>) -> Result<()> {
    let (what, project, repo) = scope.key();
    db.run("DELETE FROM pauses WHERE what = $1 AND repo = $2 AND project = $3", &[&what, &repo, &project])
        .await
        .map(drop)
}

/// With `projects`, only those that bear on them.
pub async fn list(db: &impl Db, projects: Option<&[String]>) -> Result<Vec<wire::Pause>> {
    let sql = "SELECT what, nullif(project, '') AS project, nullif(repo, '') AS repo, at_once, paused_by, paused_at FROM pauses
               WHERE $1::text[] IS NULL OR project || repo = '' OR project = ANY($1) OR EXISTS (
                   SELECT FROM resources WHERE kind = 'repo' AND name = repo AND coalesce(document->>'project', 'default') = ANY($1))
               ORDER BY what DESC, pauses.repo, pauses.project";
    let pause = |row: &Row| wire::Pause {
        what: row.get("what"),
        project: row.get("project"),
        repo: row.get("repo"),
        now: row.get("at_once"),
        by: row.get("paused_by"),
        at: time(row, "paused_at"),
    };
    Ok(db.rows(sql, &[&projects]).await?.iter().map(pause).collect())
}
