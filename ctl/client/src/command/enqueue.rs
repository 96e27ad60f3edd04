//! `enqueue`, and the parts of it that `run` shares.

use std::path::{Path, PathBuf};

use clap::Args;
use longshore_proto::v1::{EnqueueRequest, Preview, Task, TaskState, task_service_client::TaskServiceClient};
use longshore_runtime::{digest, problem::Problem};

use super::{
    Session,
    resource::{self, Registered},
};
use crate::{
    Result,
    brief::{Brief, Settings},
    checkout::{self, Author, Checkout},
    input,
    link::Link,
    output::{self, task as show},
    rpc, values,
};

#[derive(Args)]
pub struct Enqueue {
    #[command(flatten)]
    order: Order,
    #[command(flatten)]
    pub(super) tickets: super::ticket::Source,
    /// A file of up to 10,000 tasks, one JSON object a line, or `-` for stdin. The other flags are their defaults
    #[arg(long, value_name = "FILE", conflicts_with_all = ["brief", "brief_file", "expect_digest", "title"])]
    batch: Option<PathBuf>,
    /// Show the settings, the stages, the contract, the prompt and the workers that the task would get, and enqueue nothing.
    /// With --batch, show what would become of each line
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
    /// Refuse the brief unless this is the SHA-256 of its whole text, as `--dry-run` and `sha256sum` show it
    #[arg(long, value_name = "SHA256", value_parser = digest::parse)]
    pub expect_digest: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
}

impl Enqueue {
    pub async fn run_tickets(self, session: &Session) -> Result<super::Exit> {
        self.tickets.enqueue(session, self.order.settings, self.dry_run).await
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        if let Some(path) = &self.batch {
            return super::batch::run(session, path, self.order.settings, self.dry_run).await;
        }
        let mut brief = self.order.read()?;
        // Git starts first, and answers while the connection is made.
        let (author, link) = tokio::join!(biased; checkout::author(), session.connect());
        let link = link?;
        default_repo(&link, &mut brief.settings).await?;
        let request = request(brief, author)?;
        if self.dry_run {
            return show_preview(session, &link, request).await;
        }
        let task = submit(&link, request).await?;
        session.output.show(&task, show::summary)?;
        let (repo, name) = (&task.repo, show::name(task.number));
        session.output.note(&match task.state() {
            TaskState::Draft => format!("On the repo {repo}. Queue it with `longshore task start {name}`"),
            _ => format!("On the repo {repo}. Follow it with `longshore task logs {name} --follow`"),
        });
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
        let brief = Brief::parse_in(
            self.brief_file.as_deref().and_then(Path::parent).unwrap_or(Path::new("")),
            &document,
            self.settings,
        )?;
        check_digest(&brief.digest, self.expect_digest.as_deref())?;
        Ok(brief)
    }
}

pub fn check_digest(digest: &str, expected: Option<&str>) -> Result<()> {
    match expected.map(digest::parse).transpose().map_err(Problem::invalid)?.filter(|expected| expected != digest) {
        Some(expected) => Err(Problem::wrong_state(format!("the brief's digest is {digest}, and not {expected}"))
            .hint("it is not the text that the digest was taken of; read it again before you hand it in")),
        None => Ok(()),
    }
}

/// Where the settings name no repo, that of the checkout which the command runs in.
pub async fn default_repo(link: &Link, settings: &mut Settings) -> Result<()> {
    if settings.repo.is_none()
        && settings.parent.is_none()
        && !link.is_a_managers()
        && let Ok(checkout) = Checkout::find().await
    {
        settings.repo = repo_of(&checkout, &resource::repos(link).await?).await?.map(|repo| repo.name.clone());
    }
    Ok(())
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

pub fn request(brief: Brief, (author_name, author_email): Author) -> Result<EnqueueRequest> {
    Ok(EnqueueRequest { author_name, author_email, ..brief.request()? })
}

/// For a task whose brief is a ticket or a pull request, to which `text` is added.
pub fn beside(settings: Settings, text: String, author: Author) -> Result<EnqueueRequest> {
    Ok(EnqueueRequest { brief_digest: None, ..request(Brief { settings, text, digest: String::new() }, author)? })
}

pub async fn preview(link: &Link, request: EnqueueRequest) -> Result<Preview> {
    link.call(rpc!(TaskServiceClient::preview_task, request)).await
}

pub async fn show_preview(session: &Session, link: &Link, request: EnqueueRequest) -> Result<()> {
    session.output.show(&preview(link, request).await?, output::preview::preview)?;
    session.output.note("Nothing was enqueued");
    Ok(())
}

pub async fn submit(link: &Link, request: EnqueueRequest) -> Result<Task> {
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
