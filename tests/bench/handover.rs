//! From the loss or the drain of a worker to its task's agent starting on another, with default timers.

use std::time::{Duration, SystemTime};

use longshore_harness::{Fleet, eventually};

use crate::figures::Figures;

const DRAINS: usize = 10;

/// Its first attempt edits and waits. The second finds the edit, and reports the time.
const AGENT: &str = r#"now=$(date +%s%N)
if [ $LONGSHORE_ATTEMPT = 1 ]; then touch half; echo at work; sleep 600; fi
test -e half && printf '{"status": "done", "summary": "%s"}' "$now" > "$LONGSHORE_REPORT""#;

pub async fn measure(figures: &mut Figures) {
    let mut fleet = Fleet::start().durable().replicas(2).workers(0).await;
    for (replica, name) in ["w1", "w2"].into_iter().enumerate() {
        let url = fleet.url(replica);
        fleet.worker(name).args(&["--server", &url]).join().await;
    }
    fleet.cli.ok(&["agent", "add", "halves", "--kind", "command", "--command", AGENT]).await;

    let mut drains = Vec::new();
    for _ in 0..DRAINS {
        let (task, worker) = begin(&fleet).await;
        let began = SystemTime::now();
        fleet.cli.ok(&["worker", "drain", &worker]).await;
        drains.push(resumed_after(&fleet, &task, began).await);
        fleet.cli.ok(&["worker", "undrain", &worker]).await;
    }
    let slowest = drains.into_iter().max().unwrap_or_default();
    figures.at_most("worker drain to agent start elsewhere, slowest of 10", slowest.as_secs_f64() * 1e3, "ms", 2000.0);

    // It dies just after a heartbeat, when its lease has longest to run.
    let (task, worker) = begin(&fleet).await;
    fleet.task_when(&task, |task| task["checkpoint"]["commit"].is_string()).await;
    let last_seen = async || fleet.cli.json(&["worker", "get", &worker]).await["last_seen_at"].clone();
    let before = last_seen().await;
    eventually("a heartbeat", async || (last_seen().await != before).then_some(())).await;
    let began = SystemTime::now();
    fleet.workers[usize::from(worker == "w2")].kill();
    let took = resumed_after(&fleet, &task, began).await;
    figures.at_most("SIGKILL of a worker to agent start elsewhere", took.as_secs_f64(), "s", 40.0);
}

/// A task whose agent is at work, and its worker.
async fn begin(fleet: &Fleet) -> (String, String) {
    let task = fleet.cli.json(&["enqueue", "--agent", "halves", "--brief", "Work"]).await["number"].to_string();
    fleet.logged(&task, "at work").await;
    let worker = fleet.task(&task).await["attempts"][0]["worker"].as_str().unwrap().to_owned();
    (task, worker)
}

async fn resumed_after(fleet: &Fleet, task: &str, began: SystemTime) -> Duration {
    let task = fleet.finished(task, "delivered").await;
    assert_ne!(task["attempts"][0]["worker"], task["attempts"][1]["worker"]);
    crate::start::reported_time(&task).duration_since(began).unwrap()
}
