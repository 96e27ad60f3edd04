//! What submitters wrote.

use std::collections::HashMap;

use longshore_rules::ids::TaskId;

use super::{Db, column};
use crate::error::Result;

pub async fn insert(db: &impl Db, briefs: &[(TaskId, &str)]) -> Result<()> {
    if !briefs.is_empty() {
        let sql = "INSERT INTO briefs (task_id, text) SELECT * FROM unnest($1::uuid[], $2::text[])";
        db.run(sql, &[&column(briefs, |(task, _)| task.0), &column(briefs, |(_, text)| text)]).await?;
    }
    Ok(())
}

pub async fn replace(db: &impl Db, task: TaskId, text: &str) -> Result<()> {
    db.run("UPDATE briefs SET text = $2 WHERE task_id = $1", &[&task.0, &text]).await.map(drop)
}

pub async fn load(db: &impl Db, tasks: &[TaskId]) -> Result<HashMap<TaskId, String>> {
    if tasks.is_empty() {
        return Ok(HashMap::new());
    }
    let rows =
        db.rows("SELECT task_id, text FROM briefs WHERE task_id = ANY($1)", &[&column(tasks, |id| id.0)]).await?;
    Ok(rows.iter().map(|row| (TaskId(row.get(0)), row.get(1))).collect())
}
