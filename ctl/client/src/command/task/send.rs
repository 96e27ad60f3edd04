//! `task send`.

use clap::Args;
use longshore_proto::v1::{Task, TaskState, TellTaskRequest, task_service_client::TaskServiceClient};

use super::Which;
use crate::{
    Result,
    command::{
        Session,
        resource::{self, Agent, Document},
    },
    input,
    link::{self, Link},
    output::{json, task as show},
    rpc,
};

#[derive(Args)]
pub struct SendMessage {
    #[command(flatten)]
    which: Which,
    /// What to say, in at most 16 KiB, or `-` to read it from stdin
    #[arg(allow_negative_numbers = true)]
    message: String,
}

impl SendMessage {
    pub async fn run(self, session: &Session) -> Result<()> {
        let text = input::Short::Kib16.argument("message", &self.message)?;
        let link = session.connect().await?;
        let request = TellTaskRequest {
            idempotency_key: link::idempotency_key(),
            task: self.which.task,
            text,
            supervised: false,
        };
        let task = link.call(rpc!(TaskServiceClient::send_to_task, request)).await?;
        let (goes_to, words) = match task.state() {
            _ if is_listening(&link, &task).await => ("running_agent", "the running agent"),
            TaskState::Paused => ("next_attempt", "the next attempt, once the task is resumed"),
            TaskState::NeedsInput => ("next_attempt", "the next attempt, once the task has its answer"),
            _ => ("next_attempt", "the next attempt"),
        };
        session.output.either(
            || {
                let mut document = json::render(&task)?;
                document["goes_to"] = goes_to.into();
                Ok(document)
            },
            || format!("{}\nThe message goes to {words}", show::summary(&task)),
        )
    }
}

/// A `command` agent reads its prompt and nothing after it.
async fn is_listening(link: &Link, task: &Task) -> bool {
    let running = task.attempts.last().filter(|attempt| attempt.ended_at.is_none());
    let Some(agent) = running.and_then(|attempt| attempt.agent.as_ref()) else { return false };
    resource::get::<Agent>(link, agent).await.is_ok_and(|agent| Document::of(&agent).text("type") != Some("command"))
}
