//! How many of a repo's tasks hold each permit.

use std::collections::BTreeSet;

use longshore_rules::dispatch::{Permit, Room, Rooms};
use tokio_postgres::types::Json;

use super::{Db, resource};
use crate::error::Result;

/// For those of `wanted` that have a limit. No other transaction hands one of them out until this one ends.
pub async fn lock_rooms(db: &impl Db, wanted: BTreeSet<(&str, Permit)>) -> Result<Rooms> {
    let mut rooms = limits(db, wanted).await?;
    // In the order of their keys, which two repos may share.
    let sql = "SELECT pg_advisory_xact_lock(hashtext('longshore permits'), key)
               FROM (SELECT DISTINCT hashtext(repo) AS key FROM unnest($1::text[]) repo ORDER BY key) keys";
    if !rooms.is_empty() {
        db.run(sql, &[&repos(&rooms)]).await?;
        count(db, &mut rooms).await?;
    }
    Ok(rooms)
}

/// For telling people. Only a repo in which some task holds a permit can lack room.
pub async fn rooms(db: &impl Db) -> Result<Rooms> {
    let rows = db.rows("SELECT DISTINCT repo FROM tasks WHERE machine ? 'permits'", &[]).await?;
    let wanted = rows.iter().flat_map(|row| Permit::ALL.map(|permit| (row.get(0), permit)));
    let mut rooms = limits(db, wanted.collect()).await?;
    if !rooms.is_empty() {
        count(db, &mut rooms).await?;
    }
    Ok(rooms)
}

async fn limits(db: &impl Db, wanted: BTreeSet<(&str, Permit)>) -> Result<Rooms> {
    let live = resource::live_repos(db, wanted.iter().map(|(repo, _)| *repo).collect()).await?;
    let room = |(repo, permit): (&str, Permit)| {
        Some(((repo.to_owned(), permit), Room { held: 0, limit: permit.limit(live.get(repo)?)? }))
    };
    Ok(wanted.into_iter().filter_map(room).collect())
}

async fn count(db: &impl Db, rooms: &mut Rooms) -> Result<()> {
    let sql = "SELECT repo, permit, count(*)::int AS held FROM tasks, jsonb_array_elements(machine->'permits') permit
               WHERE machine ? 'permits' AND repo = ANY($1) GROUP BY repo, permit";
    let rows = db.rows(sql, &[&repos(rooms)]).await?;
    for row in rows {
        // A newer replica may hand out permits that this one does not know.
        let permit = row.try_get::<_, Json<Permit>>("permit").ok();
        if let Some(room) = permit.and_then(|permit| rooms.get_mut(&(row.get("repo"), permit.0))) {
            room.held = super::unsigned(&row, "held");
        }
    }
    Ok(())
}

fn repos(rooms: &Rooms) -> Vec<&str> {
    rooms.keys().map(|(repo, _)| repo.as_str()).collect()
}
