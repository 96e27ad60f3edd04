//! Resources of every kind, with all their revisions.

use std::collections::{BTreeMap, BTreeSet};

use longshore_rules::{
    resource::{DEFAULT_PROJECT, Document, Kind, Project, Reference, Referent, Repo},
    workflow::builtin,
};
use serde_json::Value;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, column, time};
use crate::error::Result;

pub struct Stored {
    pub name: String,
    pub revision: i64,
    pub document: Value,
    pub updated_by: Option<String>,
    pub updated_at: Option<prost_types::Timestamp>,
    pub archived: bool,
}

pub struct Revision {
    pub number: i64,
    /// `None` for a removal.
    pub document: Option<Value>,
    pub updated_by: String,
    pub updated_at: Option<prost_types::Timestamp>,
}

/// The next revision of a resource.
pub struct Write<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// `None` for a removal.
    pub document: Option<&'a Value>,
    /// Its number if there has been none.
    pub first: i64,
}

/// All of a kind, or the one of that name.
pub async fn list(db: &impl Db, kind: Kind, name: Option<&str>) -> Result<Vec<Stored>> {
    // A plan that served both would read the whole kind to find one.
    if let Some(name) = name {
        return Ok(named(db, &[(kind, name)]).await?.into_iter().flatten().collect());
    }
    let sql =
        "SELECT name, revision, document, updated_by, updated_at, false AS archived FROM resources WHERE kind = $1";
    Ok(db.rows(sql, &[&kind.as_str()]).await?.iter().map(stored).collect())
}

/// In the order asked.
pub async fn named(db: &impl Db, asked: &[(Kind, &str)]) -> Result<Vec<Option<Stored>>> {
    let sql = "SELECT found.name, revision, document, updated_by, updated_at, false AS archived
               FROM unnest($1::text[], $2::text[]) WITH ORDINALITY asked (kind, name, place)
               LEFT JOIN LATERAL (SELECT * FROM resources WHERE kind = asked.kind AND name = asked.name LIMIT 1) found ON true
               ORDER BY place";
    let rows = db.rows(sql, &[&column(asked, |it| it.0.as_str()), &column(asked, |it| it.1)]).await?;
    Ok(rows.iter().map(|row| row.get::<_, Option<&str>>("name").map(|_| stored(row))).collect())
}

/// Repos that were removed, with the settings that they had.
pub async fn archived(db: &impl Db, name: Option<&str>) -> Result<Vec<Stored>> {
    let sql = "SELECT name, removal.revision, last.document, removal.updated_by, removal.updated_at, true AS archived
               FROM (SELECT DISTINCT ON (name) * FROM resource_revisions WHERE kind = 'repo' AND ($1::text IS NULL OR name = $1)
                     ORDER BY name, revision DESC) removal
               JOIN resource_revisions last USING (kind, name)
               WHERE removal.document IS NULL AND last.revision = removal.revision - 1";
    Ok(db.rows(sql, &[&name]).await?.iter().map(stored).collect())
}

pub async fn check_ever_existed(db: &impl Db, kind: Kind, name: &str) -> Result<()> {
    let sql = "SELECT FROM resource_revisions WHERE kind = $1 AND name = $2 LIMIT 1";
    if kind.builtin(name).is_some() || db.maybe(sql, &[&kind.as_str(), &name]).await?.is_some() {
        return Ok(());
    }
    Err(kind.unknown(name).into())
}

/// Makes writers of resources take turns until the transaction ends, so that a reference stays good once checked.
pub async fn lock(db: &impl Db) -> Result<()> {
    db.run("SELECT pg_advisory_xact_lock(hashtext('longshore resources'))", &[]).await.map(drop)
}

/// Adds a revision to each, and returns those in the same order. No resource may come twice.
pub async fn write(db: &impl Db, writes: &[Write<'_>], by: &str) -> Result<Vec<Revision>> {
    // Even a statement that changes no row renews the edition.
    if writes.is_empty() {
        return Ok(Vec::new());
    }
    super::limit::follow(db, writes).await?;
    super::schedule::follow(db, writes).await?;
    let (kinds, names) = (column(writes, |it| it.kind.as_str()), column(writes, |it| it.name));
    let sql = "UPDATE resource_revisions SET current = false WHERE ctid = ANY(ARRAY(
                   SELECT (SELECT ctid FROM resource_revisions WHERE kind = given.kind AND name = given.name AND current)
                   FROM unnest($1::text[], $2::text[]) given (kind, name)))";
    db.run(sql, &[&kinds, &names]).await?;
    let sql = "WITH numbered AS (
                   SELECT *, coalesce((SELECT max(revision) + 1 FROM resource_revisions
                                       WHERE kind = given.kind AND name = given.name), first) AS revision
                   FROM unnest($1::text[], $2::text[], $3::json[], $4::bigint[])
                       WITH ORDINALITY given (kind, name, document, first, place)),
               added AS (INSERT INTO resource_revisions (kind, name, revision, document, updated_by, current)
                         SELECT kind, name, revision, document, $5::text, document IS NOT NULL FROM numbered)
               SELECT revision, document, $5 AS updated_by, now() AS updated_at FROM numbered ORDER BY place";
    let (documents, firsts) = (column(writes, |it| it.document), column(writes, |it| it.first));
    Ok(db.rows(sql, &[&kinds, &names, &documents, &firsts, &by]).await?.iter().map(revision).collect())
}

/// The newest first.
pub async fn revisions(db: &impl Db, kind: Kind, name: &str, limit: u32) -> Result<Vec<Revision>> {
    let sql = "SELECT revision, document, updated_by, updated_at FROM resource_revisions
               WHERE kind = $1 AND name = $2 ORDER BY revision DESC LIMIT $3";
    Ok(db.rows(sql, &[&kind.as_str(), &name, &i64::from(limit)]).await?.iter().map(revision).collect())
}

