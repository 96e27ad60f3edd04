//! `answer`, `approve` and `reject`: the ways to end a task's wait for a person.

use clap::Args;
use longshore_proto::v1::{
    AnswerTaskRequest, ApproveTaskRequest, Fence, fence, task_service_client::TaskServiceClient,
};
use longshore_runtime::problem::Problem;

use super::{
    Exit, Session,
    task::{Several, Which},
};
use crate::{Result, input, link::idempotency_key, output::task as show, rpc};

/// What gets a command past the claim on an item of the inbox.
#[derive(Args)]
pub struct Pass {
    /// The id of your claim; if that is lost, the exit code is 6
    #[arg(long, value_name = "ID")]
    claim: Option<String>,
    /// Go over another's claim
    #[arg(long, conflicts_with = "claim")]
    force: bool,
}

impl Pass {
    pub fn fence(&self) -> Option<Fence> {
        let pass = self.claim.clone().map(fence::Pass::Claim).or(self.force.then_some(fence::Pass::Force(true)));
        Some(Fence { pass })
    }
}

#[derive(Args)]
pub struct Answer {
    #[command(flatten)]
    which: Which,
    /// The answer, or `-` to read it from stdin
    #[arg(allow_negative_numbers = true)]
    text: String,
    #[command(flatten)]
    pass: Pass,
}

impl Answer {
    pub async fn run(self, session: &Session) -> Result<()> {
        let request = words(&self.which.task, input::Short::Kib64.argument("answer", &self.text)?, &self.pass);
        let task = session.connect().await?.call(rpc!(TaskServiceClient::answer_task, request)).await?;
        session.output.show(&task, show::summary)
    }
}

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    which: Several,
    /// Only if this is still the task's head, in full or by its first 7 or more characters
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    #[command(flatten)]
    pass: Pass,
}

impl Approve {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        if self.commit.is_some() && self.which.tasks.len() > 1 {
            return Err(Problem::invalid("--commit names the head of one task, and several were named")
                .hint("approve them one at a time"));
        }
        let link = session.connect().await?;
        let approve = async |task: &String| {
            let (task, commit, fence) = (task.clone(), self.commit.clone(), self.pass.fence());
            let request = ApproveTaskRequest { idempotency_key: idempotency_key(), task, commit, fence };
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
    #[command(flatten)]
    pass: Pass,
}

impl Reject {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (reason, link) = (input::Short::Kib16.argument("reason", &self.reason)?, session.connect().await?);
        let reject = async |task: &String| {
            link.call(rpc!(TaskServiceClient::reject_task, words(task, reason.clone(), &self.pass))).await
        };
        session.change_each(&self.which.tasks, reject, show::summary).await
    }
}

fn words(task: &str, text: String, pass: &Pass) -> AnswerTaskRequest {
    AnswerTaskRequest {
        idempotency_key: idempotency_key(),
        task: task.to_owned(),
        text,
        fence: pass.fence(),
        supervised: false,
    }
}
