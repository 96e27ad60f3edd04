//! The inbox: tasks that need a person, dead letters and refused schedules. Each query reads a partial index.

use jiff::Timestamp;
use longshore_rules::{
    ids::{TaskId, TaskNumber},
    task::Need,
};

use super::{
    Db, column,
    task::{self, MACHINE_VERSION, Record},
};
use crate::error::Result;

/// Whose inbox it is.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub projects: Option<&'a [String]>,
    /// Only this person's tasks, and what is put to people.
    pub only: Option<&'a str>,
}

pub struct DeadLetter {
    pub id: i64,
    /// Its task's number and title, or else only its schedule's name.
    pub task: Option<TaskNumber>,
    pub title: String,
    pub project: String,
    pub repo: String,
    pub owner: String,
    pub kind: String,
    pub error: String,
    pub since: Timestamp,
}

pub struct RefusedSchedule {
    pub name: String,
    pub project: String,
    pub repo: String,
    pub owner: String,
    pub reason: String,
    pub at: Timestamp,
}

/// A part of the inbox is merged from the heads of its projects' and owners' items, so others' are never passed over.
macro_rules! select_page {
    ($after:literal, $order:literal) => {
        concat!(
            "(SELECT id FROM tasks WHERE $2::text[] IS NULL AND $3::text IS NULL AND inbox_need = $1 AND ",
            $after,
            $order,
            ")
             UNION ALL (SELECT id FROM task_totals totals, LATERAL (
                 SELECT id, inbox_since, number FROM tasks
                 WHERE inbox_need IS NOT NULL AND inbox_need || '' = $1 AND project = totals.project
                   AND inbox_owner(inbox_free_at, submitter) = owner AND ",
            $after,
            $order,
            ") head
             WHERE ($2 IS NOT NULL OR $3 IS NOT NULL) AND need = $1
               AND ($2 IS NULL OR project = ANY($2)) AND ($3 IS NULL OR owner IN ('', $3))",
            $order,
            ")"
        )
    };
}

/// The tasks with this need that come after the one with that time and number. Outcomes come newest first, since
/// they pile up where nobody dismisses them.
pub async fn page(
    db: &impl Db,
    reader: Reader<'_>,
    need: Need,
    after: Option<(Timestamp, i64)>,
    limit: usize,
) -> Result<Vec<Record>> {
    let sql = match need {
        Need::Outcome => select_page!(
            "(inbox_since, number) < (coalesce($4::timestamptz, 'infinity'), $5)",
            " ORDER BY inbox_since DESC, number DESC LIMIT $6"
        ),
        _ => select_page!(
            "(inbox_since, number) > (coalesce($4::timestamptz, '-infinity'), $5)",
            " ORDER BY inbox_since, number LIMIT $6"
        ),
    };
    let (since, number) = (after.map(|(since, _)| since), after.map_or(0, |(_, number)| number));
    let params: super::Params<'_> =
        &[&need.to_string(), &reader.projects, &reader.only, &since, &number, &(limit as i64)];
    task::several(db, &ids(&db.rows(sql, params).await?)).await
}

/// Oldest first, from after the one with that id. The order is written so that the key, which has every delivered item
/// too, cannot serve it.
pub async fn dead_letters(db: &impl Db, reader: Reader<'_>, after: i64, limit: usize) -> Result<Vec<DeadLetter>> {
    let sql = "SELECT * FROM dead_letters
               WHERE id + 0 > $3 AND ($1::text[] IS NULL OR project = ANY($1)) AND ($2::text IS NULL OR owner = $2)
               ORDER BY id + 0 LIMIT $4";
    let rows = db.rows(sql, &[&reader.projects, &reader.only, &after, &(limit as i64)]).await?;
    Ok(column(&rows, |row| DeadLetter {
        id: row.get("id"),
        task: row.get::<_, Option<i64>>("number").map(TaskNumber),
        title: row.get("title"),
        project: row.get("project"),
        repo: row.get("repo"),
        owner: row.get("owner"),
        kind: row.get("kind"),
        error: row.get("error"),
        since: row.get("since"),
    }))
}

/// By name, from after that one.
pub async fn schedules(db: &impl Db, reader: Reader<'_>, after: &str, limit: usize) -> Result<Vec<RefusedSchedule>> {
    let sql =
        "SELECT name, project, document->>'repo', owner, coalesce(last_reason, ''), last_at FROM refused_schedules
               WHERE name > $3 AND ($1::text[] IS NULL OR project = ANY($1)) AND ($2::text IS NULL OR owner = $2)
               ORDER BY name LIMIT $4";
    let rows = db.rows(sql, &[&reader.projects, &reader.only, &after, &(limit as i64)]).await?;
    Ok(column(&rows, |row| RefusedSchedule {
        name: row.get(0),
        project: row.get(1),
        repo: row.get(2),
        owner: row.get(3),
        reason: row.get(4),
        at: row.get(5),
    }))
}

/// How many items these projects have, and how many of those need `person`.
pub async fn count(db: &impl Db, projects: Option<&[String]>, person: &str, is_admin: bool) -> Result<(u64, u64)> {
    let sql = "SELECT coalesce(sum(tasks), 0)::bigint, coalesce(sum(tasks) FILTER (WHERE owner = $2 OR anyones), 0)::bigint FROM (
                   SELECT project, owner, owner = '' AS anyones, tasks FROM task_totals WHERE need <> ''
                   UNION ALL
                   SELECT project, owner, $3, 1 FROM dead_letters
                   UNION ALL
                   SELECT project, owner, $3, 1 FROM refused_schedules
                   UNION ALL
                   SELECT tasks.project, submitter, $3, 1 FROM unattended_cooldowns JOIN tasks ON tasks.id = task_id) items
               WHERE $1::text[] IS NULL OR project = ANY($1)";
    let row = db.one(sql, &[&projects, &person, &is_admin]).await?;
    Ok((row.get::<_, i64>(0).unsigned_abs(), row.get::<_, i64>(1).unsigned_abs()))
}

/// Those that may be claimed, beginning with the one that has been free for longest.
pub async fn free(db: &impl Db, projects: Option<&[String]>, needs: &[Need], limit: i64) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM unnest($1::text[]) AS wanted (need), LATERAL (
                   SELECT id, number, inbox_free_at FROM tasks
                   WHERE inbox_need = need AND inbox_free_at <= now()
                     AND ($2::text[] IS NULL OR project = ANY($2)) AND machine_version <= $3
                   ORDER BY inbox_free_at, number LIMIT $4) head
               ORDER BY inbox_free_at, number LIMIT $4";
    Ok(ids(&db.rows(sql, &[&column(needs, Need::to_string), &projects, &MACHINE_VERSION, &limit]).await?))
}

/// Tasks whose claim has run out.
pub async fn expired(db: &impl Db, limit: i64) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM tasks WHERE inbox_claimed AND inbox_free_at <= now() AND machine_version <= $1
               ORDER BY inbox_free_at LIMIT $2";
    Ok(ids(&db.rows(sql, &[&MACHINE_VERSION, &limit]).await?))
}

fn ids(rows: &[tokio_postgres::Row]) -> Vec<TaskId> {
    column(rows, |row| TaskId(row.get(0)))
}
