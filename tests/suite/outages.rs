//! The control plane, Postgres or a worker goes away in the middle of a task.

use futures::future::join_all;
use longshore_harness::{Fleet, SimulatedWorker, eventually};
use longshore_proto::v1::{EnqueueRequest, Hello, task_service_client::TaskServiceClient};
use tonic::Code;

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
async fn time_in_which_no_control_plane_ran_ages_no_lease() {
    let mut fleet = Fleet::start().workers(0).await;
    let credentials = fleet.credentials("worker", "sim").await;
    fleet.enqueue("true").await;
    let lease = SimulatedWorker::connect(&credentials, 1, &[]).await.lease().await;
    fleet.server.kill();
    let db = fleet.postgres.client().await;
    db.batch_execute("UPDATE lease_clock SET ticked_at = now() - interval '9 minutes'").await.unwrap();

    fleet.restart_server().await;
    let sql = "SELECT ms FROM lease_clock WHERE ticked_at > now() - interval '5 minutes'";
    let clock: i64 = eventually("a tick", async || db.query_opt(sql, &[]).await.unwrap()).await.get(0);
    assert!(clock < 9 * 60 * 1000);
    assert!(
        SimulatedWorker::connect(&credentials, 1, &[&lease]).await.report(SimulatedWorker::no_change(&lease)).await.0
    );
}

#[tokio::test]
async fn a_hello_that_was_held_up_does_not_displace_a_later_one() {
    let fleet = Fleet::start().workers(0).await;
    let credentials = fleet.credentials("worker", "sim").await;
    let hello = |started, dial| Hello { started, dial, ..SimulatedWorker::hello(1, &[]) };
    let mut current = SimulatedWorker::dial(&credentials, hello(1, 2)).await.unwrap();
    let number = fleet.enqueue("true").await;
    let lease = current.lease().await;

    assert_eq!(SimulatedWorker::dial(&credentials, hello(1, 1)).await.err().unwrap().code(), Code::Unavailable);
    assert!(current.report(SimulatedWorker::no_change(&lease)).await.0);
    assert_eq!(attempts(&fleet.task(&number).await), ["author: no_change"]);

    let _second = SimulatedWorker::dial(&credentials, hello(2, 1)).await.unwrap();
    assert_eq!(current.try_next().await.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn a_request_that_postgres_refuses_fails_alone() {
    let fleet = Fleet::start().workers(0).await;
    fleet.postgres.client().await.batch_execute("ALTER TABLE tasks ADD CHECK (title NOT LIKE '%7')").await.unwrap();
    let client = TaskServiceClient::new(fleet.credentials("member", "ci").await.connect().await.unwrap());
    // So many at once share transactions.
    let enqueues = (0..300).map(async |index| {
        let request = EnqueueRequest { brief: format!("Task {index}"), ..EnqueueRequest::default() };
        assert_eq!(client.clone().enqueue(request).await.is_ok(), index % 10 != 7, "task {index}");
    });
    join_all(enqueues).await;
    assert_eq!(fleet.cli.json(&["task", "list"]).await.as_array().unwrap().len(), 270);
    let output = fleet.server.output();
    assert!(output.lines().any(|line| line.contains("engine failed") && !line.ends_with("jobs=1")), "none shared one");
}
