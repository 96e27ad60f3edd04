//! The checks' results on a base, and which task is to run them while there are none.

use longshore_rules::{ids::TaskId, judge::Baseline};

use super::{Db, blob::Packed, task::MACHINE_VERSION};
use crate::error::{Error, Result};

/// Tasks that share a key.
pub struct Wanted {
    pub key: String,
    /// Those that are not running it, the most urgent first.
    pub waiting: Vec<TaskId>,
    pub is_known: bool,
}

pub async fn wanted(db: &impl Db) -> Result<Vec<Wanted>> {
    let sql = "SELECT baseline, array_agg(id ORDER BY priority DESC, number),
                      EXISTS (SELECT FROM baselines WHERE key = baseline AND results IS NOT NULL)
               FROM tasks WHERE baseline IS NOT NULL AND state = 'waiting' AND wake_at IS NULL AND machine_version <= $1
               GROUP BY baseline";
    let read = |row: &tokio_postgres::Row| Wanted {
        key: row.get(0),
        waiting: row.get::<_, Vec<_>>(1).into_iter().map(TaskId).collect(),
        is_known: row.get(2),
    };
    Ok(db.rows(sql, &[&MACHINE_VERSION]).await?.iter().map(read).collect())
}

/// The task that runs it, which becomes `candidate` unless another still does. `None` once it is known.
pub async fn runner(db: &impl Db, key: &str, candidate: TaskId) -> Result<Option<TaskId>> {
    let sql = "INSERT INTO baselines (key, runner) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET runner = $2
               WHERE baselines.results IS NULL AND NOT EXISTS (SELECT FROM tasks WHERE id = baselines.runner AND baseline = $1)";
    db.run(sql, &[&key, &candidate.0]).await?;
    let row = db.maybe("SELECT runner FROM baselines WHERE key = $1 AND results IS NULL", &[&key]).await?;
    Ok(row.map(|row| TaskId(row.get(0))))
}

pub async fn save(db: &impl Db, key: &str, baseline: &Baseline) -> Result<()> {
    let json = serde_json::to_vec(baseline).map_err(|error| Error::internal("cannot encode a baseline", error))?;
    let sql = "UPDATE baselines SET results = $2, updated_at = now() WHERE key = $1 AND results IS NULL";
    db.run(sql, &[&key, &Packed::new(&json)?.0]).await.map(drop)
}

pub async fn get(db: &impl Db, key: &str) -> Result<Option<Baseline>> {
    let row = db.maybe("SELECT results FROM baselines WHERE key = $1 AND results IS NOT NULL", &[&key]).await?;
    let Some(json) = row.map(|row| Packed(row.get(0)).unpack()).transpose()? else { return Ok(None) };
    serde_json::from_slice(&json).map_err(|error| Error::internal("cannot read a baseline", error))
}

/// A base can be red for a passing cause, such as a service that was down, so no baseline stands for over a day.
pub async fn prune(db: &impl Db) -> Result<()> {
    let sql = "DELETE FROM baselines WHERE updated_at < now() - interval '1 day'
                 AND NOT EXISTS (SELECT FROM tasks WHERE baseline = key)";
    db.run(sql, &[]).await.map(drop)
}
