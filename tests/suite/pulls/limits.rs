//! What only so many of a repo's tasks may do at once, with a worker on each of two replicas.

use longshore_harness::{Fleet, eventually, forge::Change};
use serde_json::Value;

use super::{Desk, Forge, WORKS, attempts};

on_every_forge!(max_open_prs_holds_back_new_work_and_no_repair, conflicts_are_repaired_one_at_a_time);

async fn two_replicas(forge: Forge) -> Desk {
    let fleet = Fleet::start().workers(0).replicas(2).server_args(&["--forge-poll", "1s"]);
    let mut desk = Desk::with(forge, fleet, &[]).await;
    for index in 0..2 {
        let url = desk.fleet.url(index);
        desk.fleet.worker(&format!("w{index}")).args(&["--server", &url]).join().await;
    }
    desk
}

/// The tasks that are held back for this reason, once there are so many.
async fn held(desk: &Desk, count: usize, why: &str) -> Vec<Value> {
    eventually(why, async || {
        let mut tasks = desk.fleet.cli.json(&["task", "list", "--state", "queued"]).await.as_array().unwrap().clone();
        tasks.retain(|task| task["reason"].as_str().unwrap().contains(why));
        Some(tasks).filter(|tasks| tasks.len() == count)
    })
    .await
}

async fn max_open_prs_holds_back_new_work_and_no_repair(forge: Forge) {
    let desk = two_replicas(forge).await;
    desk.fleet.cli.ok(&["queue", "pause"]).await;
    for _ in 0..4 {
        desk.enqueue(WORKS).await;
    }
    desk.set(&["--max-open-prs", "2"]).await;
    desk.fleet.cli.ok(&["queue", "resume"]).await;
    let (first, _) = (desk.rests("1", 1).await, desk.rests("2", 1).await);
    desk.fleet.cli.ok(&["task", "send", "2", "Add a line"]).await;
    desk.rests("2", 2).await;
    assert!(held(&desk, 2, "max_open_prs is 2").await.iter().all(|task| attempts(task, "author") == 0));

    desk.change(&first, Change::Merge).await;
    desk.rests("3", 1).await;
    assert_eq!(held(&desk, 1, "max_open_prs is 2").await[0]["number"], 4);
    assert_eq!(desk.open_pulls().await, 2);
    desk.set(&["--unset", "max_open_prs"]).await;
    desk.rests("4", 1).await;
}

async fn conflicts_are_repaired_one_at_a_time(forge: Forge) {
    let desk = two_replicas(forge).await;
    let gate = desk.fleet.gate("repair");
    let script =
        format!("[ $LONGSHORE_ATTEMPT = 1 ] || {}\necho $LONGSHORE_TASK $LONGSHORE_ATTEMPT > a.txt", gate.wait());
    let mut tasks = Vec::new();
    for _ in 0..3 {
        tasks.push(desk.open(&script).await.0);
    }
    desk.person().await.push("main", &[("a.txt", "the base's\n")]).await;
    held(&desk, 2, "another task is repairing a conflict").await;
    gate.open();
    let mut repairs = Vec::new();
    for task in &tasks {
        desk.rests(task, 2).await;
        let attempts = desk.fleet.task(task).await["attempts"].as_array().unwrap().clone();
        let time =
            |attempt: Option<&Value>, field| attempt.unwrap()[field].as_str().unwrap().parse::<jiff::Timestamp>();
        let author = attempts.iter().rfind(|attempt| attempt["stage"] == "author");
        repairs.push((time(author, "started_at").unwrap(), time(attempts.last(), "ended_at").unwrap()));
    }
    repairs.sort();
    assert!(repairs.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{repairs:?}");
}
