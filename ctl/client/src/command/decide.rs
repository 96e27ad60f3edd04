//! `approve` and `reject`: the ways to end a task's wait for a person.

use clap::Args;
use longshore_proto::v1::{ApproveTaskRequest, TellTaskRequest, task_service_client::TaskServiceClient};
use longshore_runtime::problem::Problem;

use super::{Exit, Session, task::Several};
use crate::{Result, input, link::idempotency_key, output::task as show, rpc};

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    which: Several,
    /// Only if this is still the task's head, in full or by its first 7 or more characters
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
}

impl Approve {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        if self.commit.is_some() && self.which.tasks.len() > 1 {
            return Err(Problem::invalid("--commit names the head of one task, and several were named")
                .hint("approve them one at a time"));
        }
        let link = session.connect().await?;
        let approve = async |task: &String| {
            let (task, commit) = (task.clone(), self.commit.clone());
            let request = ApproveTaskRequest { idempotency_key: idempotency_key(), task, commit };
            link.call(rpc!(TaskServiceClient::approve_task, request)).await
        };
        session.change_each(&self.which.tasks, approve, show::summary).await
    }
}

#[derive(Args)]
pub struct Reject {
    #[command(flatten)]
    which: Several,
    /// Why, or `-` to read it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

impl Reject {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (reason, link) = (input::argument("reason", &self.reason)?, session.connect().await?);
        let reject = async |task: &String| {
            link.call(rpc!(
                TaskServiceClient::reject_task,
                TellTaskRequest { idempotency_key: idempotency_key(), task: task.clone(), text: reason.clone() }
            ))
            .await
        };
        session.change_each(&self.which.tasks, reject, show::summary).await
    }
}
