//! Polls of a repo's pull requests, which find the changes that no webhook told of.

use std::{collections::HashMap, time::Duration};

use longshore_rules::pull::{
    POLLED_AT_ONCE, PollCost,
    view::{PullNumber, Pulse},
};

use super::{Db, column, unsigned};
use crate::error::Result;

pub struct Poll {
    pub repo: String,
    pub numbers: Vec<PullNumber>,
    pub quiet_for: Duration,
}

/// Something is happening in these repos, so they are polled `soon` and then often.
pub(super) async fn stir(db: &impl Db, repos: &[String], soon: Duration) -> Result<()> {
    let sql = "INSERT INTO pull_polls (repo, due_at)
               SELECT DISTINCT repo, now() + make_interval(secs => $2) FROM unnest($1::text[]) repo ORDER BY repo
               ON CONFLICT (repo) DO UPDATE SET changed_at = now()";
    db.run(sql, &[&repos, &soon.as_secs_f64()]).await.map(drop)
}

/// A push to a base can put any pull request in conflict, and only a poll tells which.
pub(super) async fn hasten(db: &impl Db, repos: &[String], branch: Option<&str>) -> Result<()> {
    let sql = "UPDATE pull_polls SET changed_at = now() WHERE repo = ANY(ARRAY(
                   SELECT repo FROM pull_polls own WHERE repo = ANY($1) AND EXISTS (
                       SELECT FROM pull_requests WHERE repo = own.repo AND polled_until > now() AND base_branch = $2)
                   ORDER BY repo FOR NO KEY UPDATE))";
    db.run(sql, &[&repos, &branch]).await.map(drop)
}

/// Those that are due, each held for `hold`. One whose repo has changed since its last poll is due as soon as that is
/// `soon` ago for each request that it takes, and so is one whose settings have.
pub async fn claim(db: &impl Db, soon: Duration, hold: Duration, limit: usize) -> Result<Vec<Poll>> {
    let sql = "WITH due AS (
                   SELECT repo, numbers FROM pull_polls own, LATERAL (SELECT ARRAY(
                       SELECT number FROM pull_requests
                       WHERE repo = own.repo AND polled_until > now() AND number IS NOT NULL) AS numbers) polled
                   WHERE (due_at <= now() OR began_at < greatest(changed_at, (
                              SELECT updated_at FROM resources WHERE kind = 'repo' AND name = repo))
                          AND began_at <= now() - make_interval(secs => $1 * ceil(cardinality(numbers) / $4::float8)))
                     AND cardinality(numbers) > 0 AND NOT EXISTS (SELECT FROM pauses WHERE what = 'outbox')
                   ORDER BY due_at LIMIT $3 FOR NO KEY UPDATE OF own SKIP LOCKED)
               UPDATE pull_polls own SET began_at = now(), due_at = now() + make_interval(secs => $2)
               FROM due WHERE own.repo = due.repo
               RETURNING own.repo, numbers, extract(epoch FROM now() - changed_at)::float8";
    let params: super::Params<'_> =
        &[&soon.as_secs_f64(), &hold.as_secs_f64(), &(limit as i64), &f64::from(POLLED_AT_ONCE)];
    let poll = |row: &tokio_postgres::Row| Poll {
        repo: row.get(0),
        numbers: row.get::<_, Vec<i64>>(1).into_iter().map(|number| PullNumber(number.unsigned_abs())).collect(),
        quiet_for: Duration::try_from_secs_f64(row.get(2)).unwrap_or_default(),
    };
    Ok(db.rows(sql, params).await?.iter().map(poll).collect())
}

