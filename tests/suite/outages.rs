//! The control plane, Postgres or a worker goes away in the middle of a task.

use longshore_harness::{Fleet, eventually};

use crate::delivery::attempts;

#[tokio::test]
async fn an_agent_works_on_while_the_control_plane_and_postgres_restart() {
    let mut fleet = Fleet::start().await;
    let gate = fleet.gate("back");
    let number = fleet.enqueue(&format!("echo before; {}; echo after; touch done.txt", gate.wait())).await;
    fleet.logged(&number, "before").await;

    fleet.postgres.crash();
    fleet.cli.refused(&["task", "get", &number], 7, "Postgres").await;
    fleet.server.kill();
    gate.open();
    fleet.postgres.restart().await;
    fleet.restart_server().await;

    assert_eq!(attempts(&fleet.finished(&number, "delivered").await), ["author: done", "publish: pushed"]);
    assert!(fleet.logs(&number).await.contains("before\nafter\n"));
}

#[tokio::test]
async fn the_control_plane_carries_on_when_postgres_comes_back() {
    let mut fleet = Fleet::start().await;
    fleet.postgres.crash();
    fleet.postgres.restart().await;
    fleet.delivered(&fleet.enqueue("touch done.txt").await).await;
}

#[tokio::test]
async fn a_worker_that_is_told_to_stop_hands_its_edits_to_the_next() {
    let mut fleet = Fleet::start().await;
    let script = format!(
        "echo $LONGSHORE_ATTEMPT >> notes.txt; echo at work; [ $LONGSHORE_ATTEMPT = 2 ] || {}",
        fleet.gate("never").wait()
    );
    let number = fleet.enqueue(&script).await;
    fleet.logged(&number, "at work").await;
    assert!(fleet.workers[0].terminate().await.success());
    eventually("w1 to leave", async || (fleet.cli.json(&["status"]).await["workers"] == 0).then_some(())).await;

    fleet.worker("w2").join().await;
    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task), ["author: interrupted", "author: done", "publish: pushed"]);
    assert_eq!(fleet.remote.read(task["branch"].as_str().unwrap(), "notes.txt"), "1\n2");
}

#[tokio::test]
async fn a_remote_that_has_worked_before_is_waited_for() {
    let fleet = Fleet::start().server_args(&["--retry-delay", "100ms"]).await;
    fleet.delivered(&fleet.enqueue("touch one").await).await;
    let away = fleet.dir().join("away");
    std::fs::rename(&fleet.remote.path, &away).unwrap();
    let number = fleet.enqueue("touch two").await;
    fleet.task_when(&number, |task| task["attempts"][3]["result"] == "remote_down").await;
    std::fs::rename(&away, &fleet.remote.path).unwrap();
    fleet.delivered(&number).await;
}

#[tokio::test]
async fn a_request_that_postgres_refuses_fails_alone() {
    let fleet = Fleet::start().workers(0).await;
    let db = fleet.postgres.client().await;
    db.batch_execute("ALTER TABLE tasks ADD CHECK (title <> 'Poison')").await.unwrap();
    // The lock holds one transaction up, so that the requests behind it share the next.
    db.batch_execute("BEGIN; LOCK briefs").await.unwrap();
    let briefs = ["One", "Two", "Poison", "Three", "Four"];
    let enqueues =
        futures::future::join_all(briefs.map(async |brief| fleet.cli.run(&["enqueue", "--brief", brief]).await.code));
    let release = async {
        let waiting = async || db.query_opt("SELECT FROM pg_locks WHERE NOT granted", &[]).await.unwrap();
        eventually("the engine to wait", waiting).await;
        fleet.cli.ok(&["status"]).await;
        db.batch_execute("COMMIT").await.unwrap();
    };
    assert_eq!(tokio::join!(enqueues, release).0, [0, 0, 1, 0, 0]);
    assert_eq!(fleet.cli.json(&["task", "list"]).await.as_array().unwrap().len(), 4);
}