/// It changes whenever any resource does.
pub async fn edition(db: &impl Db) -> Result<Uuid> {
    Ok(db.one("SELECT id FROM resource_edition", &[]).await?.get(0))
}

/// What enqueueing may need: the named repo or else any two of `projects`, its project, the named workflow or else the
/// default ones, the agents, the prompts and the config.
pub async fn catalogue(
    db: &impl Db,
    repo: Option<&str>,
    workflow: Option<&str>,
    projects: Option<&[String]>,
) -> Result<Vec<(Kind, String, Value)>> {
    let sql = "WITH repos AS (SELECT kind, name, document FROM resources
                              WHERE kind = 'repo' AND (name = $1 OR $1::text IS NULL
                                  AND ($4::text[] IS NULL OR coalesce(document->>'project', 'default') = ANY($4))) LIMIT 2),
                    project AS (SELECT kind, name, document FROM resources WHERE kind = 'project'
                                AND name = coalesce((SELECT document->>'project' FROM repos LIMIT 1), 'default'))
               SELECT * FROM repos
               UNION ALL SELECT * FROM project
               UNION ALL SELECT kind, name, document FROM resources
               WHERE kind = 'workflow' AND name = ANY($3::text[] || $2::text || coalesce(
                   (SELECT document->>'workflow' FROM repos LIMIT 1), (SELECT document->>'workflow' FROM project LIMIT 1),
                   (SELECT document->>'workflow' FROM resources WHERE kind = 'config' LIMIT 1)))
               UNION ALL SELECT kind, name, document FROM resources WHERE kind IN ('agent', 'prompt', 'config')";
    let defaults = &[builtin::DEFAULT, builtin::UNREVIEWED][..];
    let rows = db.rows(sql, &[&repo, &workflow, &defaults, &projects]).await?;
    rows.iter().map(|row| Ok((row.get::<_, &str>(0).parse()?, row.get(1), row.get(2)))).collect()
}

/// The resources, such as `repo api`, that name this one. One that cannot be read counts if it holds the name.
pub async fn referring_to(db: &impl Db, kind: Kind, name: &str) -> Result<Vec<String>> {
    let sql = "SELECT kind, name, document FROM resources WHERE strpos(document::text, to_json($1::text)::text) > 0
               ORDER BY kind, name";
    let refers = |row: &&Row| {
        let valid = row.get::<_, &str>(0).parse::<Kind>().and_then(|of| of.admit(row.get(1), &row.get(2)));
        let names = |it: &Reference| it.to == Referent::Resource(kind) && it.name == name;
        valid.map_or(true, |valid| valid.references.iter().any(names))
    };
    let title = |row: &Row| format!("{} {}", row.get::<_, &str>(0), row.get::<_, &str>(1));
    Ok(db.rows(sql, &[&name]).await?.iter().filter(refers).map(title).collect())
}

/// Refuses a name that is neither stored nor built in.
pub async fn check_exists(db: &impl Db, kind: Kind, name: &str) -> Result<()> {
    let sql = "SELECT FROM resources WHERE kind = $1 AND name = $2";
    if kind.builtin(name).is_some() || !name.contains('\0') && db.maybe(sql, &[&kind.as_str(), &name]).await?.is_some()
    {
        return Ok(());
    }
    Err(kind.unknown(name).into())
}

/// An archived repo's tasks go on as its last settings allow.
pub async fn unsandboxed_repos(db: &impl Db) -> Result<BTreeSet<String>> {
    let sql = "SELECT name FROM (SELECT DISTINCT ON (name) name, document FROM resource_revisions
                                 WHERE kind = 'repo' AND document IS NOT NULL ORDER BY name DESC, revision DESC) last
               WHERE document->>'allow_unsandboxed' = 'true'";
    Ok(db.rows(sql, &[]).await?.iter().map(|row| row.get(0)).collect())
}

/// As they stand, or last stood, with their projects' settings taken in. One that cannot be read is left out.
pub async fn live_repos(db: &impl Db, names: BTreeSet<&str>) -> Result<BTreeMap<String, Repo>> {
    if names.is_empty() {
        return Ok(BTreeMap::new());
    }
    let sql = "SELECT asked, last.document, (SELECT document FROM resources
                                             WHERE kind = 'project' AND name = coalesce(last.document->>'project', $2))
               FROM unnest($1::text[]) asked, LATERAL (
                   SELECT document FROM resource_revisions WHERE kind = 'repo' AND name = asked AND document IS NOT NULL
                   ORDER BY revision DESC LIMIT 1) last";
    let repo = |row: &Row| {
        let mut repo = Repo::from_json(&row.get(1)).ok()?;
        let project = row.get::<_, Option<Value>>(2).unwrap_or_else(|| serde_json::json!({}));
        let project = Project::from_json(&project).ok()?;
        repo.has_daily_cap = !project.daily_caps().ok()?.are_lifted();
        repo.layer.inherit(project.layer);
        Some((row.get(0), repo))
    };
    Ok(db.rows(sql, &[&Vec::from_iter(names), &DEFAULT_PROJECT]).await?.iter().filter_map(repo).collect())
}

fn stored(row: &Row) -> Stored {
    Stored {
        name: row.get("name"),
        revision: row.get("revision"),
        document: row.get("document"),
        updated_by: row.get("updated_by"),
        updated_at: time(row, "updated_at"),
        archived: row.get("archived"),
    }
}

fn revision(row: &Row) -> Revision {
    Revision {
        number: row.get("revision"),
        document: row.get("document"),
        updated_by: row.get("updated_by"),
        updated_at: time(row, "updated_at"),
    }
}
