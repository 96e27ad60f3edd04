//! The ready tasks, by lane.

use longshore_rules::{
    dispatch::{Candidate, Lane, Queue},
    ids::{TaskId, TaskNumber},
};
use tokio_postgres::{Row, types::Json};

use super::{Db, task::MACHINE_VERSION};
use crate::error::{Error, Result};

pub fn lane_key(lane: &Lane) -> String {
    serde_json::json!(lane).to_string()
}

/// The first `depth` tasks of every lane. It hops from lane to lane in the index, so the cost follows the
/// number of lanes and not of tasks.
pub async fn heads(db: &impl Db, depth: usize) -> Result<Vec<Queue>> {
    let sql = "WITH RECURSIVE lanes (lane) AS (
                   (SELECT lane FROM tasks WHERE lane IS NOT NULL ORDER BY lane LIMIT 1)
                   UNION ALL
                   SELECT (SELECT lane FROM tasks WHERE lane > lanes.lane ORDER BY lane LIMIT 1)
                   FROM lanes WHERE lane IS NOT NULL)
               SELECT lane, head.* FROM lanes, LATERAL (
                   SELECT id, number, priority, machine->'last_worker' FROM tasks
                   WHERE lane = lanes.lane AND machine_version <= $1
                   ORDER BY priority DESC, number LIMIT $2) head";
    let rows = db.rows(sql, &[&MACHINE_VERSION, &(depth as i64)]).await?;
    let lanes = rows.chunk_by(|one, next| one.get::<_, &str>(0) == next.get::<_, &str>(0));
    let candidate = |row: &Row| Candidate {
        task: TaskId(row.get(1)),
        number: TaskNumber(row.get(2)),
        priority: row.get(3),
        last_worker: row.try_get::<_, Json<_>>(4).ok().and_then(|json| json.0),
    };
    let queue = |rows: &[Row]| {
        let lane =
            serde_json::from_str(rows[0].get(0)).map_err(|error| Error::internal("cannot read a lane", error))?;
        Ok(Queue { lane, candidates: rows.iter().map(candidate).collect() })
    };
    lanes.map(queue).collect()
}
