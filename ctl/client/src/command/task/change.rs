//! The verbs that change several tasks at a time.

use clap::{Args, Subcommand};
use longshore_proto::v1::{
    CancelTaskRequest, ChangeTaskRequest, KeepTaskRequest, RetargetTaskRequest, StartTaskRequest, Task,
    task_service_client::TaskServiceClient,
};
use longshore_runtime::digest;

use super::{
    get,
    halt::{Halt, HandIn},
    resume::Resume,
};
use crate::{
    Result,
    command::{Exit, Session},
    link::{Link, idempotency_key},
    output::task as show,
    rpc,
};

#[derive(Args)]
pub struct Several {
    /// `42`, `ls-42`, or a UUID or its unambiguous prefix
    #[arg(required = true, value_name = "TASK")]
    pub tasks: Vec<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Change {
    /// Queue drafts
    Start {
        #[command(flatten)]
        which: Several,
        /// Only if the brief has this digest, as `task get` shows it
        #[arg(long, value_name = "SHA256", value_parser = digest::parse)]
        expect_digest: Option<String>,
    },
    /// Call the agent's work done as it stands; it goes on through its checks, review and push
    Finish {
        #[command(flatten)]
        which: Several,
        #[command(flatten)]
        hand_in: HandIn,
    },
    /// Hold tasks until `task resume`; a running agent is stopped, and its edits are kept
    Pause {
        #[command(flatten)]
        which: Several,
        #[command(flatten)]
        hand_in: HandIn,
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
    Cancel {
        #[command(flatten)]
        which: Several,
        /// Close their pull requests too, which otherwise stay open
        #[arg(long)]
        close_pr: bool,
    },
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
            Self::Start { which, expect_digest } => {
                let link = connect().await?;
                let start = async |task: &String| {
                    let (task, expect_digest) = (task.clone(), expect_digest.clone());
                    let request =
                        StartTaskRequest { idempotency_key: idempotency_key(), task, expect_digest, supervised: false };
                    link.call(rpc!(TaskServiceClient::start_task, request)).await
                };
                session.change_each(&which.tasks, start, show::summary).await
            }
            Self::Finish { which, hand_in } => hand_in.run(session, &which.tasks, Halt::Finish).await,
            Self::Pause { which, hand_in } => hand_in.run(session, &which.tasks, Halt::Pause).await,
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
            Self::Cancel { which: Several { tasks }, close_pr } => {
                let link = connect().await?;
                let cancel = async |task: &String| {
                    let request =
                        CancelTaskRequest { idempotency_key: idempotency_key(), task: task.clone(), close_pr };
                    link.call(rpc!(TaskServiceClient::cancel_task, request)).await
                };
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

pub fn request(task: &str) -> ChangeTaskRequest {
    ChangeTaskRequest { idempotency_key: idempotency_key(), task: task.to_owned() }
}

fn successor(task: &Task) -> String {
    let follows = task.predecessor.map(|number| format!(" (succeeds {})", show::name(number)));
    show::summary(task) + &follows.unwrap_or_default()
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
