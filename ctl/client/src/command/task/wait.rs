//! `task wait`.

use std::time::{Duration, Instant};

use clap::Args;
use longshore_proto::v1::{GetTaskRequest, Task, TaskState, task_service_client::TaskServiceClient};
use longshore_runtime::problem::{Kind, Problem};
use longshore_runtime::word::Word;
use tonic::Streaming;

use super::{Which, present};
use crate::{
    Result,
    command::{Exit, Session},
    link::{BRIEFLY, Link, Patience, THROUGH_AN_OUTAGE},
    output::{Output, Progress, task as show},
    rpc,
    values::{self, is_success},
};

/// Even the shortest timeout leaves time to ask once, so that `--timeout 0s` tells how a task stands.
const FIRST_LOOK: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    which: Which,
    /// Return as soon as the task is in this state. `finished` also waits through questions
    #[arg(long = "for", value_name = "STATE", value_parser = values::one_of::<TaskState>(), ignore_case = true)]
    state: Option<TaskState>,
    /// Give up after this long, with exit code 10; the task goes on
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
}

impl Wait {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (output, began) = (&session.output, Instant::now());
        let left = |limit: Duration| limit.saturating_sub(began.elapsed());
        let first_look = || self.timeout.map(|limit| left(limit.max(FIRST_LOOK)));
        let unseen = || {
            let message = "the wait timed out before the server said how the task stands";
            Ok(session.time_out(message, "`longshore status` says whether the server is ready"))
        };
        let Some(link) = within(first_look(), session.connect()).await? else { return unseen() };
        let patience = if self.timeout.is_some() { THROUGH_AN_OUTAGE } else { BRIEFLY };
        let Some(mut watch) = within(first_look(), Watch::start(&link, &self.which.task, patience)).await? else {
            return unseen();
        };
        let progress = Progress::start(output, "");
        let settled = watch.until(self.state, narrate(output, &progress));
        let exit = within(self.timeout.map(left), settled).await?.unwrap_or(Exit::TIMED_OUT);
        drop(progress);
        let task = &watch.task;
        if exit == Exit::TIMED_OUT {
            output.show(task, show::details)?;
            let name = show::name(task.number);
            let message = format!("the wait timed out while {name} was {}", task.state().word());
            session.time_out(&message, &format!("it goes on; `longshore task explain {name}` says more"));
        } else {
            present(session, &link, task).await?;
        }
        Ok(exit)
    }
}

/// Tells how a task stands, and warns once of each hold-up that only a person can end.
pub fn narrate(output: &Output, progress: &Progress) -> impl FnMut(&Task) {
    let mut last = None;
    move |task| {
        progress.say(&task.reason);
        let name = show::name(task.number);
        let (message, hint) = match (task.state(), &task.hint) {
            (TaskState::Paused, _) => {
                (format!("{name} is paused, and this waits on"), format!("`longshore task resume {name}` sends it on"))
            }
            (TaskState::Draft, _) => {
                (format!("{name} is a draft, and this waits on"), format!("`longshore task start {name}` queues it"))
            }
            // A queued task has a hint when it is stuck, such as when no worker can run it.
            (TaskState::Queued, Some(hint)) => (task.reason.clone(), hint.clone()),
            _ => return last = None,
        };
        if last.as_ref() != Some(&hint) {
            progress.aside(|| output.warn(&message, Some(&hint)));
            last = Some(hint);
        }
    }
}

/// `None` if the time runs out first.
pub async fn within<T>(limit: Option<Duration>, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.ok().transpose(),
        None => work.await.map(Some),
    }
}

/// How a wait for `wanted` ends once the task looks like this, if it does.
fn ending(task: &Task, wanted: Option<TaskState>) -> Option<Exit> {
    match task.state() {
        TaskState::Finished if is_success(task.outcome()) => Some(Exit::SUCCESS),
        TaskState::Finished => Some(Exit::UNSUCCESSFUL),
        state if wanted == Some(state) => Some(Exit::SUCCESS),
        _ if wanted == Some(TaskState::Finished) => None,
        TaskState::NeedsInput => Some(Exit::NEEDS_INPUT),
        TaskState::PrOpen => Some(Exit::SUCCESS),
        _ => None,
    }
}

/// A task's changes, across restarts of the server.
pub struct Watch<'a> {
    link: &'a Link,
    stream: Option<Streaming<Task>>,
    /// As last seen.
    pub task: Task,
}

impl<'a> Watch<'a> {
    pub async fn start(link: &'a Link, task: &str, patience: Duration) -> Result<Self> {
        let mut watch = Self { link, stream: None, task: Task { id: task.to_owned(), ..Task::default() } };
        watch.advance(patience).await?;
        Ok(watch)
    }

    pub async fn until(&mut self, wanted: Option<TaskState>, mut seen: impl FnMut(&Task)) -> Result<Exit> {
        loop {
            if let Some(exit) = ending(&self.task, wanted) {
                return Ok(exit);
            }
            seen(&self.task);
            self.advance(THROUGH_AN_OUTAGE).await?;
        }
    }

    pub async fn advance(&mut self, limit: Duration) -> Result<()> {
        let mut patience = Patience::new(limit);
        loop {
            match self.receive().await {
                Ok(task) => {
                    self.task = task;
                    return Ok(());
                }
                Err(problem) => self.link.recover(problem, &mut patience).await?,
            }
        }
    }

    async fn receive(&mut self) -> Result<Task> {
        let request = GetTaskRequest { task: self.task.id.clone() };
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.link.call_once(rpc!(TaskServiceClient::watch_task, request)).await?,
        };
        let task = stream.message().await?;
        let task = task.ok_or_else(|| Problem::new(Kind::CannotConnect, "the server stopped reporting on the task"))?;
        self.stream = Some(stream);
        Ok(task)
    }
}

#[cfg(test)]
mod tests {
    use TaskState::*;
    use longshore_proto::v1::Outcome;

    use super::*;

    #[test]
    fn a_wait_ends_when_the_state_is_reached_or_out_of_reach() {
        let open = Outcome::Unspecified;
        for (state, outcome, wanted, expected) in [
            (Running, open, None, None),
            (NeedsInput, open, None, Some(9)),
            (PrOpen, open, None, Some(0)),
            (Finished, Outcome::NoChange, None, Some(0)),
            (Finished, Outcome::Cancelled, None, Some(8)),
            (Queued, open, Some(Running), None),
            (Running, open, Some(Running), Some(0)),
            (NeedsInput, open, Some(Running), Some(9)),
            (Finished, Outcome::Failed, Some(Running), Some(8)),
            (NeedsInput, open, Some(NeedsInput), Some(0)),
            (NeedsInput, open, Some(Finished), None),
            (Finished, Outcome::CheckFailed, Some(Finished), Some(8)),
        ] {
            let task = Task { state: state.into(), outcome: outcome.into(), ..Task::default() };
            assert_eq!(ending(&task, wanted), expected.map(Exit), "{state:?} {outcome:?} for {wanted:?}");
        }
    }
}
