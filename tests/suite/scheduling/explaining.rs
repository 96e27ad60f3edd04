//! What `task explain` says of a queued task.

use serde_json::json;

use super::{add_repo, enqueue, explain, finish, quiet_fleet, worker};

#[tokio::test]
async fn a_held_task_names_its_limit_who_can_change_it_and_its_place() {
    let fleet = quiet_fleet(1).await;
    fleet.set_repo(&["--max-running", "1"]).await;
    fleet.cli.ok(&["agent", "set", "script", "--max-concurrent", "3"]).await;
    let mut worker = worker(&fleet, 4).await;
    for _ in 1..=4 {
        enqueue(&fleet.cli, "app", &[]).await;
    }
    worker.lease().await;

    let viewer = fleet.person("viewer", "curious").await;
    let said = viewer.ok(&["task", "explain", "3"]).await;
    for part in [
        "repo app has 1 task running, and its max_running is 1",
        "an admin, or a running task, by finishing its stage",
        "`longshore repo set app --max-running N`",
        "2 of 3 in the queue",
        "max_running of repo app: 1 of 1 taken",
        "max_concurrent of agent script: 1 of 3 taken",
    ] {
        assert!(said.contains(part), "{part:?} is not in\n{said}");
    }
    let explained = explain(&fleet, 3).await;
    assert_eq!(explained["place"], json!({"position": 2, "of": 3}));
    assert_eq!(explained["reason"], fleet.task("3").await["reason"]);
    assert_eq!(explained["workers"], json!([{"worker": "sim", "obstacle": explained["reason"]}]));
    let running = explain(&fleet, 1).await;
    assert_eq!([&running["place"], &running["limits"]], [&json!(null), &json!([])]);
}

#[tokio::test]
async fn places_are_the_order_in_which_tasks_then_start_and_leave_out_those_that_cannot() {
    let fleet = quiet_fleet(1).await;
    add_repo(&fleet, "idle", &[]).await;
    fleet.cli.ok(&["queue", "pause", "--repo", "idle"]).await;
    fleet.cli.ok(&["project", "set", "default", "--max-running", "3"]).await;
    let mut worker = worker(&fleet, 20).await;
    let (flood, few) = (fleet.person("member", "flood").await, fleet.person("member", "few").await);
    let mut running = vec![];
    for person in [&flood, &flood, &few] {
        enqueue(person, "app", &[]).await;
        running.push(worker.lease().await);
    }
    enqueue(&flood, "idle", &["--priority", "9"]).await;
    enqueue(&flood, "app", &["--priority", "9", "--worker-label", "gpu=yes"]).await;
    let waiting = [(&flood, "0"), (&flood, "0"), (&flood, "0"), (&few, "0"), (&few, "-1"), (&few, "0"), (&few, "2")];
    let mut places = vec![];
    for (person, priority) in waiting.into_iter().chain([(&fleet.cli, "0"); 4]) {
        places.push((0, enqueue(person, "app", &["--priority", priority]).await["number"].as_i64().unwrap()));
    }
    for (place, task) in &mut places {
        let explained = explain(&fleet, *task).await;
        assert_eq!(explained["place"]["of"], 11);
        *place = explained["place"]["position"].as_u64().unwrap();
    }
    places.sort();

    fleet.cli.ok(&["project", "set", "default", "--unset", "max_running"]).await;
    let mut started = vec![];
    for place in 1..=11 {
        started.push((place, worker.lease().await.task_number));
    }
    assert_eq!(places, started);
    assert!(finish(&mut worker, &running[0]).await.is_empty());
}
