//! `task` and `answer`.

mod change;
mod checkout;
mod lfs;
mod list;
pub mod logs;
mod resume;
mod send;
pub mod wait;
mod work;

pub use change::Several;
use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ArtifactKind, GetArtifactRequest, GetTaskRequest, Task, TellTaskRequest, task_service_client::TaskServiceClient,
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
        get(link, &self.task).await
    }
}

async fn get(link: &Link, task: &str) -> Result<Task> {
    link.call(rpc!(TaskServiceClient::get_task, GetTaskRequest { task: task.to_owned() })).await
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
    /// Tell a task's agent something: the one that is running, or the next
    Send(send::SendMessage),
    #[command(flatten)]
    Change(change::Change),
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
            Self::Send(send) => send.run(session).await?,
            Self::Change(change) => return change.run(session).await,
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
