//! Removing what finished tasks no longer keep, and bookkeeping that has served its purpose.

use std::time::Duration;

use jiff::Timestamp;
use longshore_rules::{ids::TaskId, task::Outcome};
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::{Db, task::MACHINE_VERSION};
use crate::error::Result;

const TASKS_AT_ONCE: i64 = 50;
const ROWS_AT_ONCE: i64 = 1000;

/// How long bookkeeping outlasts its use, for a client that retries late or a person who looks into a fault.
const GRACE: Duration = Duration::from_secs(7 * 86_400);

/// Each is a bit of `tasks.retention_applied`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Logs = 1,
    Artifacts = 2,
    Tasks = 4,
}

/// Applies a rule to a batch of the tasks that finished more than `age` ago, and returns how many. They are locked
/// until the caller's transaction ends, so none is resumed or kept halfway.
pub async fn apply(db: &impl Db, rule: Rule, age: Duration) -> Result<usize> {
    super::unhurried(db).await?;
    // A task that still owes a delivery is not deleted yet.
    let sql = "WITH due AS (
                   SELECT id, CASE WHEN retention_for = finished_at THEN retention_applied ELSE 0 END AS applied FROM tasks
                   WHERE CASE WHEN retention_for = finished_at THEN retention_applied ELSE 0 END = ANY($1)
                     AND finished_at < now() - make_interval(secs => $2) AND NOT kept AND machine_version <= $3
                     AND NOT ($4 AND EXISTS (SELECT FROM outbox WHERE task_id = tasks.id AND state || '' = 'pending'))
                     AND NOT ($4 AND EXISTS (SELECT FROM cards WHERE cards.id = ticket_id AND active))
                   LIMIT $5 FOR UPDATE SKIP LOCKED)
               UPDATE tasks SET retention_applied = applied | $6, retention_for = finished_at
               FROM due WHERE tasks.id = due.id RETURNING tasks.id, to_jsonb(outcome)";
    let (bit, seconds) = (rule as i32, age.as_secs_f64());
    let without_it: Vec<i32> = (0..8).filter(|applied| applied & bit == 0).collect();
    let params: super::Params<'_> =
        &[&without_it, &seconds, &MACHINE_VERSION, &(rule == Rule::Tasks), &TASKS_AT_ONCE, &bit];
    let rows = db.rows(sql, params).await?;
    let tasks: Vec<Uuid> = rows.iter().map(|row| row.get(0)).collect();
    let succeeded = |row: &&tokio_postgres::Row| row.try_get(1).is_ok_and(|Json::<Outcome>(it)| it.is_success());
    let successes: Vec<Uuid> = rows.iter().filter(succeeded).map(|row| row.get(0)).collect();
    match rule {
        _ if tasks.is_empty() => {}
        Rule::Logs => remove_logs(db, &tasks).await?,
        Rule::Artifacts => remove_artifacts(db, &tasks, &successes).await?,
        Rule::Tasks => remove_tasks(db, &tasks, &successes).await?,
    }
    Ok(tasks.len())
}

async fn remove_logs(db: &impl Db, tasks: &[Uuid]) -> Result<()> {
    let sql = "WITH conversations AS (DELETE FROM artifacts WHERE task_id = ANY($1) AND kind IN ('conversation', 'tests')),
               removed AS (UPDATE attempts SET log_removed_at = now() WHERE task_id = ANY($1) AND log_removed_at IS NULL RETURNING id)
               INSERT INTO loose_logs SELECT id FROM removed ON CONFLICT DO NOTHING";
    db.run(sql, &[&tasks]).await.map(drop)
}

