//! What Postgres says of itself.

use std::time::Duration;

use super::Db;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Health {
    pub fsync: bool,
    pub full_page_writes: bool,
    /// As it is configured, whatever this connection has made of it.
    pub synchronous_commit: String,
    pub standby: bool,
    pub read_only: bool,
    pub autovacuum: bool,
    /// The oldest transaction that keeps vacuum from this database's dead rows.
    pub oldest_snapshot: Option<Snapshot>,
    pub connections: i64,
    /// Without those that are kept for superusers.
    pub most_connections: i64,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub pid: i32,
    /// `None` for another role's, whose start this one may not see.
    pub age: Option<Duration>,
    /// How many transactions have begun since.
    pub behind: i32,
}

pub async fn read(db: &impl Db) -> Result<Health> {
    let sql = "SELECT current_setting('fsync')::bool AS fsync, current_setting('full_page_writes')::bool AS full_page_writes,
                      (SELECT reset_val FROM pg_settings WHERE name = 'synchronous_commit') AS synchronous_commit,
                      pg_is_in_recovery() AS standby, current_setting('transaction_read_only')::bool AS read_only,
                      current_setting('autovacuum')::bool AND current_setting('track_counts')::bool AS autovacuum,
                      (SELECT sum(numbackends) FROM pg_stat_database) AS connections,
                      current_setting('max_connections')::bigint - current_setting('superuser_reserved_connections')::bigint AS most";
    let snapshot = "SELECT pid, extract(epoch FROM now() - xact_start)::bigint,
                           greatest(age(backend_xmin), age(backend_xid)) AS behind
                    FROM pg_stat_activity
                    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
                      AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
                    ORDER BY behind DESC, xact_start LIMIT 1";
    let (row, snapshot) = (db.one(sql, &[]).await?, db.maybe(snapshot, &[]).await?);
    let seconds = |seconds: i64| Duration::from_secs(seconds.max(0).unsigned_abs());
    Ok(Health {
        fsync: row.get("fsync"),
        full_page_writes: row.get("full_page_writes"),
        synchronous_commit: row.get("synchronous_commit"),
        standby: row.get("standby"),
        read_only: row.get("read_only"),
        autovacuum: row.get("autovacuum"),
        oldest_snapshot: snapshot.map(|row| Snapshot {
            pid: row.get(0),
            age: row.get::<_, Option<_>>(1).map(seconds),
            behind: row.get(2),
        }),
        connections: row.get("connections"),
        most_connections: row.get("most"),
    })
}
