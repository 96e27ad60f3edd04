//! What the API says of a chaos run, during it and afterwards.

use std::{collections::BTreeMap, time::Duration};

use longshore_harness::Fleet;
use longshore_proto::v1::{
    ArtifactKind, Event, GetTaskRequest, ListArtifactsRequest, ListTasksRequest, ReadLogRequest, Task, TaskState,
    artifact_service_client::ArtifactServiceClient, log_service_client::LogServiceClient,
    task_service_client::TaskServiceClient,
};
use longshore_runtime::{credentials::Credentials, tls::Connection, word::Word};
use tokio::time::timeout;

/// By the attempt's index.
pub type Logs = BTreeMap<u32, Vec<u8>>;

pub struct History {
    pub task: Task,
    pub events: Vec<Event>,
    pub logs: Logs,
    /// The most of each log that was read while the run went on.
    pub glimpsed: Logs,
    salvages: usize,
}

pub struct Record(pub Vec<History>);

/// Reads logs in the middle of the faults. What it is given was committed, so it must never be taken back.
pub struct Witness {
    credentials: Credentials,
    glimpsed: BTreeMap<i64, Logs>,
    pub unfinished: Vec<i64>,
    pub all_at_rest: bool,
}

impl Witness {
    pub async fn new(fleet: &Fleet) -> Self {
        let credentials = fleet.credentials("viewer", "witness").await;
        Self { credentials, glimpsed: BTreeMap::new(), unfinished: vec![], all_at_rest: false }
    }

    /// A look that a fault spoils is passed over. `all_enqueued` says that no task is still to come.
    pub async fn look(&mut self, all_enqueued: bool) {
        let look = async {
            let connection = self.credentials.connect().await.ok()?;
            let states = TaskState::all().filter(|state| *state != TaskState::Finished).map(Into::into);
            let tasks = list(&connection, states.collect()).await?;
            self.unfinished = tasks.iter().map(|task| task.number).collect();
            self.all_at_rest = all_enqueued && tasks.iter().all(|task| task.state() == TaskState::NeedsInput);
            for task in tasks.iter().filter(|task| task.state() == TaskState::Running) {
                let glimpsed = self.glimpsed.entry(task.number).or_default();
                for (attempt, log) in logs(&connection, task).await? {
                    let before = glimpsed.entry(attempt).or_default();
                    assert!(log.starts_with(before), "ls-{}: the log of attempt {attempt} changed", task.number);
                    *before = log;
                }
            }
            Some(())
        };
        let _ = timeout(Duration::from_secs(5), look).await;
    }

    pub async fn record(mut self) -> Record {
        let connection = self.credentials.connect().await.unwrap();
        let mut histories = Vec::new();
        for task in list(&connection, vec![]).await.unwrap() {
            let events =
                TaskServiceClient::new(connection.clone()).list_events(GetTaskRequest { task: task.id.clone() }).await;
            let artifacts = ArtifactServiceClient::new(connection.clone())
                .list_artifacts(ListArtifactsRequest { task: task.id.clone() })
                .await;
            histories.push(History {
                events: events.unwrap().into_inner().events,
                logs: logs(&connection, &task).await.unwrap(),
                glimpsed: self.glimpsed.remove(&task.number).unwrap_or_default(),
                salvages: artifacts
                    .unwrap()
                    .get_ref()
                    .artifacts
                    .iter()
                    .filter(|it| it.kind() == ArtifactKind::Salvage)
                    .count(),
                task,
            });
        }
        Record(histories)
    }
}

impl Record {
    /// How hard the faults hit.
    pub fn tally(&self) -> String {
        let attempts = || self.0.iter().flat_map(|history| &history.task.attempts);
        let ended = |result| attempts().filter(|attempt| attempt.result() == result).count();
        let recovered = self.0.iter().flat_map(|history| &history.events).filter(|event| event.kind == "recovered");
        format!(
            "tasks={} attempts={} lease_lost={} interrupted={} from_checkpoints={} salvaged={} log_bytes_seen_live={}",
            self.0.len(),
            attempts().count(),
            ended("lease_lost"),
            ended("interrupted"),
            recovered.count(),
            self.0.iter().map(|history| history.salvages).sum::<usize>(),
            self.0.iter().flat_map(|history| history.glimpsed.values()).map(Vec::len).sum::<usize>(),
        )
    }
}

async fn list(connection: &Connection, states: Vec<i32>) -> Option<Vec<Task>> {
    let request = ListTasksRequest { limit: 1000, states, ..ListTasksRequest::default() };
    Some(TaskServiceClient::new(connection.clone()).list_tasks(request).await.ok()?.into_inner().tasks)
}

async fn logs(connection: &Connection, task: &Task) -> Option<Logs> {
    let mut logs = Logs::new();
    for attempt in task.attempts.iter().filter(|attempt| attempt.agent.is_some()) {
        let request = ReadLogRequest { task: task.id.clone(), attempt: Some(attempt.index), ..Default::default() };
        let mut parts = LogServiceClient::new(connection.clone()).read_log(request).await.ok()?.into_inner();
        let log = logs.entry(attempt.index).or_default();
        while let Some(part) = parts.message().await.ok()? {
            assert_eq!(part.offset, log.len() as u64, "ls-{}: a hole in the log of {attempt:?}", task.number);
            log.extend(part.data);
        }
    }
    Some(logs)
}