/// Makes a look due wherever the pulse is new, and says whether there was one. A pull request without a pulse is not
/// open. `settings` count as a part of each pulse.
pub async fn compare(db: &impl Db, poll: &Poll, pulses: &[Pulse], settings: &str) -> Result<bool> {
    let sql = "WITH changed AS (
                   SELECT task_id, new.pulse, new.base_pulse FROM pull_requests own, LATERAL (
                       SELECT encode(sha256(convert_to(coalesce(max(found.own) || $6, ''), 'UTF8')), 'base64') AS pulse,
                              CASE WHEN base_tip IS NOT NULL THEN max(found.base) END AS base_pulse
                       FROM unnest($3::bigint[], $4::text[], $5::text[]) found (number, own, base)
                       WHERE found.number = own.number) new
                   WHERE repo = $1 AND polled_until > now() AND own.number = ANY($2)
                     AND (own.pulse, own.base_pulse) IS DISTINCT FROM (new.pulse, new.base_pulse)
                   ORDER BY task_id FOR NO KEY UPDATE OF own)
               UPDATE pull_requests own SET pulse = changed.pulse, base_pulse = changed.base_pulse, due_at = least(due_at, now())
               FROM changed WHERE own.task_id = changed.task_id";
    let params: super::Params<'_> = &[
        &poll.repo,
        &column(&poll.numbers, |number| number.0.cast_signed()),
        &column(pulses, |pulse| pulse.number.0.cast_signed()),
        &column(pulses, |pulse| pulse.own.replace('\0', "")),
        &column(pulses, |pulse| pulse.base.replace('\0', "")),
        &settings,
    ];
    Ok(db.run(sql, params).await? > 0)
}

/// A poll has no task to tell that it failed, so one look is made to find out, unless one is failing already.
pub async fn probe(db: &impl Db, repo: &str) -> Result<()> {
    let sql = "UPDATE pull_requests SET due_at = now() WHERE task_id = (
                   SELECT task_id FROM pull_requests JOIN tasks ON id = task_id
                   WHERE pull_requests.repo = $1 AND polled_until > now() AND state = 'pr_open' ORDER BY task_id LIMIT 1)
                 AND NOT EXISTS (SELECT FROM pull_requests WHERE repo = $1 AND polled_until > now() AND failures > 0
                                   AND least(due_at, claimed_until) IS NOT NULL)";
    db.run(sql, &[&repo]).await.map(drop)
}

/// A repo is stirring if it has changed within that time.
pub async fn cost(db: &impl Db, poll: &Poll, connection: &str, stirring: Duration) -> Result<PollCost> {
    let sql = "SELECT coalesce(sum(requests), 0)::int AS total,
                      coalesce(sum(requests) FILTER (WHERE changed_at > now() - make_interval(secs => $3)), 0)::int AS stirring
               FROM resources JOIN pull_polls ON repo = name, LATERAL (
                   SELECT ceil(count(*) / $2::float8) AS requests FROM pull_requests
                   WHERE pull_requests.repo = name AND polled_until > now()) own
               WHERE kind = 'repo' AND document->>'forge' = $1";
    let row = db.one(sql, &[&connection, &f64::from(POLLED_AT_ONCE), &stirring.as_secs_f64()]).await?;
    let own = (poll.numbers.len() as u32).div_ceil(POLLED_AT_ONCE);
    Ok(PollCost { own, stirring: unsigned(&row, "stirring"), all: unsigned(&row, "total") })
}

/// `trouble` is why the poll failed.
pub async fn schedule(db: &impl Db, repo: &str, after: Duration, changed: bool, trouble: Option<&str>) -> Result<()> {
    let sql = "UPDATE pull_polls SET due_at = now() + make_interval(secs => $2), trouble = $4,
                   changed_at = CASE WHEN $3 THEN greatest(changed_at, began_at) ELSE changed_at END
               WHERE repo = $1";
    db.run(sql, &[&repo, &after.as_secs_f64(), &changed, &trouble]).await.map(drop)
}

/// The repos whose last poll failed, and why.
pub async fn troubles(db: &impl Db) -> Result<HashMap<String, String>> {
    let rows = db.rows("SELECT repo, trouble FROM pull_polls WHERE trouble IS NOT NULL", &[]).await?;
    Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
}
