//! Merged pull requests, and the watches on their bases. A writer that takes a watch's row takes it first.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use longshore_rules::{
    ids::{Commit, TaskId},
    pull::view::PullNumber,
    score::{Aftermath, Landed, WATCHED_FOR},
    task::Merge,
};
use tokio_postgres::{Row, types::Json};

use super::{Db, column, unsigned};
use crate::error::Result;

pub struct New<'a> {
    pub task: TaskId,
    pub repo: &'a str,
    pub number: PullNumber,
    pub merge: &'a Merge,
}

pub struct Watch {
    pub repo: String,
    pub branch: String,
    pub tip: Option<Commit>,
    /// This one included.
    pub watches_on_connection: u32,
    readings: i64,
}

pub struct Watched {
    pub landed: Landed,
    pub caught_up: bool,
}

/// Passes over those that are known. A base is read soon after its first merge, and then at its own pace.
pub async fn watch(db: &impl Db, all: &[New<'_>]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let (repos, branches) = (column(all, |it| it.repo), column(all, |it| &it.merge.branch));
    let times = column(all, |it| it.merge.at);
    // With a day to spare, a watch's row is seldom locked here, where a reading would wait for it.
    let sql = "INSERT INTO base_watches AS own (repo, branch, until)
               SELECT repo, branch, needed + interval '1 day' FROM (
                   SELECT repo, branch, max(at) + make_interval(secs => $4) AS needed
                   FROM unnest($1::text[], $2::text[], $3::timestamptz[]) AS merged (repo, branch, at) GROUP BY repo, branch) new
               WHERE needed > now() AND NOT EXISTS (
                   SELECT FROM base_watches WHERE repo = new.repo AND branch = new.branch AND until >= needed)
               ORDER BY repo, branch
               ON CONFLICT (repo, branch) DO UPDATE SET until = greatest(own.until, excluded.until)";
    db.run(sql, &[&repos, &branches, &times, &WATCHED_FOR.as_secs_f64()]).await?;
    let sql = "INSERT INTO merges (repo, branch, merged_at, task_id, number, commit)
               SELECT * FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::uuid[], $5::bigint[], $6::text[])
                             AS new (repo, branch, at)
               WHERE at + make_interval(secs => $7) > now() ON CONFLICT DO NOTHING";
    let params: super::Params<'_> = &[
        &repos,
        &branches,
        &times,
        &column(all, |it| it.task.0),
        &column(all, |it| it.number.0.cast_signed()),
        &column(all, |it| it.merge.commit.as_str()),
        &WATCHED_FOR.as_secs_f64(),
    ];
    db.run(sql, params).await.map(drop)
}

pub async fn aftermaths(db: &impl Db, tasks: &[TaskId]) -> Result<HashMap<TaskId, Aftermath>> {
    let sql = "SELECT task_id, aftermath - 'changed' FROM merges WHERE task_id = ANY($1)";
    let rows = db.rows(sql, &[&column(tasks, |task| task.0)]).await?;
    Ok(rows.iter().map(|row| (TaskId(row.get(0)), row.get::<_, Json<Aftermath>>(1).0)).collect())
}

/// For tasks that are gone. A merged one is never resumed.
pub async fn forget(db: &impl Db, tasks: &[TaskId]) -> Result<()> {
    db.run("DELETE FROM merges WHERE task_id = ANY($1)", &[&column(tasks, |task| task.0)]).await.map(drop)
}

