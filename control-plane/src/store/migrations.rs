//! The schema. Migrations are embedded, forward only and additive, so an older replica can share a newer one.

use serde::Serialize;

use super::{Db, Store};
use crate::error::Result;

const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001_schema.sql")];

pub const LATEST: u32 = MIGRATIONS.len() as u32;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Migrated {
    pub version: u32,
    pub applied: u32,
}

/// Applies all that are pending or none.
pub async fn apply(store: &Store) -> Result<Migrated> {
    let mut client = store.get().await?;
    let db = client.transaction().await?;
    let migrated = advance(&db, LATEST).await?;
    db.commit().await?;
    Ok(migrated)
}

/// Up to version `to`, in the caller's transaction. Replicas that start together take turns.
pub async fn advance(db: &impl Db, to: u32) -> Result<Migrated> {
    super::unhurried(db).await?;
    db.batch_execute("SELECT pg_advisory_xact_lock(hashtext('longshore migrations'))").await?;
    let before = version(db).await?;
    if before == 0 {
        db.batch_execute(
            "CREATE TABLE longshore_migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL)",
        )
        .await?;
    }
    for (version, sql) in (1i32..).zip(MIGRATIONS).take(to as usize).skip(before as usize) {
        db.batch_execute(sql).await?;
        db.run("INSERT INTO longshore_migrations VALUES ($1, now())", &[&version]).await?;
    }
    Ok(Migrated { version: before.max(to), applied: to.saturating_sub(before) })
}

pub async fn version(db: &impl Db) -> Result<u32> {
    // `pg_tables` is read, since `to_regclass` can miss what another replica has just committed.
    let sql = "SELECT FROM pg_tables WHERE tablename = 'longshore_migrations' AND schemaname = current_schema()";
    if db.maybe(sql, &[]).await?.is_none() {
        return Ok(0);
    }
    Ok(super::unsigned(&db.one("SELECT max(version) AS version FROM longshore_migrations", &[]).await?, "version"))
}
