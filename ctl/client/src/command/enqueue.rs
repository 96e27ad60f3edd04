//! `enqueue`, and the parts of it that `run` shares.

use std::path::PathBuf;

use clap::Args;
use longshore_proto::v1::{EnqueueRequest, Task, task_service_client::TaskServiceClient};
use longshore_runtime::problem::Problem;

use super::{
    Session,
    resource::{self, Registered},
};
use crate::{
    Result,
    brief::{Brief, Settings},
    checkout::{self, Checkout},
    input,
    link::{self, Link},
    output::task as show,
    rpc,
    values::{self, Pair},
};

#[derive(Args)]
pub struct Enqueue {
    #[command(flatten)]
    order: Order,
    /// Show the settings, the prompt and the workers that the task would get, and enqueue nothing
    #[arg(long)]
    dry_run: bool,
}

/// A brief and its settings, as flags give them.
#[derive(Args)]
pub struct Order {
    /// What the agent should do, in Markdown
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "brief_file")]
    pub brief: Option<String>,
    /// A file that holds the brief, or `-` for stdin. Its YAML front matter may set the flags below
    #[arg(long, value_name = "FILE")]
    pub brief_file: Option<PathBuf>,
    #[command(flatten)]
    pub settings: Settings,
}

impl Enqueue {
    pub async fn run(self, session: &Session) -> Result<()> {
        let mut brief = self.order.read()?;
        // Git starts first, and answers while the connection is made.
        let (author, link) = tokio::join!(biased; checkout::author(), session.connect());
        let link = link?;
        if brief.settings.repo.is_none()
            && let Ok(checkout) = Checkout::find().await
        {
            brief.settings.repo =
                repo_of(&checkout, &resource::repos(&link).await?).await?.map(|repo| repo.name.clone());
        }
        if self.dry_run {
            let preview = link.call(rpc!(TaskServiceClient::preview_task, request(brief, author))).await?;
            session.output.show(&preview, show::preview)?;
            session.output.note("Nothing was enqueued");
            return Ok(());
        }
        let task = submit(&link, brief, author).await?;
        session.output.show(&task, show::summary)?;
        let (repo, name) = (&task.repo, show::name(task.number));
        session.output.note(&format!("On the repo {repo}. Follow it with `longshore task logs {name} --follow`"));
        Ok(())
    }
}

impl Order {
    pub fn read(self) -> Result<Brief> {
        let document = match (&self.brief, &self.brief_file) {
            (Some(text), _) => input::argument("brief", text)?,
            (None, Some(path)) => input::read("brief", path)?,
            (None, None) => {
                return Err(Problem::invalid("no brief was given")
                    .hint("say what to do with --brief TEXT, or with --brief-file FILE (`-` for stdin)"));
            }
        };
        Brief::parse(&document, self.settings)
    }
}

/// The repo that is this checkout itself, or else its origin.
pub async fn repo_of<'a>(checkout: &Checkout, repos: &'a [Registered]) -> Result<Option<&'a Registered>> {
    let mut matches: Vec<_> = repos.iter().filter(|repo| checkout.is_at(&repo.url)).collect();
    if matches.is_empty()
        && let Some(origin) = checkout.origin().await
    {
        let origin = checkout::identity(&origin);
        matches.extend(repos.iter().filter(|repo| checkout::identity(&repo.url) == origin));
    }
    if matches.len() > 1 {
        let names: Vec<_> = matches.iter().map(|repo| repo.name.as_str()).collect();
        return Err(Problem::invalid(format!("several repos fit this checkout: {}", names.join(", ")))
            .hint("choose one with --repo"));
    }
    Ok(matches.pop())
}

fn request(Brief { settings, text }: Brief, author: (Option<String>, Option<String>)) -> EnqueueRequest {
    EnqueueRequest {
        idempotency_key: settings.idempotency_key.unwrap_or_else(link::idempotency_key),
        repo: settings.repo.unwrap_or_default(),
        brief: text,
        title: settings.title,
        workflow: settings.workflow,
        agent: settings.agent,
        model: settings.model,
        base_branch: settings.base_branch,
        base_commit: settings.base_commit,
        priority: settings.priority.unwrap_or_default(),
        tags: settings.tag,
        worker_labels: settings.worker_label.into_iter().map(|Pair(key, value)| (key, value)).collect(),
        max_retries: settings.max_retries,
        max_repairs: settings.max_repairs,
        max_time: settings.max_time.map(values::wire_duration),
        max_idle: settings.max_idle.map(values::wire_duration),
        author_name: author.0,
        author_email: author.1,
    }
}

pub async fn submit(link: &Link, brief: Brief, author: (Option<String>, Option<String>)) -> Result<Task> {
    let request = request(brief, author);
    let key = request.idempotency_key.clone();
    link.call(rpc!(TaskServiceClient::enqueue, request)).await.map_err(|problem| {
        if !problem.kind.is_transient() {
            return problem;
        }
        let key = values::shell_word(&key);
        problem
            .hint(format!("the task may have been made; with `--idempotency-key {key}` a repeat makes no second one"))
    })
}
