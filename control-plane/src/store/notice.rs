//! The outbox's notices. Those of one task to one destination go one at a time, in their order.

use std::time::Duration;

use jiff::Timestamp;
use longshore_rules::{
    ids::TaskId,
    notify::{self, AnyNotice, Destinations, Medium, Notice, ScheduleNotice},
    text,
};
use serde_json::Value;
use tokio_postgres::{Row, types::Json};
use uuid::Uuid;

use super::{Db, Script, column, params, unsigned};
use crate::error::{Error, Result};

pub struct New<'a> {
    pub task: TaskId,
    pub notice: &'a Notice,
    pub destination: &'a str,
    pub medium: Medium,
    pub lane: String,
}

/// Which notices may be claimed.
#[derive(Default)]
pub struct Wanted<'a> {
    pub media: &'a [Medium],
    pub but_lanes: &'a [String],
    pub projects: Option<&'a [String]>,
    pub destination: Option<&'a str>,
    pub id: Option<i64>,
}

pub struct Claimed {
    pub id: i64,
    pub claim: Uuid,
    pub key: String,
    /// `None` for a schedule's notice.
    pub task: Option<TaskId>,
    pub destination: String,
    pub lane: String,
    payload: Value,
    /// Counting this one.
    pub tries: u32,
    /// An earlier try may have arrived.
    pub in_doubt: bool,
    pub created_at: Timestamp,
}

pub enum Settlement {
    Delivered,
    /// Without a wait it is a dead letter. `in_doubt` is for a try that may have arrived.
    Failed {
        error: String,
        wait: Option<Duration>,
        in_doubt: bool,
    },
    /// Nothing was sent, so it was no try.
    Postponed(Duration),
    /// Its destination is no more.
    Withdrawn,
}

impl Claimed {
    pub fn notice(&self) -> Result<AnyNotice> {
        serde_json::from_value(self.payload.clone()).map_err(|error| Error::internal("cannot read the notice", error))
    }
}

/// Those of these projects that have any. What only a newer version can read is passed over.
pub async fn destinations(db: &impl Db, projects: &[&str]) -> Result<Vec<(String, Destinations)>> {
    if projects.is_empty() {
        return Ok(vec![]);
    }
    let sql = "SELECT name, document->'notify' FROM resources
               WHERE kind = 'project' AND name = ANY($1) AND document->'notify' IS NOT NULL";
    let read = |row: &Row| Some((row.get(0), row.try_get::<_, Json<Destinations>>(1).ok()?.0));
    Ok(db.rows(sql, &[&projects]).await?.iter().filter_map(read).collect())
}

pub fn insert<'a>(script: &mut Script<'a>, all: &'a [New<'a>]) {
    if all.is_empty() {
        return;
    }
    let sql = "INSERT INTO outbox (key, task_id, payload, destination, kind, lane)
               SELECT 'msg_' || replace(gen_random_uuid()::text, '-', ''), *
               FROM unnest($1::uuid[], $2::json[], $3::text[], $4::text[], $5::text[])";
    let params = params![
        column(all, |new| new.task.0),
        column(all, |new| Json(new.notice)),
        column(all, |new| new.destination),
        column(all, |new| text::variant_name(&new.medium)),
        column(all, |new| &new.lane),
    ];
    script.then(sql, params);
}

/// One for each of its project's destinations that has chosen it.
pub async fn insert_of_schedule(db: &impl Db, notice: &ScheduleNotice) -> Result<()> {
    let sql = "INSERT INTO outbox (key, payload, destination, kind, lane)
               VALUES ('msg_' || replace(gen_random_uuid()::text, '-', ''), $1, $2, $3, $4)";
    let all = destinations(db, &[notice.project.as_str()]).await?.pop().unwrap_or_default().1;
    for (name, destination) in &all {
        if destination.wants(notice.event) {
            let kind = text::variant_name(&destination.medium());
            db.run(sql, &[&Json(notice), name, &kind, &destination.lane(name)]).await?;
        }
    }
    Ok(())
}

