//! Tasks. Only the engine changes one's machine, but for a purge, which takes the same lock.

mod marks;
mod tally;
mod write;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use longshore_rules::{
    dispatch::Lane,
    ids::{AttemptId, TaskId, TaskNumber, TaskRef},
    task::{Kin, Task},
};
use longshore_runtime::{digest::sha256, problem::Problem};
use tokio_postgres::{Row, types::Json};

pub use self::{
    tally::Stood,
    write::{insert, update, update_settings},
};
use super::{Db, column, settings, settings::Frozen};
use crate::error::{Error, Result};

/// The shape of `machine` that this build writes. It leaves a task in a later one alone.
pub(super) const MACHINE_VERSION: i16 = 1;

macro_rules! select_tasks {
    ($rest:literal) => {
        concat!(
            "SELECT id, submitter, title, priority, tags, settings, traceparent, created_at, finished_at, wake_at,
                    checkpointed_at, events, machine, brief_digest
             FROM tasks ",
            $rest
        )
    };
}

#[derive(Clone, Debug)]
pub struct Record {
    pub id: TaskId,
    pub submitter: String,
    pub title: String,
    /// SHA-256 of the brief as it was written, front matter and all.
    pub brief_digest: String,
    pub priority: i32,
    pub tags: Vec<String>,
    pub settings: Arc<Frozen>,
    pub traceparent: Option<String>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// The end of the delay that it waits out.
    pub wake_at: Option<Timestamp>,
    pub checkpointed_at: Option<Timestamp>,
    /// How many events it has.
    pub events: i32,
    pub machine: Task,
    /// As it was read. A new one has not stood anywhere.
    pub stood: Option<Stood>,
}

impl Record {
    /// It changes with anything that an edit can change.
    pub fn version(&self) -> String {
        let Self { settings, title, priority, tags, brief_digest, .. } = self;
        let ties = &self.machine.ties;
        let waits = (column(&ties.blockers, |blocker| blocker.number), ties.not_before);
        sha256(serde_json::json!([settings.sha256, title, priority, tags, brief_digest, waits]).to_string().as_bytes())
    }

    /// What other tasks are told of it.
    pub fn as_kin(&self) -> Kin {
        self.machine.as_kin(&self.settings, &self.title, self.events)
    }

    pub fn lane(&self) -> Option<Lane> {
        Lane::of(&self.machine, &self.settings, &self.submitter)
    }
}

/// The task that a person means by `text`.
pub async fn find(db: &impl Db, text: &str) -> Result<Record> {
    if let Some(record) = super::intake::find(db, text).await? {
        return Ok(record);
    }
    let TaskRef { number, ids } = TaskRef::parse(text)?;
    let (low, high) = ids.unzip();
    let sql = select_tasks!(
        "WHERE id = ANY(ARRAY(SELECT id FROM tasks WHERE number = $1
                              UNION ALL (SELECT id FROM tasks WHERE id BETWEEN $2 AND $3 ORDER BY id LIMIT 2)))"
    );
    let mut found = records(db, db.rows(sql, &[&number.map(|number| number.0), &low, &high]).await?).await?;
    match (found.pop(), found.pop()) {
        (Some(record), None) => Ok(record),
        (None, _) => {
            Err(Problem::not_found(format!("there is no task {text}")).hint("`longshore task list` shows them").into())
        }
        _ => Err(Problem::invalid(format!("{text} could mean several tasks"))
            .hint("give more of the id, or ls-NUMBER")
            .into()),
    }
}

pub async fn get(db: &impl Db, id: TaskId) -> Result<Record> {
    let row = db.maybe(select_tasks!("WHERE id = $1"), &[&id.0]).await?;
    record(db, &row.ok_or_else(|| Problem::not_found("the task has been deleted"))?).await
}

