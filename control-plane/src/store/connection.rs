//! Connections: the repos that use each, and the requests that each may still send.

use std::time::Duration;

use longshore_rules::resource::{Document, Repo};

use super::Db;
use crate::error::Result;

/// A connection's row in `request_budgets`.
pub struct Account<'a> {
    pub connection: &'a str,
    pub tag: &'a str,
    /// The time in which one request is earned.
    pub cost: Duration,
}

/// As they stand or, if archived, last stood. One that cannot be read is left out.
pub async fn repos(db: &impl Db, connection: &str) -> Result<Vec<(String, Repo)>> {
    let sql = "SELECT name, document FROM (SELECT DISTINCT ON (name) name, document FROM resource_revisions
                                           WHERE kind = 'repo' AND document IS NOT NULL ORDER BY name DESC, revision DESC) last
               WHERE document->>'forge' = $1 ORDER BY name";
    let rows = db.rows(sql, &[&connection]).await?;
    Ok(rows.iter().filter_map(|row| Some((row.get(0), Repo::from_json(&row.get(1)).ok()?))).collect())
}

/// Takes one request, or says how long to wait. The one that uses up the `burst` starts a pause of `refill`.
pub async fn take(db: &impl Db, account: &Account<'_>, burst: Duration, refill: Duration) -> Result<Option<Duration>> {
    let sql = "INSERT INTO request_budgets AS it (connection, tag, spent_until) VALUES ($1, $2, now() + make_interval(secs => $3))
               ON CONFLICT (connection) DO UPDATE SET
                   tag = $2,
                   spent_until = CASE WHEN it.tag = $2 THEN greatest(it.spent_until, now()) + make_interval(secs => $3)
                                      ELSE excluded.spent_until END,
                   paused_until = CASE WHEN it.tag = $2 AND it.spent_until + make_interval(secs => $3) > now() + make_interval(secs => $4)
                                       THEN now() + make_interval(secs => $5) END
               WHERE it.tag <> $2 OR it.paused_until IS NULL OR it.paused_until <= now()";
    let [cost, burst, refill] = [account.cost, burst, refill].map(|time| time.as_secs_f64());
    if db.run(sql, &[&account.connection, &account.tag, &cost, &burst, &refill]).await? == 1 {
        return Ok(None);
    }
    let sql = "SELECT greatest(extract(epoch FROM paused_until - now()), 0)::float8 FROM request_budgets WHERE connection = $1";
    Ok(Some(Duration::from_secs_f64(db.one(sql, &[&account.connection]).await?.get(0))))
}

/// Gives a request back if it was `free`. A pause is never shortened.
pub async fn settle(db: &impl Db, account: &Account<'_>, free: bool, pause: Option<Duration>) -> Result<()> {
    let sql = "UPDATE request_budgets SET spent_until = spent_until - make_interval(secs => $3),
                                          paused_until = greatest(paused_until, now() + make_interval(secs => $4))
               WHERE connection = $1 AND tag = $2";
    let (refund, pause) = (if free { account.cost.as_secs_f64() } else { 0.0 }, pause.map(|time| time.as_secs_f64()));
    db.run(sql, &[&account.connection, &account.tag, &refund, &pause]).await.map(drop)
}
