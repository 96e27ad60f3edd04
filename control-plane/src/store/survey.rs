//! When each repo is next searched for pull requests that ask for a review, and which have been answered.

use std::time::Duration;

use jiff::Timestamp;
use longshore_rules::pull::view::PullNumber;

use super::{Db, column, unsigned};
use crate::error::Result;

/// Those beyond it are found by the next listing.
const MOST_NAMED: i32 = 20;

pub struct Survey {
    pub repo: String,
    /// All its open pull requests are to be listed. Otherwise only the `named` ones are read.
    pub is_whole: bool,
    pub named: Vec<PullNumber>,
    pub answered: Vec<PullNumber>,
    /// That are searched, this one included.
    pub repos_on_connection: u32,
    /// The fence.
    claimed_until: Timestamp,
}

/// For a webhook.
pub async fn name(db: &impl Db, repos: &[String], pull: Option<PullNumber>) -> Result<()> {
    let Some(number) = pull.and_then(|number| i64::try_from(number.0).ok()) else { return Ok(()) };
    let sql = "UPDATE review_surveys SET named = named || $2::bigint WHERE repo = ANY(ARRAY(
                   SELECT repo FROM review_surveys WHERE repo = ANY($1) AND $2 <> ALL(named) AND cardinality(named) < $3
                   ORDER BY repo FOR NO KEY UPDATE))";
    db.run(sql, &[&repos, &number, &MOST_NAMED]).await.map(drop)
}

/// Those that are due, each held for `hold`. A repo that has just turned the setting on is due at the next call.
pub async fn claim(db: &impl Db, hold: Duration, limit: usize) -> Result<Vec<Survey>> {
    let sql = "WITH wanted AS (
                   SELECT name, (count(*) OVER (PARTITION BY document->>'forge'))::int AS repos FROM resources
                   WHERE kind = 'repo' AND document#>>'{pull_requests,review_requested}' = 'true'
                     AND document->>'forge' IS NOT NULL AND NOT EXISTS (SELECT FROM pauses WHERE what = 'outbox')),
               new AS (
                   INSERT INTO review_surveys (repo)
                   SELECT name FROM wanted WHERE NOT EXISTS (SELECT FROM review_surveys WHERE repo = name) ORDER BY name
                   ON CONFLICT DO NOTHING),
               due AS (
                   SELECT repo, named, repos FROM review_surveys own JOIN wanted ON name = repo
                   WHERE (due_at <= now() OR cardinality(named) > 0) AND claimed_until <= now()
                   ORDER BY due_at LIMIT $2 FOR NO KEY UPDATE OF own SKIP LOCKED)
               UPDATE review_surveys own SET named = '{}', claimed_until = now() + make_interval(secs => $1)
               FROM due WHERE own.repo = due.repo
               RETURNING own.repo, due_at <= now() AS is_whole, due.named, answered, repos, claimed_until";
    let numbers = |numbers: Vec<i64>| numbers.into_iter().map(|it| PullNumber(it.unsigned_abs())).collect();
    let survey = |row: &tokio_postgres::Row| Survey {
        repo: row.get("repo"),
        is_whole: row.get("is_whole"),
        named: numbers(row.get("named")),
        answered: numbers(row.get("answered")),
        repos_on_connection: unsigned(row, "repos"),
        claimed_until: row.get("claimed_until"),
    };
    Ok(db.rows(sql, &[&hold.as_secs_f64(), &(limit as i64)]).await?.iter().map(survey).collect())
}

/// `next` is the wait for the next listing, and counts only after one.
pub async fn finish(db: &impl Db, survey: &Survey, next: Duration) -> Result<()> {
    let sql = "UPDATE review_surveys SET claimed_until = now(), answered = $3,
                   due_at = coalesce(now() + make_interval(secs => $4), due_at)
               WHERE repo = $1 AND claimed_until = $2";
    let answered = column(&survey.answered, |number| number.0.cast_signed());
    let next = survey.is_whole.then_some(next.as_secs_f64());
    db.run(sql, &[&survey.repo, &survey.claimed_until, &answered, &next]).await.map(drop)
}
