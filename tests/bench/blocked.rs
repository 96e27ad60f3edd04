//! What tasks that cannot run cost those that can. Two deployments take turns, and one has such tasks.

use std::time::{Duration, Instant};

use longshore_harness::{Fleet, SimulatedWorker};
use longshore_proto::v1::EnqueueRequest;

use crate::{
    figures::{Figures, percentile_ms},
    queue::{self, Caller, SLOTS, in_repo},
};

const BLOCKED: usize = 100_000;
const PEOPLE: usize = 10;
const ROUNDS: usize = 7;
const TASKS_A_ROUND: usize = 5000;

struct Side {
    fleet: Fleet,
    callers: Vec<Caller>,
    worker: SimulatedWorker,
    rounds: Vec<Duration>,
}

pub async fn measure(figures: &mut Figures) {
    let (clear, blocked) = (queue::fleet().await, queue::fleet().await);
    let _holder = block(&blocked).await;
    let mut sides = [Side::new(clear).await, Side::new(blocked).await];
    for _ in 0..ROUNDS {
        for side in &mut sides {
            side.round().await;
        }
    }
    let mut times = vec![];
    for (side, name) in sides.iter_mut().zip(["nothing".into(), BLOCKED.to_string()]) {
        let time = percentile_ms(&mut side.rounds, 50);
        figures.show(
            &format!("tasks from lease to result, with {name} blocked"),
            TASKS_A_ROUND as f64 * 1e3 / time,
            "a second",
        );
        let mut samples = queue::latencies(&side.callers[0], &mut side.worker).await;
        figures.show("  enqueue to lease received, idle, median", percentile_ms(&mut samples, 50), "ms");
        times.push(time);
    }
    figures.at_most("dispatch is slower by", (times[1] / times[0] - 1.0) * 100.0, "%", 20.0);

    let sql = "SELECT count(*) FROM tasks WHERE state = 'queued'";
    let queued: i64 = sides[1].fleet.postgres.client().await.query_one(sql, &[]).await.unwrap().get(0);
    assert_eq!(queued as usize, BLOCKED);
}

/// Each person has tasks that wait for each of four causes, all older and more urgent than those that can run.
/// Returns the worker whose two leases fill the limits.
async fn block(fleet: &Fleet) -> SimulatedWorker {
    for (repo, flags) in [("paused", &[][..]), ("full", &["--max-running", "1"]), ("open", &[])] {
        fleet.cli.ok(&[&["repo", "add", repo, "--url", fleet.remote.url(), "--agent", "script"], flags].concat()).await;
    }
    fleet.cli.ok(&["agent", "add", "scarce", "--kind", "command", "--command", "true", "--max-concurrent", "1"]).await;
    fleet.cli.ok(&["queue", "pause", "--repo", "paused"]).await;
    let kinds = [
        in_repo("full"),
        EnqueueRequest { agent: Some("scarce".into()), ..in_repo("open") },
        EnqueueRequest { worker_labels: [("gpu".into(), "yes".into())].into(), ..in_repo("open") },
        in_repo("paused"),
    ]
    .map(|kind| EnqueueRequest { priority: 1, ..kind });

    let mut holder = SimulatedWorker::connect(&fleet.credentials("worker", "holder").await, 2, &[]).await;
    let first = queue::callers(fleet, "first").await;
    for kind in &kinds[..2] {
        queue::enqueue(&first[0], kind).await;
        holder.lease().await;
    }
    for person in 0..PEOPLE {
        let callers = queue::callers(fleet, &format!("person-{person}")).await;
        for kind in &kinds {
            queue::load(&callers, BLOCKED / PEOPLE / kinds.len(), kind).await;
        }
    }
    // Postgres would otherwise catch up with that load in the middle of either side's rounds.
    let database = fleet.postgres.client().await;
    for sql in ["VACUUM ANALYZE", "CHECKPOINT"] {
        database.batch_execute(sql).await.unwrap();
    }
    holder
}

impl Side {
    async fn new(fleet: Fleet) -> Self {
        let worker = SimulatedWorker::connect(&fleet.credentials("worker", "idle").await, SLOTS, &[]).await;
        Self { callers: queue::callers(&fleet, "load").await, fleet, worker, rounds: vec![] }
    }

    async fn round(&mut self) {
        self.fleet.cli.ok(&["queue", "pause", "--repo", "app"]).await;
        queue::load(&self.callers, TASKS_A_ROUND, &in_repo("app")).await;
        self.fleet.cli.ok(&["queue", "resume", "--repo", "app"]).await;
        let began = Instant::now();
        queue::drain(&mut self.worker, TASKS_A_ROUND).await;
        self.rounds.push(began.elapsed());
    }
}
