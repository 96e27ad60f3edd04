//! Attempts. Starting one makes its lease, and ending it takes the lease away.

use longshore_proto::v1 as wire;
use longshore_rules::{
    ids::{AttemptId, TaskId},
    spend::Usage,
    task::{AttemptEnd, AttemptStart, Lease},
};
use tokio_postgres::{Row, types::Json};

use super::{Db, column, time, unsigned};
use crate::error::Result;

pub struct Started {
    pub task: TaskId,
    pub submitter: String,
    pub project: String,
    pub repo: String,
    pub agent: Option<String>,
    pub start: AttemptStart,
}

pub struct Listed {
    pub task: TaskId,
    pub id: AttemptId,
    pub attempt: wire::Attempt,
    pub usage: Usage,
}

pub async fn start(db: &impl Db, all: &[Started]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    // Turns are a microsecond apart, to keep the order in which the leases were given.
    let sql = "WITH new AS (
                   SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::int[], $4::text[], $5::int[], $6::text[], $7::text[],
                                        $8::text[], $9::text[], $10::text[]) WITH ORDINALITY
                   AS new (id, task_id, index, stage, number, worker, agent, submitter, project, repo, turn)),
               leased AS (
                   INSERT INTO leases (attempt_id, task_id, worker, submitter, project, repo, agent, renewed_ms)
                   SELECT id, task_id, worker, submitter, project, repo, agent, (SELECT ms FROM lease_clock) FROM new),
               turned AS (
                   INSERT INTO turns (submitter, stripe, at)
                   SELECT submitter, pg_backend_pid() % 61, statement_timestamp() + max(turn) * interval '1 microsecond'
                   FROM new GROUP BY submitter ORDER BY submitter
                   ON CONFLICT (submitter, stripe) DO UPDATE SET at = excluded.at)
               INSERT INTO attempts (id, task_id, index, stage, number, worker, agent)
               SELECT id, task_id, index, stage, number, worker, agent FROM new";
    let params: super::Params<'_> = &[
        &column(all, |it| it.start.lease.attempt.0),
        &column(all, |it| it.task.0),
        &column(all, |it| it.start.index.cast_signed()),
        &column(all, |it| &it.start.stage.0),
        &column(all, |it| it.start.number.cast_signed()),
        &column(all, |it| &it.start.lease.worker),
        &column(all, |it| &it.agent),
        &column(all, |it| &it.submitter),
        &column(all, |it| &it.project),
        &column(all, |it| &it.repo),
    ];
    db.run(sql, params).await.map(drop)
}

pub async fn end(db: &impl Db, all: &[AttemptEnd]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let sql = "WITH released AS (DELETE FROM leases WHERE attempt_id = ANY($1))
               UPDATE attempts SET ended_at = now(), result = ended.result, detail = ended.detail
               FROM unnest($1::uuid[], $2::text[], $3::text[]) AS ended (id, result, detail)
               WHERE attempts.id = ended.id";
    let params: super::Params<'_> =
        &[&column(all, |end| end.lease.attempt.0), &column(all, |end| &end.result), &column(all, |end| &end.detail)];
    db.run(sql, params).await.map(drop)
}

/// The task and the index of an attempt that is or was this worker's.
pub async fn of(db: &impl Db, lease: &Lease) -> Result<Option<(TaskId, u32)>> {
    let sql = "SELECT task_id, index FROM attempts WHERE id = $1 AND worker = $2";
    let row = db.maybe(sql, &[&lease.attempt.0, &lease.worker]).await?;
    Ok(row.map(|row| (TaskId(row.get(0)), unsigned(&row, "index"))))
}

/// Of each task in order, from the one with the index `from`.
pub async fn list(db: &impl Db, tasks: &[TaskId], from: u32) -> Result<Vec<Listed>> {
    let sql = "SELECT id, task_id, index, stage, number, worker, agent, started_at, ended_at, result, detail, usage
               FROM attempts LEFT JOIN meters ON attempt_id = id WHERE task_id = ANY($1) AND index >= $2::bigint ORDER BY index";
    Ok(db.rows(sql, &[&column(tasks, |id| id.0), &i64::from(from)]).await?.iter().map(listed).collect())
}

pub fn wire_usage(usage: Usage) -> wire::Usage {
    let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, cost_estimated } = usage;
    wire::Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, cost_estimated }
}

fn listed(row: &Row) -> Listed {
    let id = AttemptId(row.get("id"));
    let usage = row.get::<_, Option<Json<Usage>>>("usage").map(|usage| usage.0).unwrap_or_default();
    let attempt = wire::Attempt {
        id: id.0.to_string(),
        stage: row.get("stage"),
        number: unsigned(row, "number"),
        index: unsigned(row, "index"),
        worker: row.get("worker"),
        agent: row.get("agent"),
        result: row.get("result"),
        detail: row.get("detail"),
        usage: Some(wire_usage(usage)),
        started_at: time(row, "started_at"),
        ended_at: time(row, "ended_at"),
    };
    Listed { task: TaskId(row.get("task_id")), id, attempt, usage }
}
