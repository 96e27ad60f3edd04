//! The promises that a lost worker costs little, that an outage interrupts nobody, and that a cancel is final.

use std::fs::File;

use longshore_harness::{Fleet, Gate, Link, Proxy, eventually};
use rustix::process::Signal;
use serde_json::Value;

use crate::delivery::attempts;

const OFTEN: [&str; 2] = ["--checkpoint-interval", "100ms"];

/// Its first attempt writes a file and then waits at the gate. Any later one needs that file.
fn in_two_halves(gate: &Gate) -> String {
    format!("if [ $LONGSHORE_ATTEMPT = 1 ]; then touch half; echo at work; {}; fi; cp half whole", gate.wait())
}

async fn checkpointed(fleet: &Fleet, task: &str) -> Value {
    fleet.task_when(task, |task| task["checkpoint"]["commit"].is_string()).await
}

/// Waits until the lease clock, which only a control plane that can write advances, has gone on by this much.
async fn let_leases_age(fleet: &Fleet, seconds: i64) {
    let db = fleet.postgres.client().await;
    let clock = async || db.query_one("SELECT ms FROM lease_clock", &[]).await.unwrap().get::<_, i64>(0);
    let until = clock().await + 1000 * seconds;
    eventually("the lease clock", async || (clock().await > until).then_some(())).await;
}

#[tokio::test]
async fn a_lost_worker_costs_only_the_edits_since_its_checkpoint_and_the_task_goes_on_elsewhere() {
    let mut fleet = Fleet::start().workers(0).server_args(&["--lease-time", "4s"]).await;
    fleet.remote.commit(&[(".gitignore", "*.local\n")]);
    fleet.worker("w1").args(&OFTEN).join().await;
    let script = format!("test ! -e cache.local; touch cache.local; {}", in_two_halves(&fleet.gate("never")));
    let number = fleet.enqueue_with(&script, &["--max-retries", "0"]).await;
    checkpointed(&fleet, &number).await;
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("b/half"));

    fleet.workers[0].kill();
    fleet.worker("w2").join().await;

    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task)[..2], ["author: lease_lost", "author: done"]);
    assert_eq!(task["attempts"][1]["worker"], "w2");
    assert_eq!(fleet.remote.files(task["branch"].as_str().unwrap()), [".gitignore", "README.md", "half", "whole"]);
}

#[tokio::test]
async fn an_outage_of_postgres_or_of_every_replica_interrupts_no_agent() {
    let mut fleet = Fleet::start().replicas(2).workers(2).server_args(&["--lease-time", "6s"]).await;
    let gate = fleet.gate("back");
    let mut numbers = vec![];
    for _ in 0..4 {
        numbers.push(fleet.enqueue(&in_two_halves(&gate)).await);
        fleet.logged(numbers.last().unwrap(), "at work").await;
    }

    // Each outage is made to have lasted nine minutes, by the time since the lease clock's last tick.
    let nine_minutes = "UPDATE lease_clock SET ticked_at = now() - interval '9 minutes'";
    (0..2).for_each(|index| fleet.replica(index).signal(Signal::STOP));
    fleet.postgres.crash();
    fleet.postgres.restart().await;
    fleet.postgres.client().await.batch_execute(nine_minutes).await.unwrap();
    (0..2).for_each(|index| fleet.replica(index).signal(Signal::CONT));
    let_leases_age(&fleet, 7).await;

    (0..2).for_each(|index| fleet.replica(index).kill());
    fleet.postgres.client().await.batch_execute(nine_minutes).await.unwrap();
    fleet.restart_replica(1);
    let_leases_age(&fleet, 7).await;

    gate.open();
    for number in numbers {
        assert_eq!(attempts(&fleet.finished(&number, "delivered").await), ["author: done", "publish: pushed"]);
    }
}

#[tokio::test]
async fn a_control_plane_that_no_worker_can_reach_takes_no_lease_away() {
    let mut fleet = Fleet::start().workers(0).server_args(&["--lease-time", "4s"]).await;
    let (proxy, gate) = (Proxy::to(fleet.address).await, fleet.gate("back"));
    fleet.worker("w1").args(&["--server", &proxy.url()]).join().await;
    let number = fleet.enqueue(&in_two_halves(&gate)).await;
    fleet.logged(&number, "at work").await;
    fleet.worker("idle").args(&["--server", &proxy.url()]).join().await;

    proxy.set(Link::Silent);
    let_leases_age(&fleet, 13).await;
    let cut_off = fleet.task(&number).await;
    assert_eq!(cut_off["reason"], "stage author is with worker w1, which is not connected");
    proxy.set(Link::Up);

    gate.open();
    assert_eq!(attempts(&fleet.finished(&number, "delivered").await)[0], "author: done");
}

#[tokio::test]
async fn a_cancel_ends_every_process_and_nothing_starts_until_a_person_resumes_the_task() {
    let mut fleet = Fleet::start().replicas(2).workers(0).await;
    let second = fleet.url(1);
    fleet.worker("w1").args(&OFTEN).args(&["--server", &second]).join().await;
    let path = fleet.dir().join("gates/alive");
    let alive = File::create(&path).unwrap();
    // The lock is held until the last of them is gone, and one hides from signals and from its process group.
    let hidden = format!("exec 9< {}; flock 9; setsid sh -c 'trap \"\" TERM HUP; sleep 600' &", path.display());
    let number = fleet.enqueue(&format!("{hidden}\n{}", in_two_halves(&fleet.gate("never")))).await;
    checkpointed(&fleet, &number).await;
    assert!(alive.try_lock().is_err());

    let cancelled = fleet.cli.json(&["task", "cancel", &number]).await;
    assert_eq!(cancelled["head"], cancelled["checkpoint"]["commit"]);
    eventually("the agent's processes to end", async || alive.try_lock().ok()).await;
    alive.unlock().unwrap();

    (0..2).for_each(|index| fleet.restart_replica(index));
    fleet.listening(1).await;
    fleet.delivered(&fleet.enqueue("touch other").await).await;
    assert_eq!(attempts(&fleet.finished(&number, "cancelled").await), ["author: cancelled"]);

    fleet.cli.ok(&["task", "resume", &number]).await;
    assert_eq!(fleet.remote.files(&fleet.delivered(&number).await), ["README.md", "half", "whole"]);
}