/// Those that are due, each held for `hold`. Those whose time is up go.
pub async fn claim(db: &impl Db, hold: Duration, limit: usize) -> Result<Vec<Watch>> {
    let sql = "WITH over AS (
                   DELETE FROM base_watches WHERE (repo, branch) IN (
                       SELECT repo, branch FROM base_watches WHERE until <= now() FOR UPDATE SKIP LOCKED)),
               due AS (
                   SELECT repo, branch FROM base_watches
                   WHERE due_at <= now() AND until > now() AND NOT EXISTS (SELECT FROM pauses WHERE what = 'outbox')
                   ORDER BY due_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED),
               linked AS MATERIALIZED (
                   SELECT repo, branch, (count(*) OVER (PARTITION BY document->>'forge'))::int AS watches
                   FROM base_watches JOIN resources ON kind = 'repo' AND name = repo WHERE EXISTS (SELECT FROM due))
               UPDATE base_watches own SET due_at = now() + make_interval(secs => $1)
               FROM due LEFT JOIN linked USING (repo, branch) WHERE (own.repo, own.branch) = (due.repo, due.branch)
               RETURNING own.repo, own.branch, tip, readings, coalesce(watches, 1) AS watches";
    let watch = |row: &Row| {
        Ok(Watch {
            repo: row.get("repo"),
            branch: row.get("branch"),
            tip: row.get::<_, Option<&str>>("tip").map(Commit::parse).transpose()?,
            watches_on_connection: unsigned(row, "watches"),
            readings: row.get("readings"),
        })
    };
    db.rows(sql, &[&hold.as_secs_f64(), &(limit as i64)]).await?.iter().map(watch).collect()
}

pub async fn watched(db: &impl Db, watch: &Watch) -> Result<Vec<Watched>> {
    let sql = "SELECT task_id, number, commit, merged_at, aftermath, caught_up FROM merges
               WHERE repo = $1 AND branch = $2 AND merged_at > now() - make_interval(secs => $3) ORDER BY merged_at";
    let watched = |row: &Row| {
        let landed = Landed {
            task: TaskId(row.get("task_id")),
            number: PullNumber(row.get::<_, i64>("number").unsigned_abs()),
            commit: Commit::parse(row.get("commit"))?,
            at: row.get::<_, Timestamp>("merged_at"),
            aftermath: row.get::<_, Json<Aftermath>>("aftermath").0,
        };
        Ok(Watched { landed, caught_up: row.get("caught_up") })
    };
    db.rows(sql, &[&watch.repo, &watch.branch, &WATCHED_FOR.as_secs_f64()]).await?.iter().map(watched).collect()
}

/// In a transaction. It writes nothing if another reading has ended meanwhile.
pub async fn finish(db: &impl Db, watch: &Watch, changed: &[&Watched], next: Duration) -> Result<()> {
    let sql = "UPDATE base_watches SET tip = $4, readings = readings + 1, due_at = now() + make_interval(secs => $5)
               WHERE repo = $1 AND branch = $2 AND readings = $3";
    let tip = watch.tip.as_ref().map(Commit::as_str);
    if db.run(sql, &[&watch.repo, &watch.branch, &watch.readings, &tip, &next.as_secs_f64()]).await? == 0 {
        return Ok(());
    }
    let sql = "WITH changed AS (
                   UPDATE merges SET aftermath = new.aftermath, caught_up = new.caught_up
                   FROM unnest($1::uuid[], $2::jsonb[], $3::bool[]) AS new (task_id, aftermath, caught_up)
                   WHERE merges.task_id = new.task_id AND merges.task_id = ANY($1) RETURNING new.task_id)
               INSERT INTO unscored (task_id) SELECT task_id FROM changed";
    let params: super::Params<'_> = &[
        &column(changed, |it| it.landed.task.0),
        &column(changed, |it| Json(&it.landed.aftermath)),
        &column(changed, |it| it.caught_up),
    ];
    db.run(sql, params).await.map(drop)
}

/// The project's repos that have `auto_merge`.
pub async fn automatic_in(db: &impl Db, project: &str) -> Result<Vec<String>> {
    let sql = "SELECT name FROM resources
               WHERE kind = 'repo' AND coalesce(document->>'project', 'default') = $1 AND document->>'auto_merge' = 'true'
               ORDER BY name";
    Ok(db.rows(sql, &[&project]).await?.iter().map(|row| row.get(0)).collect())
}