/// Those that exist, in this order.
pub async fn several(db: &impl Db, ids: &[TaskId]) -> Result<Vec<Record>> {
    let sql = select_tasks!("WHERE id = ANY($1) ORDER BY array_position($1, id)");
    records(db, db.rows(sql, &[&column(ids, |id| id.0)]).await?).await
}

/// The unfinished ones that mention `text` at all where they keep the agents that people have brought in.
pub async fn switched_to(db: &impl Db, text: &str) -> Result<Vec<Record>> {
    let sql = select_tasks!(
        "WHERE state <> 'finished' AND CASE WHEN strpos(machine::text, $1) > 0 THEN strpos(machine->>'failover', $1) > 0 END"
    );
    records(db, db.rows(sql, &[&text]).await?).await
}

/// Those that exist.
pub async fn numbered(db: &impl Db, numbers: &[TaskNumber]) -> Result<Vec<Record>> {
    if numbers.is_empty() {
        return Ok(vec![]);
    }
    records(db, db.rows(select_tasks!("WHERE number = ANY($1)"), &[&column(numbers, |number| number.0)]).await?).await
}

/// The last ones with a number below `before`.
pub async fn newest(db: &impl Db, before: Option<i64>, limit: usize) -> Result<Vec<Record>> {
    let sql = select_tasks!("WHERE number < $1 ORDER BY number DESC LIMIT $2");
    records(db, db.rows(sql, &[&before.unwrap_or(i64::MAX), &(limit as i64)]).await?).await
}

/// The last numbers below `before` of the tasks in these unfinished states.
pub async fn newest_in(db: &impl Db, states: &[String], before: Option<i64>, limit: usize) -> Result<Vec<i64>> {
    // The range is spelt so that the index of all numbers cannot serve it, which would be read back to the first task.
    let sql = "SELECT number FROM (SELECT DISTINCT unnest($1::text[])) states (wanted), LATERAL (
                   SELECT number FROM tasks WHERE state <> 'finished' AND state >= wanted AND (state, number) < (wanted, $2)
                   ORDER BY state DESC, number DESC LIMIT $3) newest
               ORDER BY number DESC LIMIT $3";
    let rows = db.rows(sql, &[&states, &before.unwrap_or(i64::MAX), &(limit as i64)]).await?;
    Ok(column(&rows, |row| row.get(0)))
}

/// Locks these tasks and those that hold these attempts' leases, in id order.
pub async fn lock(db: &impl Db, tasks: &[TaskId], attempts: &[AttemptId]) -> Result<Vec<Record>> {
    if tasks.is_empty() && attempts.is_empty() {
        return Ok(vec![]);
    }
    let sql = select_tasks!(
        "WHERE id = ANY($1 || ARRAY(SELECT task_id FROM leases WHERE attempt_id = ANY($2))) AND machine_version <= $3
         ORDER BY id FOR NO KEY UPDATE"
    );
    let (tasks, attempts) = (column(tasks, |id| id.0), column(attempts, |id| id.0));
    records(db, db.rows(sql, &[&tasks, &attempts, &MACHINE_VERSION]).await?).await
}

/// Until the transaction ends. It holds up no change to the task.
pub async fn keep_from_deletion(db: &impl Db, id: TaskId) -> Result<()> {
    let row = db.maybe("SELECT FROM tasks WHERE id = $1 FOR KEY SHARE", &[&id.0]).await?;
    row.map(drop).ok_or_else(|| Problem::not_found("the task has been deleted").into())
}

/// Those of these attempts that hold the lease of a task which a newer version has written.
pub async fn too_new(db: &impl Db, attempts: &[AttemptId]) -> Result<Vec<AttemptId>> {
    if attempts.is_empty() {
        return Ok(vec![]);
    }
    let sql =
        "SELECT attempt_id FROM leases JOIN tasks ON id = task_id WHERE attempt_id = ANY($1) AND machine_version > $2";
    let rows = db.rows(sql, &[&column(attempts, |id| id.0), &MACHINE_VERSION]).await?;
    Ok(rows.iter().map(|row| AttemptId(row.get(0))).collect())
}

