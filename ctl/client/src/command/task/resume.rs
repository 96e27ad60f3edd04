//! `task resume`.

use std::time::Duration;

use clap::Args;
use longshore_proto::v1::{ResumeTaskRequest, task_service_client::TaskServiceClient};
use longshore_runtime::problem::Problem;

use super::{change::Several, get, work};
use crate::{
    Result,
    command::{Exit, Session},
    input, link,
    output::task as show,
    rpc, values,
};

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    which: Several,
    /// Something to tell the agent, or `-` to read it from stdin
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Go on from this branch, tag or commit instead, in this checkout or else on the repo's remote
    #[arg(long, value_name = "REF")]
    from: Option<String>,
    /// A new limit on how often a failed agent is started again
    #[arg(long, value_name = "N")]
    max_retries: Option<u32>,
    /// A new limit on how often failed checks are sent back to the agent
    #[arg(long, value_name = "N")]
    max_repairs: Option<u32>,
    /// A new limit on the time of one attempt
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    max_time: Option<Duration>,
    /// A new limit on how long an agent may show no progress
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    max_idle: Option<Duration>,
    /// A new cap on the tokens of all its attempts, the earlier ones included, or none
    #[arg(long, value_name = "N")]
    max_tokens: Option<String>,
    /// A new cap on the cost of all its attempts, the earlier ones included, or none
    #[arg(long, value_name = "USD")]
    max_cost: Option<String>,
}

impl Resume {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        if self.from.is_some() && self.which.tasks.len() > 1 {
            return Err(Problem::invalid("--from gives the work of one task, and several were named")
                .hint("resume them one at a time"));
        }
        let message = self.message.map(|text| input::Short::Kib16.argument("message", &text)).transpose()?;
        let link = session.connect().await?;
        let resume = async |task: &String| {
            let from = match &self.from {
                Some(revision) => Some(work::upload(&session.output, &link, &get(&link, task).await?, revision).await?),
                None => None,
            };
            let request = ResumeTaskRequest {
                idempotency_key: link::idempotency_key(),
                task: task.clone(),
                message: message.clone(),
                from,
                max_retries: self.max_retries,
                max_repairs: self.max_repairs,
                max_time: self.max_time.map(values::wire_duration),
                max_idle: self.max_idle.map(values::wire_duration),
                max_tokens: self.max_tokens.clone(),
                max_cost: self.max_cost.clone(),
            };
            link.call(rpc!(TaskServiceClient::resume_task, request)).await
        };
        session.change_each(&self.which.tasks, resume, show::summary).await
    }
}
