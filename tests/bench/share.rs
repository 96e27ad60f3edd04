//! Fair share: one person's task, behind another's backlog.

use std::{collections::VecDeque, time::Instant};

use longshore_harness::SimulatedWorker;

use crate::{
    figures::{Figures, percentile_ms},
    queue::{self, in_repo},
};

const BACKLOG: usize = 1000;
const SLOTS: u32 = 8;
const ROUNDS: usize = 50;

pub async fn measure(figures: &mut Figures) {
    let (fleet, like) = (queue::fleet().await, in_repo("app"));
    let (batch, person) = (queue::callers(&fleet, "batch").await, queue::callers(&fleet, "person").await);
    queue::load(&batch, BACKLOG + SLOTS as usize, &like).await;
    let mut worker = SimulatedWorker::connect(&fleet.credentials("worker", "busy").await, SLOTS, &[]).await;
    let mut running = VecDeque::new();
    for _ in 0..SLOTS {
        running.push_back(worker.lease().await);
    }

    let (mut most_passed, mut waits) = (0, vec![]);
    for _ in 0..ROUNDS {
        let own = queue::enqueue(&person[0], &like).await;
        let (began, mut passed) = (Instant::now(), 0);
        while running.back().unwrap().task_number != own {
            let oldest = SimulatedWorker::no_change(&running.pop_front().unwrap());
            running.extend(worker.report(oldest).await.1);
            passed += 1;
        }
        waits.push(began.elapsed());
        most_passed = most_passed.max(passed - 1);
        let result = SimulatedWorker::no_change(&running.pop_back().unwrap());
        running.extend(worker.report(result).await.1);
        queue::load(&batch, passed, &like).await;
    }
    let measure = format!("slots that pass a task by, behind another's {BACKLOG}, at most");
    figures.at_most(&measure, most_passed as f64, "", 0.0);
    figures.show("  from a slot's last result to that task's lease, median", percentile_ms(&mut waits, 50), "ms");
}
