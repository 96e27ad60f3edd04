//! Limits on how many tasks do a thing at once, and the room in each.

use std::collections::BTreeSet;

use longshore_rules::{
    dispatch::{Limit, Room, Rooms},
    ids::AttemptId,
};
use tokio_postgres::Row;

use super::{Db, column, permit, resource::Write, unsigned};
use crate::error::Result;

/// Follows resources' new documents, or their removal. The tasks of one that is gone go on under its last limit.
pub(super) async fn follow(db: &impl Db, writes: &[Write<'_>]) -> Result<()> {
    let limits: Vec<_> = writes
        .iter()
        .filter(|it| it.document.is_some() || it.kind.builtin(it.name).is_some())
        .filter_map(|it| Limit::field(it.kind).map(|field| (it, it.document.and_then(|it| it[field].as_i64()))))
        .collect();
    if limits.is_empty() {
        return Ok(());
    }
    let sql = "WITH given AS (SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[]) given (kind, name, most)),
               lifted AS (DELETE FROM running_limits WHERE (kind, name) IN (SELECT kind, name FROM given WHERE most IS NULL))
               INSERT INTO running_limits SELECT * FROM given WHERE most IS NOT NULL
               ON CONFLICT (kind, name) DO UPDATE SET most = excluded.most";
    let (kinds, names) = (column(&limits, |(it, _)| it.kind.as_str()), column(&limits, |(it, _)| it.name));
    db.run(sql, &[&kinds, &names, &column(&limits, |(_, most)| *most)]).await.map(drop)
}

/// No other transaction takes room in these until this one ends, so what [`rooms`] says after this holds.
pub async fn lock(db: &impl Db, limits: &BTreeSet<Limit>) -> Result<()> {
    // In the order of their keys, which two limits may share.
    let sql = "SELECT pg_advisory_xact_lock(hashtext('longshore limits'), key)
               FROM (SELECT DISTINCT hashtext(name) AS key FROM unnest($1::text[]) name ORDER BY key) keys";
    let name = |limit: &Limit| match limit {
        Limit::Running(kind, name) => format!("{kind} {name}"),
        Limit::Permit(repo, _) => repo.clone(),
    };
    db.run(sql, &[&limits.iter().map(name).collect::<Vec<_>>()]).await.map(drop)
}

/// For those of `wanted` that are set. `ended` are the attempts whose end this transaction has yet to write.
pub async fn rooms(db: &impl Db, wanted: &BTreeSet<Limit>, ended: &[AttemptId]) -> Result<Rooms> {
    let (running, permits) = tokio::try_join!(running(db, wanted, ended), permit::rooms(db, wanted))?;
    Ok(running.into_iter().chain(permits).collect())
}

/// For telling people.
pub async fn all_rooms(db: &impl Db) -> Result<Rooms> {
    let (rows, mut wanted) =
        tokio::try_join!(db.rows("SELECT kind, name FROM running_limits", &[]), permit::in_use(db))?;
    wanted.extend(rows.iter().filter_map(limit));
    rooms(db, &wanted, &[]).await
}

async fn running(db: &impl Db, wanted: &BTreeSet<Limit>, ended: &[AttemptId]) -> Result<Rooms> {
    let named = wanted.iter().filter_map(|limit| match limit {
        Limit::Running(kind, name) => Some((kind.as_str(), name)),
        Limit::Permit(..) => None,
    });
    let (kinds, names): (Vec<_>, Vec<_>) = named.unzip();
    if names.is_empty() {
        return Ok(Rooms::new());
    }
    let sql = "WITH live AS MATERIALIZED (
                   SELECT kind, name, count(*)::int AS held
                   FROM live_leases, LATERAL (VALUES ('project', project), ('repo', repo), ('agent', agent)) owners (kind, name)
                   WHERE attempt_id <> ALL($3) GROUP BY kind, name)
               SELECT kind, name, most, coalesce(held, 0) AS held
               FROM unnest($1::text[], $2::text[]) wanted (kind, name)
               JOIN running_limits USING (kind, name) LEFT JOIN live USING (kind, name)";
    let room = |row: &Row| {
        let most = row.get::<_, i64>("most").try_into().unwrap_or(u32::MAX);
        Some((limit(row)?, Room { held: unsigned(row, "held"), most }))
    };
    Ok(db.rows(sql, &[&kinds, &names, &column(ended, |id| id.0)]).await?.iter().filter_map(room).collect())
}

fn limit(row: &Row) -> Option<Limit> {
    Some(Limit::Running(row.get::<_, &str>("kind").parse().ok()?, row.get("name")))
}
