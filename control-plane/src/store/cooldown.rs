//! Accounts that rest. They are no task's state, so they are written beside the engine, as pauses are.

use std::time::Duration;

use jiff::Timestamp;
use longshore_rules::{
    account::AccountId,
    dispatch::Cooldown,
    ids::{CooldownId, TaskId},
    task::{Fault, Lease},
    text,
};
use tokio_postgres::{Row, types::Json};

use super::{Db, column, inbox::Reader, task::MACHINE_VERSION};
use crate::error::{Error, Result};

pub struct New<'a> {
    pub accounts: Vec<AccountId>,
    pub secrets: Vec<&'a str>,
    pub is_workers: bool,
    pub lease: &'a Lease,
    pub agent: &'a str,
    pub fault: &'a Fault,
    pub length: Option<Duration>,
}

/// Of two for one account, the one that ends later stands. A refusal of a secret that has since been replaced
/// begins none.
pub async fn begin(db: &impl Db, new: New<'_>) -> Result<()> {
    db.run("DELETE FROM cooldowns it WHERE NOT EXISTS (SELECT FROM live_cooldowns live WHERE live.id = it.id)", &[])
        .await?;
    let sql = "WITH refused AS (
                   SELECT attempts.*, coalesce((SELECT max(secrets.project) FROM secrets
                                                WHERE secrets.project = tasks.project AND name = ANY($2)), '') AS owner
                   FROM attempts JOIN tasks ON tasks.id = task_id WHERE attempts.id = $4)
               INSERT INTO cooldowns (account, accounts, secrets, worker, project, worker_started, attempt_id, task_id,
                                      agent, cause, message, hint, until)
               SELECT ($1::text[])[1], $1, $2, CASE WHEN $3 THEN worker ELSE '' END, owner,
                      (SELECT started FROM workers WHERE name = worker), id, task_id,
                      $5, $6, $7, $8, now() + make_interval(secs => $9)
               FROM refused
               WHERE NOT EXISTS (SELECT FROM secrets WHERE project = owner AND name = ANY($2) AND updated_at > started_at)
               ON CONFLICT (account, worker, project) DO UPDATE
               SET (attempt_id, task_id, agent, cause, message, hint, until, worker_started) = (excluded.attempt_id,
                   excluded.task_id, $5, $6, $7, $8, excluded.until, excluded.worker_started)
               WHERE cooldowns.attempt_id <> $4 AND cooldowns.until < coalesce(excluded.until, 'infinity')";
    let New { accounts, secrets, is_workers, lease, agent, fault, length } = new;
    let params: super::Params<'_> = &[
        &column(&accounts, |id| &id.0),
        &secrets,
        &is_workers,
        &lease.attempt.0,
        &agent,
        &text::variant_name(&fault.kind),
        &text::line(&fault.message, 2048),
        &fault.hint,
        &length.map(|length| length.as_secs_f64()),
    ];
    db.run(sql, params).await.map(drop)
}

pub async fn end(db: &impl Db, ids: &[CooldownId]) -> Result<()> {
    db.run("DELETE FROM cooldowns WHERE id = ANY($1)", &[&column(ids, |id| id.0)]).await.map(drop)
}

/// Whether `task` is the one that asks a person about it. The first to try is.
pub async fn appoint(db: &impl Db, id: CooldownId, task: TaskId) -> Result<bool> {
    let sql = "UPDATE cooldowns SET asker = $2 WHERE id = $1 AND coalesce(asker, $2) = $2";
    Ok(db.run(sql, &[&id.0, &task.0]).await? == 1)
}

/// The tasks that ask about a cooldown which is over.
pub async fn answered(db: &impl Db, limit: i64) -> Result<Vec<(TaskId, CooldownId)>> {
    let sql = "SELECT id, asks_for FROM (SELECT id, (machine #>> '{failover,asks_for}')::uuid AS asks_for FROM tasks
                                         WHERE inbox_need = 'fault' AND machine_version <= $1) asking
               WHERE asks_for IS NOT NULL AND NOT EXISTS (SELECT FROM live_cooldowns it WHERE it.id = asks_for) LIMIT $2";
    let rows = db.rows(sql, &[&MACHINE_VERSION, &limit]).await?;
    Ok(column(&rows, |row| (TaskId(row.get(0)), CooldownId(row.get(1)))))
}

/// A cooldown whose tasks may have been enqueued before the last change to an agent.
pub struct Behind {
    pub id: CooldownId,
    pub needs_a_person: bool,
    /// Whether the agent that was refused has changed since.
    pub is_edited_since: bool,
}

pub async fn behind_agents(db: &impl Db) -> Result<Vec<Behind>> {
    let sql = "SELECT it.id, until IS NULL,
                      EXISTS (SELECT FROM resources WHERE kind = 'agent' AND name = agent AND updated_at > since)
               FROM live_cooldowns it JOIN tasks ON tasks.id = task_id
               WHERE EXISTS (SELECT FROM resources WHERE kind = 'agent' AND updated_at > least(tasks.created_at,
                   (SELECT created_at FROM tasks WHERE state = 'queued' ORDER BY number LIMIT 1)))";
    let behind =
        |row: &Row| Behind { id: CooldownId(row.get(0)), needs_a_person: row.get(1), is_edited_since: row.get(2) };
    Ok(column(&db.rows(sql, &[]).await?, behind))
}

/// The tasks that are queued for its account or ask about it, by the hash of their settings.
pub async fn held_by(db: &impl Db, id: CooldownId) -> Result<Vec<(String, Vec<TaskId>)>> {
    let sql = "SELECT settings, array_agg(tasks.id) FROM cooldowns it, tasks
               WHERE it.id = $1 AND state <> 'finished' AND (machine #>> '{failover,asks_for}' = it.id::text
                   OR EXISTS (SELECT FROM unnest(accounts) own WHERE strpos(lane, own) > 0))
               GROUP BY settings";
    let held = |row: &Row| (row.get(0), row.get::<_, Vec<_>>(1).into_iter().map(TaskId).collect());
    Ok(column(&db.rows(sql, &[&id.0]).await?, held))
}

/// Those that are items of the inbox themselves, oldest first, each with the task that was refused.
pub async fn unattended(
    db: &impl Db,
    reader: Reader<'_>,
    after: Option<Timestamp>,
    limit: usize,
) -> Result<Vec<(TaskId, Cooldown)>> {
    let sql = "SELECT task_id, to_jsonb(it) FROM unattended_cooldowns it JOIN tasks ON tasks.id = task_id
               WHERE ($1::text[] IS NULL OR tasks.project = ANY($1)) AND ($2::text IS NULL OR submitter = $2)
                 AND since > coalesce($3::timestamptz, '-infinity')
               ORDER BY since LIMIT $4";
    let read = |row: &Row| {
        let cooldown =
            row.try_get::<_, Json<_>>(1).map_err(|error| Error::internal("cannot read a cooldown", error))?;
        Ok((TaskId(row.get(0)), cooldown.0))
    };
    db.rows(sql, &[&reader.projects, &reader.only, &after, &(limit as i64)]).await?.iter().map(read).collect()
}
