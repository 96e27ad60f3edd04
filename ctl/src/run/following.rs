//! From the enqueue on: the log, the result and what to do next.

use longshore_client::{
    Result,
    checkout::Checkout,
    command::{
        Exit, Session,
        follow::{follow, print_document},
        resource::Registered,
        task::attach,
    },
    link::Link,
    output::{Output, task as show},
    terminal::End,
};
use longshore_proto::v1::{Task, TaskState};

use super::{checks, local::Local};
use crate::daemon;

/// What is known of where the task works.
#[derive(Default)]
pub struct Scene<'a> {
    pub local: Option<Local<'a>>,
    pub repo: Option<Registered>,
    /// Unless it has nothing to do with the repo.
    pub checkout: Option<Checkout>,
}

impl Scene<'_> {
    pub async fn follow(
        self,
        session: &Session,
        link: &Link,
        enqueue: impl Future<Output = Result<Task>>,
    ) -> Result<Exit> {
        let (Self { local, repo, checkout }, output) = (self, &session.output);
        // From here on there may be a task, and Ctrl-C must say so.
        let interrupt = daemon::on_signal()?;
        let task = enqueue.await?;
        let name = show::name(task.number);
        let queued = format!("{name} is queued for {} on the repo {}", task.agent, task.repo);
        if task.terminal.is_none() {
            output.note(&format!("{queued}. Ctrl-C leaves it running"));
        } else if output.is_json() || attach::require_terminal().is_err() {
            output.note(&format!("{queued}. Join its agent with `longshore task attach {name}`"));
        } else {
            output.note(&queued);
            let options = attach::Options { rejoin: true, ..attach::Options::default() };
            if let End::Detached = attach::attach(session, link, &task.id, options).await? {
                return Ok(Exit::INTERRUPTED);
            }
        }
        let Some(followed) = interrupt.run_until_cancelled(follow(session, link, &task)).await else {
            let hint = format!(
                "follow it with `longshore task logs {name} -f`, or stop it with `longshore task cancel {name}`"
            );
            output.warn(&format!("detached from {name}, which goes on"), Some(&hint));
            return Ok(Exit::INTERRUPTED);
        };
        let (task, exit) = followed?;
        output.show(&task, |task| format!("\n{}", show::details(task)))?;
        print_document(session, link, &task).await?;
        if let Some(local) = &local {
            local.advise_on_credentials(&task);
        }
        advise(output, &task, repo.as_ref(), checkout.as_ref());
        Ok(exit)
    }
}

/// What to do next.
fn advise(output: &Output, task: &Task, repo: Option<&Registered>, checkout: Option<&Checkout>) {
    if task.head.is_none() || task.state() != TaskState::Finished {
        return;
    }
    let name = show::name(task.number);
    let is_own = checkout.zip(repo).is_some_and(|(checkout, repo)| checkout.is_at(&repo.url));
    output.note(&if task.pushed && is_own {
        format!("\nThe work is on the local branch {}", task.branch)
    } else {
        format!("\nGet the work with `longshore task checkout {name}`")
    });
    output.note(&format!("Read it with `longshore task diff {name}`"));
    if let Some(repo) = repo.filter(|repo| task.checks.is_empty() && !repo.has_checks) {
        let suggestion = checks::suggestion(repo, checkout.map(|checkout| checkout.root.as_path()));
        output.warn("no checks ran, so nothing has tested this change", Some(&suggestion));
    }
}