/// Locks those that are still ready and that nobody else holds. It never waits, so its order is free.
pub async fn lock_ready(db: &impl Db, tasks: &[TaskId]) -> Result<Vec<Record>> {
    if tasks.is_empty() {
        return Ok(vec![]);
    }
    // A planner that last saw an empty queue would scan the lanes' index whole. It may for any test that a null fails.
    let sql = select_tasks!(
        "WHERE id = ANY($1) AND coalesce(lane, '') <> '' AND machine_version <= $2 FOR NO KEY UPDATE SKIP LOCKED"
    );
    records(db, db.rows(sql, &[&column(tasks, |id| id.0), &MACHINE_VERSION]).await?).await
}

/// The caller holds its lock, and has seen that it is finished.
pub async fn delete(db: &impl Db, task: TaskId) -> Result<()> {
    db.run("DELETE FROM tasks WHERE id = $1 AND state = 'finished'", &[&task.0]).await.map(drop)
}

/// Tasks whose delay is over, oldest first.
pub async fn due(db: &impl Db, limit: i64) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE wake_at <= now() AND machine_version <= $1 ORDER BY wake_at LIMIT $2";
    Ok(db.rows(sql, &[&MACHINE_VERSION, &limit]).await?.iter().map(|row| TaskId(row.get(0))).collect())
}

pub async fn count_unfinished(db: &impl Db, projects: Option<&[String]>) -> Result<BTreeMap<String, u64>> {
    let sql = "SELECT state, sum(tasks)::bigint FROM task_totals
               WHERE state <> 'finished' AND ($1::text[] IS NULL OR project = ANY($1)) GROUP BY state";
    let rows = db.rows(sql, &[&projects]).await?;
    Ok(rows.iter().map(|row| (row.get(0), row.get::<_, i64>(1).unsigned_abs())).collect())
}

/// Whether work has ever been done on a checkout from the URL that this attempt's task uses.
pub async fn remote_has_answered(db: &impl Db, attempt: AttemptId) -> Result<bool> {
    let sql = "SELECT repo, coalesce(document#>>'{repo,url}', '')
               FROM attempts JOIN tasks ON tasks.id = task_id JOIN settings ON sha256 = settings WHERE attempts.id = $1";
    let Some(own) = db.maybe(sql, &[&attempt.0]).await? else { return Ok(false) };
    let sql = "SELECT FROM tasks WHERE number = ANY($1) AND repo = $2 AND machine->>'head' IS NOT NULL
                 AND (SELECT document#>>'{repo,url}' FROM settings WHERE sha256 = tasks.settings) = $3 LIMIT 1";
    super::catalogue::any_in_repo(db, own.get(0), sql, own.get(1)).await
}

async fn records(db: &impl Db, rows: Vec<Row>) -> Result<Vec<Record>> {
    let mut records = Vec::with_capacity(rows.len());
    for row in &rows {
        records.push(record(db, row).await?);
    }
    Ok(records)
}

async fn record(db: &impl Db, row: &Row) -> Result<Record> {
    let machine =
        row.try_get::<_, Json<Task>>("machine").map_err(|error| Error::internal("cannot read a task", error))?;
    let settings = settings::get(db, row.get("settings")).await?;
    Ok(Record {
        stood: Some(Stood::of(&machine.0, &settings)),
        id: TaskId(row.get("id")),
        submitter: row.get("submitter"),
        title: row.get("title"),
        brief_digest: row.get("brief_digest"),
        priority: row.get("priority"),
        tags: row.get("tags"),
        settings,
        traceparent: row.get("traceparent"),
        created_at: row.get("created_at"),
        finished_at: row.get("finished_at"),
        wake_at: row.get("wake_at"),
        checkpointed_at: row.get("checkpointed_at"),
        events: row.get("events"),
        machine: machine.0,
    })
}
