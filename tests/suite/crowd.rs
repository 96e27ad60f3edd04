//! Workers that call at the same moment, and so share statements.

use futures::future::join_all;
use longshore_harness::{Fleet, SimulatedWorker, eventually, within_patience};
use longshore_proto::v1::{
    AppendLogRequest, Disk, Heartbeat, Lease, LogChunk, log_service_client::LogServiceClient,
    server_message::Body as In, worker_message::Body as Out,
};

const WORKERS: usize = 8;
const LINES: usize = 20;

async fn append(worker: &SimulatedWorker, lease: &Lease, offset: usize, text: String) -> bool {
    let chunks = vec![LogChunk { offset: offset as u64, data: text.into(), raw: false }];
    let request = AppendLogRequest { attempt_id: lease.attempt_id.clone(), chunks };
    LogServiceClient::new(worker.connection.clone()).append_log(request).await.is_ok()
}

#[tokio::test]
async fn each_of_many_workers_at_once_writes_only_what_is_its_own() {
    let fleet = Fleet::start().workers(0).server_args(&["--lease-time", "1h"]).await;
    let (mut workers, mut held) = (vec![], vec![]);
    for number in 0..WORKERS {
        let credentials = fleet.credentials("worker", &format!("sim-{number}")).await;
        let mut worker = SimulatedWorker::connect(&credentials, 1, &[]).await;
        held.push((fleet.enqueue("true").await, worker.lease().await));
        workers.push(worker);
    }
    let line = |number: usize, index: usize| format!("{number}:{index:02}\n");
    let held = &held;

    join_all(workers.iter_mut().enumerate().map(async |(number, worker)| {
        let (own, neighbours) = (&held[number].1, &held[(number + 1) % WORKERS].1);
        for index in 0..LINES {
            let (offset, text) = (index * line(0, 0).len(), line(number, index));
            let disk = Some(Disk { free_bytes: (number * 100 + index) as u64, low: false });
            let (trespass, taken, ()) = tokio::join!(
                append(worker, neighbours, offset, text.clone()),
                append(worker, own, offset, text.clone()),
                worker.send(Out::Heartbeat(Heartbeat { held: vec![own.attempt_id.clone()], disk })),
            );
            assert!(taken && !trespass);
            assert!(matches!(worker.next().await, In::HeartbeatAck(_)));
        }
    }))
    .await;

    let db = fleet.postgres.client().await;
    for (number, (task, _)) in held.iter().enumerate() {
        let lines: String = (0..LINES).map(|index| line(number, index)).collect();
        assert_eq!(fleet.cli.ok(&["task", "logs", task, "--raw"]).await, lines);
        let row = db.query_one("SELECT free_disk FROM workers WHERE name = $1", &[&format!("sim-{number}")]).await;
        assert_eq!(row.unwrap().get::<_, i64>(0), (number * 100 + LINES - 1) as i64);
    }
}

#[tokio::test]
async fn a_locked_attempt_or_a_lost_connection_costs_the_other_callers_nothing() {
    let fleet = Fleet::start().workers(0).server_args(&["--lease-time", "1h"]).await;
    let mut worker = SimulatedWorker::connect(&fleet.credentials("worker", "sim").await, 2, &[]).await;
    let (task, locked) = (fleet.enqueue("true").await, worker.lease().await);
    let (_, free) = (fleet.enqueue("true").await, worker.lease().await);
    let (holder, db) = (fleet.postgres.client().await, fleet.postgres.client().await);

    let lock = format!("BEGIN; SELECT FROM attempts WHERE id = '{}' FOR UPDATE", locked.attempt_id);
    holder.batch_execute(&lock).await.unwrap();
    let others = async {
        let pieces = join_all((0..LINES).map(|offset| append(&worker, &free, offset, "x".into())));
        assert!(!within_patience("the other attempt's log", pieces).await.contains(&false));
        holder.batch_execute("COMMIT").await.unwrap();
    };
    let held_up = join_all((0..4).map(|offset| append(&worker, &locked, offset, "y".into())));
    assert!(!tokio::join!(held_up, others).0.contains(&false));
    assert_eq!(fleet.cli.ok(&["task", "logs", &task, "--raw"]).await, "yyyy");

    holder.batch_execute("BEGIN; LOCK workers IN EXCLUSIVE MODE").await.unwrap();
    worker.heartbeat(&[&locked, &free]).await;
    let end = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = 'workers'::regclass AND NOT granted";
    eventually("the heartbeat to wait", async || db.query(end, &[]).await.unwrap().pop()).await;
    holder.batch_execute("COMMIT").await.unwrap();
    assert!(matches!(worker.next().await, In::HeartbeatAck(_)));
}
