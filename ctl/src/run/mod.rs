//! `run`: enqueue a brief and follow it, first setting up whatever is missing.

mod agent;
mod checks;
mod local;

use clap::Args;
use longshore_client::{
    Result,
    checkout::{self, Checkout},
    command::{
        Exit, Session,
        enqueue::{self, Enqueue},
        follow::follow,
        resource::{self, Registered},
    },
    contexts::LOCAL,
    output::{Output, task as show},
};
use longshore_proto::v1::{Task, TaskState};
use longshore_runtime::problem::Problem;

use crate::{
    daemon,
    up::{Folder, Sandbox},
};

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
        let Self { words, mut enqueue, sandbox } = self;
        let output = &session.output;
        match words {
            Some(name) if !name.contains(char::is_whitespace) && std::path::Path::new(&name).is_file() => {
                output.note(&format!("Reading the brief from {name}"));
                enqueue.brief_file = Some(name.into());
            }
            words => enqueue.brief = words.or(enqueue.brief),
        }
        let mut brief = enqueue.read()?;
        let checkout = Checkout::find().await;

        let folder = Folder::locate()?;
        let context = session.context()?;
        let is_local = context.as_deref().is_none_or(|name| name == LOCAL);
        if is_local {
            if !folder.is_set_up() {
                local::check_first_run(&checkout, &brief.settings).await?;
            }
            local::start(&folder, sandbox, output).await?;
        } else if sandbox.is_some() {
            return Err(Problem::invalid(
                "--sandbox is for a local deployment, and this command goes to another server",
            )
            .hint(format!("leave it out, or add `--context {LOCAL}`")));
        }

        let link = session.connect().await?;
        let repos = resource::repos(&link).await?;
        let mut repo = match (&brief.settings.repo, &checkout) {
            (Some(name), _) => repos.iter().find(|repo| repo.name == *name).cloned(),
            (None, Ok(checkout)) => enqueue::repo_of(checkout, &repos).await?.cloned(),
            (None, Err(_)) => repos.first().filter(|_| repos.len() == 1).cloned(),
        };
        if is_local {
            if brief.settings.agent.is_none() && repo.as_ref().is_none_or(|repo| repo.agent.is_none()) {
                brief.settings.agent = Some(agent::choose()?);
            }
            if let (None, Ok(checkout)) = (&brief.settings.repo, &checkout) {
                let deployment = local::Deployment { link: &link, folder: &folder, output };
                repo = Some(deployment.admit(checkout, repo, &repos, sandbox).await?);
            }
        }
        let own = checkout.ok().filter(|checkout| repo.as_ref().is_some_and(|repo| checkout.is_at(&repo.url)));
        if let Some(checkout) = &own {
            local::start_from_head(checkout, &mut brief.settings, output).await?;
        }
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
        advise(output, &task, repo.as_ref(), own.as_ref());
        Ok(exit)
    }
}

/// What to do next. `own` is the checkout, where it is itself the task's repo.
fn advise(output: &Output, task: &Task, repo: Option<&Registered>, own: Option<&Checkout>) {
    if task.head.is_none() || task.state() != TaskState::Finished {
        return;
    }
    let name = show::name(task.number);
    output.note(&match own {
        Some(_) if task.pushed => format!("\nThe work is on the local branch {}", task.branch),
        _ => format!("\nGet the work with `longshore task checkout {name}`"),
    });
    output.note(&format!("Read it with `longshore task diff {name}`"));
    if let Some(repo) = repo.filter(|repo| task.checks.is_empty() && !repo.has_checks) {
        let suggestion = checks::suggestion(repo, own.map(|checkout| checkout.root.as_path()));
        output.warn("no checks ran, so nothing has tested this change", Some(&suggestion));
    }
}
