//! Which task a worker gets next.

use longshore_harness::{Fleet, SimulatedWorker};
use longshore_proto::v1::server_message::Body;

use super::{enqueue, finish, numbers, quiet_fleet, worker};

#[tokio::test]
async fn tasks_go_out_by_priority_then_fair_share_then_age_and_within_the_slots() {
    let fleet = Fleet::start().workers(0).await;
    let colleague = fleet.person("member", "day-shift").await;
    fleet.enqueue_with("true", &["--agent", "codex", "--priority", "9"]).await;
    for _ in 2..=4 {
        fleet.enqueue("true").await;
    }
    colleague.ok(&["enqueue", "--brief", "Fifth"]).await;
    fleet.enqueue_with("true", &["--priority", "1"]).await;
    fleet.enqueue_with("true", &["--priority=-1"]).await;

    let mut worker = SimulatedWorker::connect(&fleet.credentials("worker", "sim").await, 3, &[]).await;
    let mut leases = vec![worker.lease().await, worker.lease().await, worker.lease().await];
    worker.heartbeat(&[]).await;
    assert!(matches!(worker.next().await, Body::HeartbeatAck(_)), "a fourth lease came for three slots");
    for done in 0..3 {
        let (_, next) = worker.report(SimulatedWorker::no_change(&leases[done])).await;
        leases.extend(next);
    }
    assert_eq!(leases.iter().map(|lease| lease.task_number).collect::<Vec<_>>(), [6, 5, 2, 3, 4, 7]);
}

#[tokio::test]
async fn a_task_goes_to_the_worker_with_its_labels() {
    let mut fleet = Fleet::start().await;
    let number = fleet.enqueue_with("touch built", &["--worker-label", "gpu=yes"]).await;
    fleet.worker("big").args(&["--label", "gpu=yes", "--label", "os=linux"]).join().await;
    let task = fleet.finished(&number, "delivered").await;
    assert!(task["attempts"].as_array().unwrap().iter().all(|attempt| attempt["worker"] == "big"));
}

#[tokio::test]
async fn people_take_turns_where_they_outnumber_the_slots() {
    let fleet = quiet_fleet(1).await;
    let mut worker = worker(&fleet, 1).await;
    for (name, tasks) in [("early", 3), ("next", 3), ("late", 1)] {
        let person = fleet.person("member", name).await;
        for _ in 0..tasks {
            enqueue(&person, "app", &[]).await;
        }
    }
    let mut leases = vec![worker.lease().await];
    for done in 0..7 {
        let next = finish(&mut worker, &leases[done]).await;
        leases.extend(next);
    }
    assert_eq!(numbers(&leases), [1, 4, 7, 2, 5, 3, 6]);
}

#[tokio::test]
async fn a_slot_goes_back_to_whoever_then_has_the_fewest_running() {
    let fleet = quiet_fleet(1).await;
    let colleague = fleet.person("member", "colleague").await;
    for person in [&fleet.cli, &colleague] {
        for _ in 0..3 {
            enqueue(person, "app", &[]).await;
        }
    }
    let mut worker = worker(&fleet, 2).await;
    let leases = [worker.lease().await, worker.lease().await];
    assert_eq!(numbers(&leases), [1, 4]);
    assert_eq!(numbers(&finish(&mut worker, &leases[1]).await), [5]);
}

#[tokio::test]
async fn a_queued_task_moves_when_its_priority_is_edited() {
    let fleet = quiet_fleet(1).await;
    let mut worker = worker(&fleet, 1).await;
    for _ in 1..=4 {
        enqueue(&fleet.cli, "app", &[]).await;
    }
    fleet.cli.ok(&["task", "edit", "4", "--priority", "1"]).await;
    fleet.cli.ok(&["task", "edit", "2", "--priority", "-1"]).await;
    let mut leases = vec![worker.lease().await];
    for done in 0..4 {
        let next = finish(&mut worker, &leases[done]).await;
        leases.extend(next);
    }
    assert_eq!(numbers(&leases), [1, 4, 3, 2]);
}
