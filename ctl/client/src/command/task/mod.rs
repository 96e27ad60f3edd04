//! `task` and `answer`.

mod checkout;
mod list;
pub mod logs;
pub mod wait;

use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ArtifactKind, ChangeTaskRequest, GetArtifactRequest, GetTaskRequest, Task, TellTaskRequest,
    task_service_client::TaskServiceClient,
};

use super::{Exit, Session, artifact};
use crate::{
    Result, input,
    link::{self, Link},
    output::task as show,
    rpc,
};

#[derive(Args)]
pub struct Which {
    /// `42`, `ls-42`, or a UUID or its unambiguous prefix
    pub task: String,
}

impl Which {
    pub fn request(&self) -> GetTaskRequest {
        GetTaskRequest { task: self.task.clone() }
    }

    async fn get(&self, link: &Link) -> Result<Task> {
        link.call(rpc!(TaskServiceClient::get_task, self.request())).await
    }
}

#[derive(Subcommand)]
pub enum TaskCommand {
    /// List tasks, newest first
    List(list::List),
    /// Show a task and its attempts
    Get(Which),
    /// Show a task's history
    Events(Which),
    /// Say why a task is in its state, and what would move it on
    Explain(Which),
    /// Print what a task's attempts printed
    Logs(logs::Logs),
    /// Wait until a task finishes or needs input, and print it
    Wait(wait::Wait),
    /// Print a task's change, for `git apply`
    Diff(Which),
    /// Put a task's work on a branch in this clone, whether or not it was pushed
    Checkout(checkout::CheckoutTask),
    /// Stop tasks for good; only accepted commits are kept, not a running attempt's edits
    Cancel {
        /// `42`, `ls-42`, or a UUID or its unambiguous prefix
        #[arg(required = true, value_name = "TASK")]
        tasks: Vec<String>,
    },
}

impl TaskCommand {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (connect, output) = (|| session.connect(), &session.output);
        match self {
            Self::List(list) => list.run(output, &connect().await?).await?,
            Self::Get(which) => output.show(&which.get(&connect().await?).await?, show::details)?,
            Self::Events(which) => {
                let response = connect().await?.call(rpc!(TaskServiceClient::list_events, which.request())).await?;
                output.list(&response.events, "No events", show::events)?;
            }
            Self::Explain(which) => {
                let explanation = connect().await?.call(rpc!(TaskServiceClient::explain_task, which.request())).await?;
                output.show(&explanation, show::explanation)?;
            }
            Self::Logs(logs) => logs.run(output, &connect().await?).await?,
            Self::Wait(wait) => return wait.run(session).await,
            Self::Diff(Which { task }) => {
                let request = GetArtifactRequest { task, kind: ArtifactKind::Diff.into(), ..Default::default() };
                artifact::download(output, &connect().await?, request).await?.print(output)?;
            }
            Self::Checkout(checkout) => checkout.run(output, &connect().await?).await?,
            Self::Cancel { tasks } => {
                let link = connect().await?;
                let cancel = async |task: &String| {
                    let request = ChangeTaskRequest { idempotency_key: link::idempotency_key(), task: task.clone() };
                    link.call(rpc!(TaskServiceClient::cancel_task, request)).await
                };
                return session.change_each(&tasks, cancel, show::summary).await;
            }
        }
        Ok(Exit::SUCCESS)
    }
}

#[derive(Args)]
pub struct Answer {
    #[command(flatten)]
    which: Which,
    /// The answer, or `-` to read it from stdin
    #[arg(allow_negative_numbers = true)]
    text: String,
}

impl Answer {
    pub async fn run(self, session: &Session) -> Result<()> {
        let text = input::argument("answer", &self.text)?;
        let request = TellTaskRequest { idempotency_key: link::idempotency_key(), task: self.which.task, text };
        let task = session.connect().await?.call(rpc!(TaskServiceClient::answer_task, request)).await?;
        session.output.show(&task, show::summary)
    }
}
