//! `run`: enqueue a brief and follow it, first setting up whatever is missing.

mod agent;
mod checks;
mod local;

use std::path::Path;

use clap::Args;
use local::Local;
use longshore_client::{
    Result,
    brief::Brief,
    checkout::{self, Checkout},
    command::{
        Exit, Session,
        enqueue::{self, Enqueue},
        follow::follow,
        resource::{self, Registered},
    },
    output::{Output, task as show},
};
use longshore_proto::v1::{Task, TaskState};

use crate::{daemon, up::Sandbox};

#[derive(Args)]
pub struct Run {
    /// What the agent should do; or the name of a file that says so, or `-` for stdin
    #[arg(value_name = "BRIEF", conflicts_with_all = ["brief", "brief_file"])]
    words: Option<String>,
    #[command(flatten)]
    enqueue: Enqueue,
    /// The sandbox of a local deployment that this starts. `none` also lets this checkout's tasks run without one
    #[arg(long)]
    sandbox: Option<Sandbox>,
}

impl Run {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (output, sandbox) = (&session.output, self.sandbox);
        let mut brief = self.read(output)?;
        let checkout = Checkout::find().await;
        let local = Local::start_if_meant(session, &checkout, &brief.settings, sandbox).await?;
        let link = session.connect().await?;
        let checkout = checkout.ok();

        let repos = resource::repos(&link).await?;
        let mut repo = match (&brief.settings.repo, &checkout) {
            (Some(name), _) => repos.iter().find(|repo| repo.name == *name).cloned(),
            (None, Some(checkout)) => enqueue::repo_of(checkout, &repos).await?.cloned(),
            (None, None) => repos.first().filter(|_| repos.len() == 1).cloned(),
        };
        if let Some(local) = &local {
            if let (None, Some(checkout)) = (&brief.settings.repo, &checkout) {
                repo = Some(local.admit(&link, checkout, repo, &repos).await?);
            }
            if brief.settings.agent.is_none() && repo.as_ref().is_some_and(|repo| repo.agent.is_none()) {
                brief.settings.agent = Some(agent::choose()?);
            }
        }
        if let (Some(checkout), Some(repo)) = (&checkout, &repo)
            && checkout.is_at(&repo.url)
        {
            local::start_from_head(checkout, &mut brief.settings, output).await?;
        }
        // Only then do the checkout's files say anything about the repo.
        let checkout =
            checkout.filter(|it| brief.settings.repo.is_none() || repo.iter().any(|repo| it.is_at(&repo.url)));
        brief.settings.repo = brief.settings.repo.or(repo.as_ref().map(|repo| repo.name.clone()));

        // From here on there may be a task, and Ctrl-C must say so.
        let interrupt = daemon::on_signal()?;
        let task = enqueue::submit(&link, brief, checkout::author().await).await?;
        let name = show::name(task.number);
        output
            .note(&format!("{name} is queued for {} on the repo {}. Ctrl-C leaves it running", task.agent, task.repo));
        let Some(followed) = interrupt.run_until_cancelled(follow(session, &link, &task)).await else {
            let hint = format!(
                "follow it with `longshore task logs {name} -f`, or stop it with `longshore task cancel {name}`"
            );
            output.warn(&format!("detached from {name}, which goes on"), Some(&hint));
            return Ok(Exit::INTERRUPTED);
        };
        let (task, exit) = followed?;
        output.show(&task, |task| format!("\n{}", show::details(task)))?;
        advise(output, &task, repo.as_ref(), checkout.as_ref());
        Ok(exit)
    }

    fn read(self, output: &Output) -> Result<Brief> {
        let Self { words, mut enqueue, .. } = self;
        match words {
            // Nobody means a file's name as the whole of a brief.
            Some(name) if Path::new(&name).is_file() => {
                output.note(&format!("Reading the brief from {name}"));
                enqueue.brief_file = Some(name.into());
            }
            words => enqueue.brief = words.or(enqueue.brief),
        }
        enqueue.read()
    }
}

/// What to do next.
fn advise(output: &Output, task: &Task, repo: Option<&Registered>, checkout: Option<&Checkout>) {
    if task.head.is_none() || task.state() != TaskState::Finished {
        return;
    }
    let name = show::name(task.number);
    output.note(&match checkout.zip(repo) {
        Some((checkout, repo)) if task.pushed && checkout.is_at(&repo.url) => {
            format!("\nThe work is on the local branch {}", task.branch)
        }
        _ => format!("\nGet the work with `longshore task checkout {name}`"),
    });
    output.note(&format!("Read it with `longshore task diff {name}`"));
    if let Some(repo) = repo.filter(|repo| task.checks.is_empty() && !repo.has_checks) {
        let suggestion = checks::suggestion(repo, checkout.map(|checkout| checkout.root.as_path()));
        output.warn("no checks ran, so nothing has tested this change", Some(&suggestion));
    }
}
