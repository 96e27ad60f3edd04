//! Workers that call at the same moment, and so share statements.

use futures::future::join_all;
use longshore_harness::{Fleet, SimulatedWorker};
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
