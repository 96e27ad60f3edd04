//! When each schedule fires next, who is firing it, and what came of the last time.

use std::time::Duration;

use jiff::Timestamp;
use longshore_proto::v1::{Firing, ScheduleStanding};
use longshore_rules::{
    ids::TaskNumber,
    resource::{Document, Kind},
    schedule::{self, Schedule, Timetable},
};
use serde_json::Value;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, column, resource::Write, time};
use crate::error::Result;

/// The right to fire a schedule once.
pub struct Claim {
    id: Uuid,
    pub name: String,
    pub document: Value,
    pub project: String,
    pub owner: String,
    /// Since the schedule was last changed. The name may be another person's by now.
    pub owner_was_revoked: bool,
    pub slot: Option<Timestamp>,
    pub now: Timestamp,
    timetable: String,
}

pub enum Fired {
    Started(TaskNumber),
    /// That run is unfinished.
    Skipped(TaskNumber),
    Refused(String),
}

/// Keeps rows in step with their resources. A next slot stays unless its timetable has changed.
pub(super) async fn follow(db: &impl Db, writes: &[Write<'_>]) -> Result<()> {
    let writes: Vec<_> = writes.iter().filter(|it| it.kind == Kind::Schedule).collect();
    if writes.is_empty() {
        return Ok(());
    }
    let (now, mut removed, mut kept) = (super::now(db).await?, Vec::new(), Vec::new());
    for Write { name, document, .. } in writes {
        let Some(schedule) = document.map(Schedule::from_json).transpose()? else {
            removed.push(name);
            continue;
        };
        let timetable = Timetable::of(&schedule)?;
        kept.push((name, timetable.to_string(), timetable.next(now, now).filter(|_| schedule.enabled)));
    }
    let sql = "WITH removed AS (DELETE FROM schedules WHERE name = ANY($1))
               INSERT INTO schedules AS it (name, timetable, next_at)
               SELECT * FROM unnest($2::text[], $3::text[], $4::timestamptz[])
               ON CONFLICT (name) DO UPDATE SET timetable = excluded.timetable,
                   next_at = CASE WHEN it.timetable = excluded.timetable AND excluded.next_at IS NOT NULL
                                  THEN coalesce(it.next_at, excluded.next_at) ELSE excluded.next_at END";
    let (names, timetables) = (column(&kept, |it| it.0), column(&kept, |it| &it.1));
    db.run(sql, &[&removed, &names, &timetables, &column(&kept, |it| it.2)]).await.map(drop)
}

/// The schedule of that name, due or not, or else the next few that are due. One that is claimed already is left out.
pub async fn claim(db: &impl Db, name: Option<&str>, hold: Duration) -> Result<Vec<Claim>> {
    let sql = "WITH claimed AS (
                   UPDATE schedules SET claim = gen_random_uuid(), claimed_until = now() + make_interval(secs => $2)
                   WHERE name = ANY(ARRAY(SELECT name FROM schedules
                                          WHERE claimed_until <= now() AND coalesce(name = $1::text, next_at <= now())
                                          ORDER BY next_at LIMIT 8 FOR UPDATE SKIP LOCKED))
                   RETURNING name, claim, next_at)
               SELECT claimed.claim, claimed.next_at, it.name, timetable, document, project, owner, now(),
                      EXISTS (SELECT FROM revocations WHERE name = owner AND at > it.updated_at) AS revoked
               FROM claimed JOIN standing_schedules it USING (name)";
    let claim = |row: &Row| Claim {
        id: row.get("claim"),
        name: row.get("name"),
        document: row.get("document"),
        project: row.get("project"),
        owner: row.get("owner"),
        owner_was_revoked: row.get("revoked"),
        slot: row.get("next_at"),
        now: row.get("now"),
        timetable: row.get("timetable"),
    };
    Ok(db.rows(sql, &[&name, &hold.as_secs_f64()]).await?.iter().map(claim).collect())
}

/// Records a firing and gives the claim up. `next` takes the slot's place, unless the schedule has changed meanwhile.
pub async fn settle(db: &impl Db, claim: &Claim, fired: &Fired, next: Option<Timestamp>) -> Result<()> {
    let (result, task, reason) = match fired {
        Fired::Started(task) => ("started", Some(task.0), None),
        Fired::Skipped(task) => ("skipped", Some(task.0), Some(format!("{task} has not finished"))),
        Fired::Refused(why) => ("refused", None, Some(why.clone())),
    };
    let sql = "UPDATE schedules SET claim = NULL, claimed_until = '-infinity',
                   last_at = now(), last_result = $3, last_task = $4, last_reason = $5,
                   next_at = CASE WHEN next_at = $6 AND timetable = $7 THEN $8 ELSE next_at END
               WHERE name = $1 AND claim = $2";
    let Claim { name, id, slot, timetable, .. } = claim;
    db.run(sql, &[name, id, &result, &task, &reason, slot, timetable, &next]).await.map(drop)
}

/// Whether a refusal for this reason is worth a notice: one that stands as it was is told of once a day.
pub async fn is_news(db: &impl Db, claim: &Claim, reason: &str) -> Result<bool> {
    let sql = "SELECT FROM standing_schedules WHERE name = $1 AND claim = $2
                 AND (last_result = 'refused' AND last_reason = $3 AND last_at > updated_at
                      AND last_at >= date_trunc('day', now(), 'UTC')) IS NOT TRUE";
    Ok(db.maybe(sql, &[&claim.name, &claim.id, &reason]).await?.is_some())
}

pub async fn release(db: &impl Db, claim: &Claim) -> Result<()> {
    let sql = "UPDATE schedules SET claim = NULL, claimed_until = '-infinity' WHERE name = $1 AND claim = $2";
    db.run(sql, &[&claim.name, &claim.id]).await.map(drop)
}

pub async fn unfinished_run(db: &impl Db, claim: &Claim) -> Result<Option<TaskNumber>> {
    // It is written so that only the index of unfinished tasks can serve the query.
    let sql = "SELECT min(number + 0) FROM tasks WHERE state <> 'finished' AND project = $1 AND $2 = ANY(tags)";
    Ok(db.one(sql, &[&claim.project, &schedule::tag(&claim.name)]).await?.get::<_, Option<i64>>(0).map(TaskNumber))
}

pub async fn standings(db: &impl Db, projects: Option<&[String]>) -> Result<Vec<ScheduleStanding>> {
    let sql = "SELECT * FROM standing_schedules WHERE $1::text[] IS NULL OR project = ANY($1) ORDER BY name";
    let standing = |row: &Row| ScheduleStanding {
        name: row.get("name"),
        project: row.get("project"),
        timetable: row.get("timetable"),
        runs_as: row.get("owner"),
        next_at: time(row, "next_at"),
        last: row.get::<_, Option<String>>("last_result").map(|result| Firing {
            at: time(row, "last_at"),
            result,
            task: row.get("last_task"),
            reason: row.get("last_reason"),
        }),
    };
    Ok(db.rows(sql, &[&projects]).await?.iter().map(standing).collect())
}
