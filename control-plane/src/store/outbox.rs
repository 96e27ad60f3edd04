//! Side effects that are owed. They are claimed by state and time, never by a cursor, so none is skipped.

use std::time::Duration;

use longshore_proto::v1::OutboxItem;
use longshore_rules::{ids::TaskId, task::Effect, text};
use serde_json::Value;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, column, time, unsigned};
use crate::error::Result;

pub struct New {
    pub key: String,
    pub effect: Effect,
    pub task: TaskId,
    pub payload: Value,
}

pub struct Claimed {
    id: i64,
    claim: Uuid,
    pub key: String,
    pub task: TaskId,
    pub payload: Value,
    /// Counting this one.
    pub tries: u32,
}

pub enum Settlement {
    Delivered,
    Retry { error: String, after: Duration },
    Dead { error: String },
}

pub async fn insert(db: &impl Db, all: &[New]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO outbox (key, kind, task_id, payload)
               SELECT * FROM unnest($1::text[], $2::text[], $3::uuid[], $4::jsonb[]) ON CONFLICT DO NOTHING";
    let params: super::Params<'_> = &[
        &column(all, |new| &new.key),
        &column(all, |new| text::variant_name(&new.effect)),
        &column(all, |new| new.task.0),
        &column(all, |new| &new.payload),
    ];
    db.run(sql, params).await.map(drop)
}

/// An item whose claim is not settled within `hold` is due again.
pub async fn claim(db: &impl Db, effect: Effect, limit: usize, hold: Duration) -> Result<Vec<Claimed>> {
    let sql =
        "UPDATE outbox SET claim = gen_random_uuid(), tries = tries + 1, due_at = now() + make_interval(secs => $3)
               WHERE id = ANY(ARRAY(SELECT id FROM outbox WHERE state = 'pending' AND due_at <= now() AND kind = $1
                                      AND NOT EXISTS (SELECT FROM pauses WHERE what = 'outbox')
                                    ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED))
               RETURNING id, claim, key, task_id, payload, tries";
    let rows = db.rows(sql, &[&text::variant_name(&effect), &(limit as i64), &hold.as_secs_f64()]).await?;
    let claimed = |row: &Row| Claimed {
        id: row.get("id"),
        claim: row.get("claim"),
        key: row.get("key"),
        task: TaskId(row.get("task_id")),
        payload: row.get("payload"),
        tries: unsigned(row, "tries"),
    };
    Ok(rows.iter().map(claimed).collect())
}

/// Does nothing if the claim has passed to another.
pub async fn settle(db: &impl Db, item: &Claimed, settlement: Settlement) -> Result<()> {
    let (state, error, after) = match settlement {
        Settlement::Delivered => ("delivered", None, Duration::ZERO),
        Settlement::Retry { error, after } => ("pending", Some(error), after),
        Settlement::Dead { error } => ("dead", Some(error), Duration::ZERO),
    };
    let sql = "UPDATE outbox SET state = $3, last_error = $4, due_at = now() + make_interval(secs => $5), claim = NULL
               WHERE id = $1 AND claim = $2";
    db.run(sql, &[&item.id, &item.claim, &state, &error, &after.as_secs_f64()]).await.map(drop)
}

/// The oldest that are not delivered, or only the one with this id.
pub async fn undelivered(db: &impl Db, id: Option<i64>, projects: Option<&[String]>) -> Result<Vec<OutboxItem>> {
    let sql =
        "SELECT id, kind, (SELECT number FROM tasks WHERE id = task_id) AS task, state, tries, last_error, created_at
               FROM outbox WHERE state <> 'delivered' AND ($1::bigint IS NULL OR id = $1)
                 AND ($2::text[] IS NULL OR (SELECT project FROM tasks WHERE id = task_id) = ANY($2)) ORDER BY id LIMIT 1000";
    let item = |row: &Row| OutboxItem {
        id: row.get("id"),
        kind: row.get("kind"),
        task: row.get("task"),
        state: row.get("state"),
        tries: unsigned(row, "tries"),
        last_error: row.get("last_error"),
        created_at: time(row, "created_at"),
    };
    Ok(db.rows(sql, &[&id, &projects]).await?.iter().map(item).collect())
}

/// Makes an undelivered item due now, with all its tries before it.
pub async fn revive(db: &impl Db, id: i64) -> Result<()> {
    let sql = "UPDATE outbox SET state = 'pending', tries = 0, due_at = now(), claim = NULL WHERE id = $1 AND state <> 'delivered'";
    db.run(sql, &[&id]).await.map(drop)
}

/// False if it is no dead letter.
pub async fn delete_dead(db: &impl Db, id: i64) -> Result<bool> {
    Ok(db.run("DELETE FROM outbox WHERE id = $1 AND state = 'dead'", &[&id]).await? > 0)
}

/// How many are pending, and how many dead.
pub async fn count(db: &impl Db, projects: Option<&[String]>) -> Result<(u64, u64)> {
    let sql = "SELECT count(*) FILTER (WHERE state = 'pending'), count(*) FILTER (WHERE state = 'dead')
               FROM outbox WHERE state <> 'delivered'
                 AND ($1::text[] IS NULL OR (SELECT project FROM tasks WHERE id = task_id) = ANY($1))";
    let row = db.one(sql, &[&projects]).await?;
    Ok((row.get::<_, i64>(0).unsigned_abs(), row.get::<_, i64>(1).unsigned_abs()))
}
