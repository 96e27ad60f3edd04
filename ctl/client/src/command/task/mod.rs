//! `task`.

pub mod attach;
mod change;
mod checkout;
pub(crate) mod edit;
mod halt;
mod lfs;
mod link;
mod list;
pub mod logs;
mod open;
mod resume;
mod send;
mod switch;
pub mod wait;
mod work;

pub use change::Several;
use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ArtifactKind, GetArtifactRequest, GetTaskRequest, Task, task_service_client::TaskServiceClient,
};

use super::{Exit, Session, follow::print_document, transfer};
use crate::{Result, link::Link, output::task as show, rpc};

#[derive(Args)]
pub struct Which {
    /// `42`, `ls-42`, a UUID or its unambiguous prefix, or a ticket's key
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

pub async fn get(link: &Link, task: &str) -> Result<Task> {
    link.call(rpc!(TaskServiceClient::get_task, GetTaskRequest { task: task.to_owned() })).await
}

/// The task in full. A document that cannot be had, such as a purged one, fails nothing.
async fn present(session: &Session, link: &Link, task: &Task) -> Result<()> {
    session.output.show(task, show::details)?;
    if let Err(problem) = print_document(session, link, task).await {
        session.output.warn(&problem.message, problem.hint.as_deref());
    }
    Ok(())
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
    /// Open a terminal in a task's sandbox; an agent that works unattended is paused meanwhile
    Attach(attach::AttachTask),
    /// Tell a task's agent something: the one that is running, or the next
    Send(send::SendMessage),
    /// Give tasks another agent, which goes on from their work; a running one is stopped, and its edits are kept
    SwitchAgent(switch::SwitchAgent),
    /// Change a task by flags, or without any in your editor; once it has begun, only its title, priority and tags
    Edit(Box<edit::Edit>),
    /// The pages that belong to a task
    #[command(subcommand)]
    Link(link::LinkCommand),
    #[command(flatten)]
    Change(change::Change),
}

impl TaskCommand {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (connect, output) = (|| session.connect(), &session.output);
        match self {
            Self::List(list) => list.run(output, &connect().await?).await?,
            Self::Get(which) => {
                let link = connect().await?;
                let task = which.get(&link).await?;
                present(session, &link, &task).await?;
            }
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
                transfer::download(output, &connect().await?, request).await?.print(output)?;
            }
            Self::Checkout(checkout) => checkout.run(output, &connect().await?).await?,
            Self::Attach(attach) => attach.run(session).await?,
            Self::Send(send) => send.run(session).await?,
            Self::SwitchAgent(switch) => return switch.run(session).await,
            Self::Edit(edit) => edit.run(session).await?,
            Self::Link(command) => command.run(output, &connect().await?).await?,
            Self::Change(change) => return change.run(session).await,
        }
        Ok(Exit::SUCCESS)
    }
}
