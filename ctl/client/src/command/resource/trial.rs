//! `repo test`.

use clap::Args;
use longshore_proto::v1::{
    CancelTaskRequest, DismissTaskRequest, EnqueueRequest, Task, task_service_client::TaskServiceClient,
};

use crate::{
    Result,
    command::{Exit, Session, follow::follow},
    link::{self, Link},
    output::{task as show, text},
    rpc,
    values::Pair,
};

#[derive(Args)]
pub struct Trial {
    /// Its name
    name: String,
    /// The branch to test [default: the repo's base branch]
    #[arg(long, value_name = "BRANCH")]
    base_branch: Option<String>,
    /// A label that the worker must have; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    worker_label: Vec<Pair>,
}

impl Trial {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (link, output) = (session.connect().await?, &session.output);
        let request = EnqueueRequest {
            idempotency_key: link::idempotency_key(),
            brief: format!("Test the repo {}", self.name),
            repo: self.name,
            workflow: Some("repo-test".into()),
            base_branch: self.base_branch,
            worker_labels: self.worker_label.into_iter().map(|Pair(name, value)| (name, value)).collect(),
            max_retries: Some(0),
            ..Default::default()
        };
        let task = link.call(rpc!(TaskServiceClient::enqueue, request)).await?;
        output.note(&format!("Testing the repo {} as {}", task.repo, show::name(task.number)));
        let (mut task, mut exit) = follow(session, &link, &task).await?;
        if exit == Exit::NEEDS_INPUT {
            let cancelled = call_off(&link, &task).await?;
            let hint = Some(format!("put that right, and run `longshore repo test {}` again", task.repo));
            (task, exit) = (Task { reason: task.reason, hint, ..cancelled }, Exit::UNSUCCESSFUL);
        } else if exit == Exit::UNSUCCESSFUL {
            // Whoever asked is told here, so it needs nobody. If that fails, the verdict still matters more.
            let request =
                DismissTaskRequest { idempotency_key: link::idempotency_key(), task: task.id.clone(), fence: None };
            let _ = link.call(rpc!(TaskServiceClient::dismiss_task, request)).await;
        }
        let verdict = if exit == Exit::SUCCESS { "passed" } else { "failed" };
        output.show(&task, |task| text::lines(&format!("The test of {} {verdict}: {}", task.repo, task.reason)))?;
        task.hint.iter().for_each(|hint| output.note(&format!("hint: {hint}")));
        Ok(exit)
    }
}

/// What would hold a task up, such as a missing secret, is a trial's finding. Nobody has to answer it.
pub async fn call_off(link: &Link, trial: &Task) -> Result<Task> {
    let request =
        CancelTaskRequest { idempotency_key: link::idempotency_key(), task: trial.id.clone(), close_pr: false };
    link.call(rpc!(TaskServiceClient::cancel_task, request)).await
}
