//! `task switch-agent`.

use clap::Args;
use futures::{StreamExt, stream};
use longshore_proto::v1::{SwitchAgentRequest, Task, TaskState, task_service_client::TaskServiceClient};

use super::Several;
use crate::{
    Result,
    command::{Exit, Session},
    input, link,
    output::{task as show, text},
    rpc,
};

#[derive(Args)]
pub struct SwitchAgent {
    #[command(flatten)]
    which: Several,
    /// The agent that takes over, as it is set up now and with its fallbacks
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// What it should know, in at most 16 KiB, or `-` to read that from stdin
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl SwitchAgent {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let note = &self.note.as_deref().map(|note| input::Short::Kib16.argument("note", note)).transpose()?;
        let (link, agent, tasks) = (&session.connect().await?, &self.agent, &self.which.tasks);
        let switch = |task: &String| {
            let (task, agent, note) = (task.clone(), agent.clone(), note.clone());
            let request = SwitchAgentRequest { idempotency_key: link::idempotency_key(), task, agent, note };
            async move { link.call(rpc!(TaskServiceClient::switch_agent, request)).await }
        };
        let human = |task: &Task| {
            let when = match task.state() {
                _ if task.halting => " once the running agent's edits are handed in",
                TaskState::Paused | TaskState::Finished => " once the task is resumed",
                TaskState::NeedsInput => " once the task has its answer",
                _ => "",
            };
            format!("{}\n{}", show::summary(task), text::line(&format!("The agent {agent} takes over{when}")))
        };
        session.report_each(stream::iter(tasks).then(switch), tasks.len() > 1, human).await
    }
}
