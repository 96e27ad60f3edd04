//! The newcomer's path: the deployment is on this machine, and the checkout itself is the repo.

use std::path::Path;

use longshore_client::{
    Result,
    brief::Settings,
    checkout::{Checkout, Untracked},
    command::{
        Session,
        resource::{self, Document, Registered, Repo},
    },
    contexts::LOCAL,
    link::Link,
    output::{Output, text},
};
use longshore_runtime::{
    digest,
    problem::{Kind, Problem},
};

use super::agent;
use crate::up::{self, Folder, Sandbox};

pub struct Local<'a> {
    folder: Folder,
    output: &'a Output,
    /// What `--sandbox` says.
    sandbox: Option<Sandbox>,
}

impl<'a> Local<'a> {
    /// The local deployment, up and ready. `None` where commands go to another server.
    pub async fn start_if_meant(
        session: &'a Session,
        checkout: &Result<Checkout>,
        settings: &Settings,
        sandbox: Option<Sandbox>,
    ) -> Result<Option<Self>> {
        match session.context()? {
            Some(name) if name != LOCAL && sandbox.is_some() => {
                Err(Problem::invalid(format!("--sandbox is for a local deployment, and the context is {name}"))
                    .hint(format!("leave it out, or add `--context {LOCAL}`")))
            }
            Some(name) if name != LOCAL => Ok(None),
            _ => {
                let local = Self { folder: Folder::locate()?, output: &session.output, sandbox };
                if !local.folder.is_set_up() {
                    check_first_run(checkout, settings).await?;
                }
                local.start().await?;
                Ok(Some(local))
            }
        }
    }

    /// As it last ran, but always with a worker.
    async fn start(&self) -> Result<()> {
        let last = self.folder.options()?;
        let last_sandbox = last.sandbox.unwrap_or(Sandbox::Bwrap);
        let mut options = last.under_variables()?;
        options.slots = options.slots.filter(|&slots| slots > 0);
        options.sandbox = self.sandbox.or(options.sandbox);
        let started = up::detach(&self.folder, &options, self.output).await?;
        if !started.already {
            let server = started.running.server;
            self.output.note(&format!("Started a local Longshore at {server}; `longshore down` stops it"));
        } else if self.sandbox.is_some_and(|sandbox| sandbox != last_sandbox) {
            return Err(Problem::wrong_state("the local Longshore is already up with another sandbox")
                .hint("run `longshore down` first"));
        }
        Ok(())
    }

    /// The checkout's repo, which is registered unless it is `known`, and which the local worker may work on.
    pub async fn admit(
        &self,
        link: &Link,
        checkout: &Checkout,
        known: Option<Registered>,
        repos: &[Registered],
    ) -> Result<Registered> {
        // A clone of another checkout is a checkout in its own right, and that one is its remote.
        let is_another_checkout =
            |repo: &Registered| !checkout.is_at(&repo.url) && Path::new(&repo.url).join(".git").exists();
        let repo = match known.filter(|repo| !is_another_checkout(repo)) {
            Some(repo) => repo,
            None => self.register(link, checkout, repos).await?,
        };
        if repo.allows_unsandboxed || self.folder.options()?.sandbox != Some(Sandbox::None) {
            return Ok(repo);
        }
        if self.sandbox != Some(Sandbox::None) {
            let name = &repo.name;
            return Err(Problem::wrong_state(format!(
                "the local worker has no sandbox, and the repo {name} does not allow that"
            ))
            .hint("add `--sandbox none` to let agents run on it with your own access to this machine"));
        }
        let mut patch = Document::default();
        patch.put(&["allow_unsandboxed"], Some(true));
        Ok(resource::set::<Repo>(link, repo.name, &patch).await?.into())
    }

    async fn register(&self, link: &Link, checkout: &Checkout, repos: &[Registered]) -> Result<Registered> {
        head(checkout).await?;
        let path = checkout.repository.to_string_lossy();
        let mut document = Document::default();
        document.put(&["url"], Some(&*path));
        let folder = checkout.repository.file_stem().unwrap_or_default().to_string_lossy();
        for name in names(&folder, &path).into_iter().filter(|name| repos.iter().all(|repo| repo.name != *name)) {
            match resource::add::<Repo>(link, name, &document).await {
                Ok(added) => {
                    self.output.note(&format!("Registered {path} as the repo {}", added.name));
                    return Ok(added.into());
                }
                // Another `run` has just taken the name, perhaps for this same checkout.
                Err(problem) if problem.kind == Kind::WrongState => {
                    if let Some(repo) = resource::repos(link).await?.into_iter().find(|it| checkout.is_at(&it.url)) {
                        return Ok(repo);
                    }
                }
                Err(problem) => return Err(problem),
            }
        }
        Err(Problem::wrong_state(format!("the repo names that {path} would get are taken"))
            .hint("add it yourself with `longshore repo add NAME --url .`"))
    }
}

/// Refuses, before anything is started, a first run that could not work.
async fn check_first_run(checkout: &Result<Checkout>, settings: &Settings) -> Result<()> {
    if let Some(repo) = &settings.repo {
        return Err(Problem::new(
            Kind::NotAuthenticated,
            format!("you are not logged in to a server that has the repo {repo}"),
        )
        .hint(
            "`longshore login TOKEN` joins your team's; without --repo, this works on the checkout that you are in",
        ));
    }
    head(checkout.as_ref().map_err(Problem::clone)?).await?;
    match &settings.agent {
        Some(name) => agent::check_usable(name),
        None => agent::choose().map(drop),
    }
}

/// The folder's name, and for when that is taken, the same with a mark of the path.
fn names(folder: &str, path: &str) -> [String; 2] {
    let name: String = slug::slugify(folder).chars().take(40).collect();
    let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("repo");
    [name.to_owned(), format!("{name}-{}", &digest::sha256(path.as_bytes())[..8])]
}

/// Makes the task start where the person stands, unless they chose a base.
pub async fn start_from_head(checkout: &Checkout, settings: &mut Settings, output: &Output) -> Result<()> {
    if settings.base_branch.is_some() || settings.base_commit.is_some() {
        return Ok(());
    }
    let head = head(checkout).await?;
    let uncommitted = checkout.uncommitted(Untracked::Counted).await?;
    if uncommitted > 0 {
        let (paths, head) = (text::count(uncommitted, "path"), text::short_commit(&head));
        let message = format!("the agent will not see your uncommitted edits to {paths}: it starts from HEAD, {head}");
        output.warn(&message, Some("commit them first if they matter to the task"));
    }
    settings.base_branch = checkout.branch().await;
    settings.base_commit = Some(head);
    Ok(())
}

async fn head(checkout: &Checkout) -> Result<String> {
    let head = checkout.commit("HEAD").await;
    head.ok_or_else(|| Problem::invalid("this checkout has no commits yet").hint("make a first commit to start from"))
}
