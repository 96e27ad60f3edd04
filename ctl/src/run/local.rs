//! The newcomer's path: the deployment is on this machine, and the checkout itself is the repo.

use longshore_client::{
    Result,
    brief::Settings,
    checkout::{Checkout, Untracked},
    command::resource::{self, Document, Registered, Repo},
    link::Link,
    output::{Output, text},
};
use longshore_runtime::{
    digest,
    problem::{Kind, Problem},
};

use super::agent;
use crate::up::{self, Folder, Sandbox};

/// Refuses, before anything is started, a first run that could not work.
pub async fn check_first_run(checkout: &Result<Checkout>, settings: &Settings) -> Result<()> {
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

/// Starts the local deployment unless it is up, as it last ran but always with a worker.
pub async fn start(folder: &Folder, sandbox: Option<Sandbox>, output: &Output) -> Result<()> {
    let mut options = folder.options()?;
    let last_sandbox = options.sandbox.unwrap_or(Sandbox::Bwrap);
    options = options.under_variables()?;
    options.slots = options.slots.filter(|&slots| slots > 0);
    options.sandbox = sandbox.or(options.sandbox);
    let started = up::detach(folder, &options, output).await?;
    if !started.already {
        output.note(&format!("Started a local Longshore at {}; `longshore down` stops it", started.running.server));
    } else if sandbox.is_some_and(|sandbox| sandbox != last_sandbox) {
        return Err(Problem::wrong_state("the local Longshore is already up with another sandbox")
            .hint("run `longshore down` first"));
    }
    Ok(())
}

pub struct Deployment<'a> {
    pub link: &'a Link,
    pub folder: &'a Folder,
    pub output: &'a Output,
}

impl Deployment<'_> {
    /// The checkout's repo, which is registered unless it is `known`, and which the local worker may work on.
    pub async fn admit(
        &self,
        checkout: &Checkout,
        known: Option<Registered>,
        repos: &[Registered],
        sandbox: Option<Sandbox>,
    ) -> Result<Registered> {
        let repo = match known {
            Some(repo) => repo,
            None => self.register(checkout, repos).await?,
        };
        if repo.allows_unsandboxed || self.folder.options()?.sandbox != Some(Sandbox::None) {
            return Ok(repo);
        }
        if sandbox != Some(Sandbox::None) {
            let name = &repo.name;
            return Err(Problem::wrong_state(format!(
                "the local worker has no sandbox, and the repo {name} does not allow that"
            ))
            .hint("add `--sandbox none` to let agents run on it with your own access to this machine"));
        }
        let mut patch = Document::default();
        patch.put(&["allow_unsandboxed"], Some(true));
        Ok(resource::set::<Repo>(self.link, repo.name, &patch).await?.into())
    }

    async fn register(&self, checkout: &Checkout, repos: &[Registered]) -> Result<Registered> {
        head(checkout).await?;
        let path = checkout.repository.to_string_lossy();
        let mut document = Document::default();
        document.put(&["url"], Some(&*path));
        let folder = checkout.repository.file_stem().unwrap_or_default().to_string_lossy();
        for name in names(&folder, &path).into_iter().filter(|name| repos.iter().all(|repo| repo.name != *name)) {
            match resource::add::<Repo>(self.link, name, &document).await {
                Ok(added) => {
                    self.output.note(&format!("Registered {path} as the repo {}", added.name));
                    return Ok(added.into());
                }
                // Another `run` has just taken the name, perhaps for this same checkout.
                Err(problem) if problem.kind == Kind::WrongState => {
                    if let Some(repo) = resource::repos(self.link).await?.into_iter().find(|it| checkout.is_at(&it.url))
                    {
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
