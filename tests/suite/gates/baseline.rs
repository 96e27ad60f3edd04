//! Tasks on one base share one run of its checks, whatever becomes of the task that runs it.

use longshore_harness::{Fleet, Gate};

use super::{red_fleet, results};

/// How often these tasks, once they are delivered, have run the check on the base.
async fn runs(fleet: &Fleet, tasks: &[String]) -> usize {
    let mut runs = 0;
    for number in tasks {
        assert_eq!(results(&fleet.finished(number, "delivered").await), ["already_failing"]);
        runs += fleet.logs(number).await.matches("ran on the base").count();
    }
    runs
}

#[tokio::test]
async fn twenty_tasks_on_two_workers_run_the_baseline_once_and_a_new_base_or_command_runs_it_anew() {
    let mut fleet = red_fleet().await;
    fleet.worker("w2").join().await;
    let mut tasks = Vec::new();
    for _ in 0..20 {
        tasks.push(fleet.enqueue("touch task-$LONGSHORE_TASK").await);
    }
    assert_eq!(runs(&fleet, &tasks).await, 1);

    fleet.restart_server().await;
    assert_eq!(runs(&fleet, &[fleet.enqueue("touch later").await]).await, 0);
    fleet.remote.commit(&[("news", "")]);
    assert_eq!(runs(&fleet, &[fleet.enqueue("touch later").await]).await, 1);
    fleet.set_repo(&["--check", "test=sh ./run-tests"]).await;
    assert_eq!(runs(&fleet, &[fleet.enqueue("touch later").await]).await, 1);
}

/// A task that is in the midst of the baseline until the gate opens, and another that waits for it.
async fn holder_and_waiter() -> (Fleet, Gate, String, String) {
    let fleet = red_fleet().await;
    let gate = fleet.gate("baseline");
    let check = format!("test=git diff --quiet main HEAD && {{ echo holds it; {}; }}; sh run-tests", gate.wait());
    fleet.set_repo(&["--check", &check]).await;
    let holder = fleet.enqueue("touch first").await;
    fleet.logged(&holder, "holds it").await;
    let waiter = fleet.enqueue("touch second").await;
    let waiting = fleet.task_when(&waiter, |task| task["waiting_on"]["kind"] == "baseline").await;
    assert_eq!(waiting["state"], "waiting");
    assert_eq!(fleet.cli.json(&["status"]).await["busy_slots"], 1);
    (fleet, gate, holder, waiter)
}

#[tokio::test]
async fn another_task_takes_over_from_a_holder_that_is_cancelled() {
    let (fleet, gate, holder, waiter) = holder_and_waiter().await;
    fleet.cli.ok(&["task", "cancel", &holder]).await;
    fleet.logged(&waiter, "holds it").await;
    gate.open();
    assert_eq!(runs(&fleet, &[waiter]).await, 1);
    fleet.finished(&holder, "cancelled").await;
}

#[tokio::test]
async fn another_task_takes_over_from_a_holder_that_is_paused_which_then_uses_its_result() {
    let (fleet, gate, holder, waiter) = holder_and_waiter().await;
    fleet.cli.ok(&["task", "pause", &holder]).await;
    fleet.task_when(&holder, |task| task["state"] == "paused").await;
    fleet.logged(&waiter, "holds it").await;
    gate.open();
    assert_eq!(runs(&fleet, &[waiter]).await, 1);
    fleet.cli.ok(&["task", "resume", &holder]).await;
    assert_eq!(runs(&fleet, &[holder]).await, 0);
}

#[tokio::test]
async fn a_baseline_whose_worker_is_killed_is_run_again() {
    let (mut fleet, gate, holder, waiter) = holder_and_waiter().await;
    fleet.workers[0].kill();
    gate.open();
    fleet.worker("w1").join().await;
    for number in [holder, waiter] {
        assert_eq!(results(&fleet.finished(&number, "delivered").await), ["already_failing"]);
    }
}
