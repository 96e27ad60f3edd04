//! Side effects that are owed. They are claimed by state and time, never by a cursor, so none is skipped.

use longshore_proto::v1::OutboxItem;
use longshore_rules::{ids::TaskId, task::Effect, text};
use tokio_postgres::Row;

use super::{Db, Script, column, params, time, unsigned};
use crate::error::Result;

macro_rules! select_items {
    ($rest:literal) => {
        concat!(
            "SELECT id, kind, (SELECT number FROM tasks WHERE id = task_id) AS task, tries, last_error, created_at, destination, key,
                    CASE WHEN claim IS NOT NULL AND due_at > now() THEN 'claimed' ELSE state END AS shown,
                    CASE WHEN state = 'pending' THEN nullif(due_at, 'infinity') END AS due,
                    CASE WHEN task_id IS NULL THEN payload->>'schedule' END AS schedule
             FROM outbox
             WHERE ($1::text[] IS NULL
                    OR coalesce((SELECT project FROM tasks WHERE id = task_id), payload->>'project') = ANY($1)) AND ",
            $rest
        )
    };
}

pub struct New {
    pub key: String,
    pub effect: Effect,
    pub task: TaskId,
}

pub fn insert<'a>(script: &mut Script<'a>, all: &'a [New]) {
    if all.is_empty() {
        return;
    }
    let sql = "INSERT INTO outbox (key, kind, task_id)
               SELECT * FROM unnest($1::text[], $2::text[], $3::uuid[]) ON CONFLICT DO NOTHING";
    let params = params![
        column(all, |new| &new.key),
        column(all, |new| text::variant_name(&new.effect)),
        column(all, |new| new.task.0),
    ];
    script.then(sql, params);
}

/// The oldest that are not delivered.
pub async fn undelivered(db: &impl Db, projects: Option<&[String]>) -> Result<Vec<OutboxItem>> {
    Ok(db
        .rows(select_items!("state <> 'delivered' ORDER BY id LIMIT 1000"), &[&projects])
        .await?
        .iter()
        .map(item)
        .collect())
}

/// It stays as it is until the transaction ends.
pub async fn lock(db: &impl Db, id: i64, projects: Option<&[String]>) -> Result<Option<OutboxItem>> {
    Ok(db.maybe(select_items!("id = $2 FOR UPDATE"), &[&projects, &id]).await?.as_ref().map(item))
}

fn item(row: &Row) -> OutboxItem {
    OutboxItem {
        id: row.get("id"),
        kind: row.get("kind"),
        task: row.get("task"),
        schedule: row.get("schedule"),
        state: row.get("shown"),
        tries: unsigned(row, "tries"),
        last_error: row.get("last_error"),
        created_at: time(row, "created_at"),
        destination: row.get("destination"),
        key: row.get("key"),
        due_at: time(row, "due"),
        claim: None,
        payload: None,
    }
}

/// Makes an item due now, with all its tries before it.
pub async fn revive(db: &impl Db, id: i64) -> Result<()> {
    let sql = "UPDATE outbox SET state = 'pending', tries = 0, due_at = now(), in_doubt = in_doubt OR claim IS NOT NULL, claim = NULL
               WHERE id = $1";
    db.run(sql, &[&id]).await.map(drop)
}

pub async fn delete(db: &impl Db, id: i64) -> Result<()> {
    db.run("DELETE FROM outbox WHERE id = $1", &[&id]).await.map(drop)
}

/// How many are pending, and how many dead.
pub async fn count(db: &impl Db, projects: Option<&[String]>) -> Result<(u64, u64)> {
    let sql = "SELECT count(*) FILTER (WHERE state = 'pending'), count(*) FILTER (WHERE state = 'dead')
               FROM outbox WHERE state <> 'delivered'
                 AND ($1::text[] IS NULL
                      OR coalesce((SELECT project FROM tasks WHERE id = task_id), payload->>'project') = ANY($1))";
    let row = db.one(sql, &[&projects]).await?;
    Ok((row.get::<_, i64>(0).unsigned_abs(), row.get::<_, i64>(1).unsigned_abs()))
}
