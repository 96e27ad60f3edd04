//! Following a task to its end: its log and its state together.

use std::time::Duration;

use longshore_proto::v1::{ReadLogRequest, Task, TaskState};

use super::{
    Exit, Session,
    task::{logs, wait::Watch},
};
use crate::{
    Result,
    link::{BRIEFLY, Link},
    output::Progress,
};

/// A log normally ends with its task. It may not, if somebody answers a question at once.
const LOG_DRAIN: Duration = Duration::from_secs(5);

/// Waits as `task wait` does, while people also see the log. The task is returned, not printed.
pub async fn follow(session: &Session, link: &Link, task: &Task) -> Result<(Task, Exit)> {
    let output = &session.output;
    let progress = Progress::start(output, &task.reason);
    let mut last_hint = None;
    let settled = async {
        let mut watch = Watch::start(link, &task.id, BRIEFLY).await?;
        let exit = watch.until(None, |task| {
            progress.say(&task.reason);
            // A queued task has a hint when it is stuck, such as when no worker can run it.
            if task.state() == TaskState::Queued && task.hint.is_some() && task.hint != last_hint {
                progress.aside(|| output.warn(&task.reason, task.hint.as_deref()));
                last_hint.clone_from(&task.hint);
            }
        });
        let exit = exit.await?;
        Ok((watch.task, exit))
    };
    if output.is_json() {
        return settled.await;
    }
    let request = ReadLogRequest { task: task.id.clone(), follow: true, ..Default::default() };
    let log = async {
        if let Err(problem) = logs::print(output, link, request, Some(&progress)).await {
            progress.aside(|| output.warn(&format!("the log broke off: {problem}"), None));
        }
    };
    tokio::pin!(settled, log);
    tokio::select! {
        ended = &mut settled => {
            let _ = tokio::time::timeout(LOG_DRAIN, log).await;
            ended
        }
        () = &mut log => settled.await,
    }
}
