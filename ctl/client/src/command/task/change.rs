//! The verbs that change several tasks at a time.

use std::time::Duration;

use clap::{Args, Subcommand};
use futures::stream;
use longshore_proto::v1::{
    ChangeTaskRequest, KeepTaskRequest, RetargetTaskRequest, Task, TaskState, task_service_client::TaskServiceClient,
};

use super::{
    get,
    resume::Resume,
    wait::{Watch, within},
};
use crate::{
    Result,
    command::{Exit, Session},
    link::{Link, THROUGH_AN_OUTAGE, idempotency_key},
    output::{Progress, task as show},
    rpc, values,
};

#[derive(Args)]
pub struct Several {
    /// `42`, `ls-42`, or a UUID or its unambiguous prefix
    #[arg(required = true, value_name = "TASK")]
    pub tasks: Vec<String>,
}

#[derive(Subcommand)]
pub enum Change {
    /// Hold tasks until `task resume`; a running agent is stopped, and its edits are kept
    Pause {
        #[command(flatten)]
        which: Several,
        /// How long to wait for running tasks to hand their edits in; past it, the exit code is 10
        #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = values::duration)]
        timeout: Duration,
        /// Return as soon as the pause is recorded
        #[arg(long, conflicts_with = "timeout")]
        no_wait: bool,
    },
    /// Send on tasks that are paused or ended without success, from the work that they have
    Resume(Resume),
    /// Make a successor of each finished task, which starts afresh from the same brief
    Retry(Several),
    /// Make a successor of each task for another repo or base branch; one that is unfinished is cancelled
    Retarget {
        #[command(flatten)]
        which: Several,
        #[command(flatten)]
        target: Target,
    },
    /// Stop tasks; nothing more starts unless they are resumed
    Cancel(Several),
    /// Exempt tasks from retention and from `task delete`
    Keep {
        #[command(flatten)]
        which: Several,
        /// End the exemption
        #[arg(long)]
        undo: bool,
    },
    /// Delete finished tasks with their history, logs and work; a branch that was pushed stays
    Delete(Several),
}

#[derive(Args)]
#[group(required = true)]
pub struct Target {
    /// The repo to work on [default: the same]
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// The branch to start from [default: the repo's]
    #[arg(long, value_name = "BRANCH")]
    base_branch: Option<String>,
}

impl Change {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let connect = || session.connect();
        match self {
            Self::Pause { which, timeout, no_wait } => {
                pause(session, &connect().await?, &which.tasks, (!no_wait).then_some(timeout)).await
            }
            Self::Resume(resume) => resume.run(session).await,
            Self::Retry(Several { tasks }) => {
                let link = connect().await?;
                let retry = async |task: &String| link.call(rpc!(TaskServiceClient::retry_task, request(task))).await;
                session.change_each(&tasks, retry, successor).await
            }
            Self::Retarget { which, target: Target { repo, base_branch } } => {
                let link = connect().await?;
                let retarget = async |task: &String| {
                    let (task, repo, base_branch) = (task.clone(), repo.clone(), base_branch.clone());
                    let request = RetargetTaskRequest { idempotency_key: idempotency_key(), task, repo, base_branch };
                    link.call(rpc!(TaskServiceClient::retarget_task, request)).await
                };
                session.change_each(&which.tasks, retarget, successor).await
            }
            Self::Cancel(Several { tasks }) => {
                let link = connect().await?;
                let cancel = async |task: &String| link.call(rpc!(TaskServiceClient::cancel_task, request(task))).await;
                session.change_each(&tasks, cancel, show::summary).await
            }
            Self::Keep { which, undo } => {
                let link = connect().await?;
                let keep = async |task: &String| {
                    let request =
                        KeepTaskRequest { idempotency_key: idempotency_key(), task: task.clone(), keep: !undo };
                    link.call(rpc!(TaskServiceClient::keep_task, request)).await
                };
                let kept = if undo { "no longer kept" } else { "kept" };
                session.change_each(&which.tasks, keep, |task| format!("{} is {kept}", show::name(task.number))).await
            }
            Self::Delete(Several { tasks }) => delete(session, &connect().await?, &tasks).await,
        }
    }
}

fn request(task: &str) -> ChangeTaskRequest {
    ChangeTaskRequest { idempotency_key: idempotency_key(), task: task.to_owned() }
}

fn successor(task: &Task) -> String {
    let follows = task.predecessor.map(|number| format!(" (succeeds {})", show::name(number)));
    show::summary(task) + &follows.unwrap_or_default()
}

/// All are told before any is waited for.
async fn pause(session: &Session, link: &Link, tasks: &[String], wait: Option<Duration>) -> Result<Exit> {
    let mut results = Vec::new();
    for task in tasks {
        results.push(link.call(rpc!(TaskServiceClient::pause_task, request(task))).await);
    }
    let is_running = |task: &&mut Task| task.state() == TaskState::Running;
    let mut exit = Exit::SUCCESS;
    if let Some(limit) = wait {
        let progress = Progress::start(&session.output, "waiting for the edits to be handed in");
        let handed_in = async {
            for task in results.iter_mut().flatten().filter(is_running) {
                *task = after_its_attempt(link, task).await?;
            }
            Ok(())
        };
        let ended = within(Some(limit), handed_in).await?;
        drop(progress);
        if ended.is_none() {
            let message = "the wait timed out before every worker had handed its edits in";
            exit = session.time_out(message, "the pause stands; `longshore task wait TASK --for paused` waits on");
        }
    }
    Ok(exit.max(session.report_each(stream::iter(results), tasks.len() > 1, show::summary).await?))
}

/// The task may also have finished by then, or have been resumed.
async fn after_its_attempt(link: &Link, task: &Task) -> Result<Task> {
    let mut watch = Watch::start(link, &task.id, THROUGH_AN_OUTAGE).await?;
    while watch.task.state() == TaskState::Running && watch.task.attempts.len() <= task.attempts.len() {
        watch.advance(THROUGH_AN_OUTAGE).await?;
    }
    Ok(watch.task)
}

async fn delete(session: &Session, link: &Link, tasks: &[String]) -> Result<Exit> {
    let mut found = Vec::new();
    for task in tasks {
        found.push(get(link, task).await);
    }
    let describe = |task: &Task| {
        let unpushed = if task.head.is_some() && !task.pushed { " (its work was never pushed)" } else { "" };
        show::name(task.number) + unpushed
    };
    let doomed: Vec<_> = found.iter().flatten().map(describe).collect();
    if !doomed.is_empty() {
        session.confirm(&format!("delete {} for good", doomed.join(", ")))?;
    }
    let delete = async |task: &Result<Task>| {
        link.call(rpc!(TaskServiceClient::delete_task, request(&task.as_ref().map_err(Clone::clone)?.id))).await
    };
    session.change_each(&found, delete, |task| format!("Deleted {}", describe(task))).await
}