/// One whose claim is not settled within `hold` is due again.
pub async fn claim(db: &impl Db, wanted: &Wanted<'_>, limit: usize, hold: Duration) -> Result<Vec<Claimed>> {
    let sql = "UPDATE outbox SET claim = gen_random_uuid(), tries = tries + 1, due_at = now() + make_interval(secs => $1),
                                 in_doubt = in_doubt OR claim IS NOT NULL
               WHERE id = ANY(ARRAY(
                   SELECT id FROM outbox it
                   WHERE state = 'pending' AND due_at <= now() AND kind = ANY($2) AND lane <> ALL($3) AND tries < $4
                     AND ($5::text[] IS NULL
                          OR coalesce((SELECT project FROM tasks WHERE tasks.id = task_id), payload->>'project') = ANY($5))
                     AND ($6::text IS NULL OR destination = $6) AND ($7::bigint IS NULL OR id = $7)
                     AND NOT EXISTS (SELECT FROM pauses WHERE what = 'outbox')
                     AND lane <> ALL(ARRAY(SELECT connection FROM request_budgets WHERE paused_until > now()))
                     AND NOT EXISTS (SELECT FROM outbox other
                                     WHERE other.task_id = it.task_id AND other.destination = it.destination
                                       AND other.kind = it.kind AND other.state || '' = 'pending'
                                       AND (other.id < it.id OR other.claim IS NOT NULL AND other.due_at > now()) OFFSET 0)
                   ORDER BY due_at LIMIT $8 FOR UPDATE SKIP LOCKED))
               RETURNING id, claim, key, task_id, destination, lane, payload, tries, in_doubt, created_at";
    let params: super::Params<'_> = &[
        &hold.as_secs_f64(),
        &column(wanted.media, text::variant_name),
        &wanted.but_lanes,
        &notify::TRIES.cast_signed(),
        &wanted.projects,
        &wanted.destination,
        &wanted.id,
        &(limit as i64),
    ];
    let claimed = |row: &Row| Claimed {
        id: row.get("id"),
        claim: row.get("claim"),
        key: row.get("key"),
        task: row.get::<_, Option<Uuid>>("task_id").map(TaskId),
        destination: row.get("destination"),
        lane: row.get("lane"),
        payload: row.get("payload"),
        tries: unsigned(row, "tries"),
        in_doubt: row.get("in_doubt"),
        created_at: row.get("created_at"),
    };
    Ok(db.rows(sql, params).await?.iter().map(claimed).collect())
}

/// False if the claim has passed to another.
pub async fn settle(db: &impl Db, id: i64, claim: Uuid, settlement: Settlement) -> Result<bool> {
    let (state, error, wait, in_doubt, untried) = match settlement {
        Settlement::Delivered => ("delivered", None, None, false, 0),
        Settlement::Failed { error, wait, in_doubt } => {
            (if wait.is_some() { "pending" } else { "dead" }, Some(text::line(&error, 500)), wait, in_doubt, 0)
        }
        Settlement::Postponed(wait) => ("pending", None, Some(wait), false, 1),
        Settlement::Withdrawn => {
            return Ok(db.run("DELETE FROM outbox WHERE id = $1 AND claim = $2", &[&id, &claim]).await? > 0);
        }
    };
    let sql = "UPDATE outbox SET state = $3, last_error = coalesce($4, last_error), due_at = now() + make_interval(secs => $5),
                                 in_doubt = in_doubt OR $6, tries = tries - $7, claim = NULL
               WHERE id = $1 AND claim = $2";
    let (wait, untried): (f64, i32) = (wait.unwrap_or_default().as_secs_f64(), untried);
    Ok(db.run(sql, &[&id, &claim, &state, &error, &wait, &in_doubt, &untried]).await? > 0)
}

/// Makes a dead letter of each notice whose last claim has run out.
pub async fn give_up_abandoned(db: &impl Db) -> Result<()> {
    let sql = "UPDATE outbox SET state = 'dead', last_error = 'its last claim ran out', claim = NULL, in_doubt = true
               WHERE state = 'pending' AND due_at <= now() AND claim IS NOT NULL AND tries >= $1";
    db.run(sql, &[&notify::TRIES.cast_signed()]).await.map(drop)
}

/// What a backup still owes may have been posted since.
pub async fn doubt_all(db: &impl Db) -> Result<()> {
    db.run("UPDATE outbox SET in_doubt = true WHERE state <> 'delivered' AND kind = 'slack'", &[]).await.map(drop)
}

pub async fn thread(db: &impl Db, task: TaskId, lane: &str) -> Result<Option<String>> {
    let sql = "SELECT ts FROM slack_threads WHERE task_id = $1 AND lane = $2";
    Ok(db.maybe(sql, &[&task.0, &lane]).await?.map(|row| row.get(0)))
}

pub async fn begin_thread(db: &impl Db, task: TaskId, lane: &str, ts: &str) -> Result<()> {
    let sql = "INSERT INTO slack_threads (task_id, lane, ts) VALUES ($1, $2, $3)
               ON CONFLICT (task_id, lane) DO UPDATE SET ts = $3";
    db.run(sql, &[&task.0, &lane, &ts]).await.map(drop)
}