/// A task that did not succeed is resumed from its work, so that stays even where it was pushed.
async fn remove_artifacts(db: &impl Db, tasks: &[Uuid], successes: &[Uuid]) -> Result<()> {
    let sql = "WITH due AS MATERIALIZED (
                   SELECT id, unpushed, id = ANY($2) AS succeeded, machine::text AS machine FROM tasks WHERE id = ANY($1)),
               removed AS (
                   DELETE FROM artifacts USING due WHERE task_id = due.id AND kind <> 'conversation'
                     AND NOT (kind = 'salvage' AND NOT succeeded)
                     AND NOT ((unpushed OR NOT succeeded) AND (kind = 'lfs' OR strpos(machine, sha256) > 0))
                   RETURNING task_id)
               UPDATE tasks SET artifacts_removed_at = now(), artifacts_removed_by = NULL
               WHERE id = ANY(ARRAY(SELECT DISTINCT task_id FROM removed))";
    db.run(sql, &[&tasks, &successes]).await.map(drop)
}

async fn remove_tasks(db: &impl Db, tasks: &[Uuid], successes: &[Uuid]) -> Result<()> {
    let sql = "DELETE FROM tasks WHERE id = ANY($1) AND NOT unpushed
                 AND (id = ANY($2) OR NOT EXISTS (SELECT FROM artifacts WHERE task_id = tasks.id AND kind = 'salvage'))";
    db.run(sql, &[&tasks, &successes]).await.map(drop)
}

/// What last removed any of the task's artifacts, and when.
pub async fn artifacts_removed(db: &impl Db, task: TaskId) -> Result<Option<(String, Timestamp)>> {
    let sql = "SELECT coalesce(artifacts_removed_by, 'retention'), artifacts_removed_at FROM tasks
               WHERE id = $1 AND artifacts_removed_at IS NOT NULL";
    Ok(db.maybe(sql, &[&task.0]).await?.map(|row| (row.get(0), row.get(1))))
}

/// One batch each of delivered outbox items, expired tokens and past turns. Says whether there were any.
pub async fn prune(db: &impl Db) -> Result<bool> {
    let params: super::Params<'_> = &[&GRACE.as_secs_f64(), &ROWS_AT_ONCE];
    let outbox = "DELETE FROM outbox WHERE id = ANY(ARRAY(
                      SELECT id FROM outbox WHERE state = 'delivered' AND due_at < now() - make_interval(secs => $1)
                      ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED))";
    let tokens = "WITH expired AS (SELECT id FROM tokens WHERE expires_at < now() - make_interval(secs => $1)
                                   LIMIT $2 FOR UPDATE SKIP LOCKED),
                  uses AS (DELETE FROM enrolments WHERE token_id IN (SELECT id FROM expired))
                  DELETE FROM tokens WHERE id IN (SELECT id FROM expired)";
    let turns = "DELETE FROM turns WHERE ctid = ANY(ARRAY(
                     SELECT ctid FROM turns past WHERE at < (SELECT max(at) FROM turns WHERE submitter = past.submitter)
                     LIMIT $1 FOR UPDATE SKIP LOCKED))";
    Ok(db.run(outbox, params).await? + db.run(tokens, params).await? + db.run(turns, &[&ROWS_AT_ONCE]).await? > 0)
}

/// Looks at the next idempotency keys after `after`, and returns the last of them. They are walked in order, since an
/// index on their age would cost every request.
pub async fn prune_keys(db: &impl Db, after: &(String, String)) -> Result<Option<(String, String)>> {
    // A key that made its task was written in the same transaction, so at the same time.
    let sql = "WITH page AS (SELECT ctid AS place, principal, key, task_id, created_at FROM requests
                             WHERE (principal, key) > ($1, $2) ORDER BY principal, key LIMIT $4),
               pruned AS (
                   DELETE FROM requests WHERE ctid = ANY(ARRAY(
                       SELECT place FROM page WHERE created_at < now() - make_interval(secs => $3)
                         AND (SELECT created_at FROM tasks WHERE id = page.task_id) IS DISTINCT FROM created_at)))
               SELECT principal, key FROM page ORDER BY principal DESC, key DESC LIMIT 1";
    let last = db.maybe(sql, &[&after.0, &after.1, &GRACE.as_secs_f64(), &ROWS_AT_ONCE]).await?;
    Ok(last.map(|row| (row.get(0), row.get(1))))
}
