//! `worker list`.

use clap::Subcommand;
use longshore_proto::v1::{Worker, worker_service_client::WorkerServiceClient};

use super::Session;
use crate::{
    Result,
    link::Link,
    output::{
        table::{Cell, table},
        task, text,
    },
    rpc,
};

#[derive(Subcommand)]
pub enum WorkerCommand {
    /// List the workers and what they are running
    List,
}

impl WorkerCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::List = self;
        let nothing = "No workers; `longshore token create --role worker --name NAME` lets one join";
        session.output.list(&list(&session.connect().await?).await?, nothing, |workers| {
            table(["WORKER", "STATE", "BUSY", "AGENTS", "SANDBOX", "LABELS", "TASKS"], workers.iter().map(row))
        })
    }
}

pub async fn list(link: &Link) -> Result<Vec<Worker>> {
    Ok(link.call(rpc!(WorkerServiceClient::list_workers, ())).await?.workers)
}

fn row(worker: &Worker) -> [Cell; 7] {
    let mut labels: Vec<_> = worker.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    labels.sort();
    let state = if worker.connected {
        Cell::styled(text::GOOD, "connected")
    } else {
        Cell::styled(text::BAD, format!("last seen {}", text::ago(worker.last_seen_at)))
    };
    [
        (&worker.name).into(),
        state,
        format!("{}/{}", worker.tasks.len(), worker.slots).into(),
        worker.agents.join(",").into(),
        (&worker.sandbox).into(),
        labels.join(",").into(),
        worker.tasks.iter().copied().map(task::name).collect::<Vec<_>>().join(" ").into(),
    ]
}
