//! The newcomer's path: the deployment is on this machine, and the checkout itself is the repo.

use std::path::Path;

use longshore_client::{
    Result,
    brief::Settings,
    checkout::Checkout,
    command::{
        Session,
        resource::{self, Agent, Document, Registered, Repo},
        worker,
    },
    contexts::LOCAL,
    link::Link,
    output::Output,
};
use longshore_proto::v1::Task;
use longshore_runtime::{
    digest,
    problem::{Kind, Problem},
};

use super::{agent, base};
use crate::up::{self, Agents, Folder, Options, Place, Sandbox};

pub struct Local<'a> {
    folder: Folder,
    output: &'a Output,
    /// What `--sandbox` says.
    sandbox: Option<Sandbox>,
    /// Nothing may be started or registered.
    dry_run: bool,
}

impl<'a> Local<'a> {
    /// The local deployment, up and ready. `None` where commands go to another server.
    pub async fn start_if_meant(
        session: &'a Session,
        checkout: &Result<Checkout>,
        settings: &Settings,
        sandbox: Option<Sandbox>,
        dry_run: bool,
    ) -> Result<Option<Self>> {
        match session.context()? {
            Some(name) if name != LOCAL && sandbox.is_some() => {
                Err(Problem::invalid(format!("--sandbox is for a local deployment, and the context is {name}"))
                    .hint(format!("leave it out, or add `--context {LOCAL}`")))
            }
            Some(name) if name != LOCAL => Ok(None),
            _ => {
                let local = Self { folder: Folder::locate()?, output: &session.output, sandbox, dry_run };
                if !local.folder.is_set_up() {
                    check_first_run(checkout, settings).await?;
                }
                if !dry_run {
                    local.start().await?;
                } else if local.folder.running()?.is_none() {
                    return Err(Problem::wrong_state("the local Longshore is not up, and a dry run starts nothing")
                        .hint("start it with `longshore up --detach`"));
                }
                Ok(Some(local))
            }
        }
    }

    /// As it last ran, but always with a worker, and without a sandbox only if that is asked for again.
    async fn start(&self) -> Result<()> {
        let mut options = Options { sandbox: None, ..self.folder.options()? }.under_variables()?;
        options.slots = options.slots.filter(|&slots| slots > 0);
        options.sandbox = self.sandbox.or(options.sandbox);
        let started = up::detach(&self.folder, &options, self.output).await?;
        let present = self.folder.options()?.sandbox.unwrap_or(Sandbox::Bwrap);
        if !started.already {
            let server = started.running.address();
            self.output.note(&format!("Started a local Longshore at {server}; `longshore down` stops it"));
        } else if self.sandbox.is_some_and(|sandbox| sandbox != present) {
            return Err(Problem::wrong_state("the local Longshore is already up with another sandbox")
                .hint("run `longshore down` first"));
        }
        Ok(())
    }

    /// Whether the worker has no sandbox, though this command did not ask for that.
    fn is_unsandboxed_unasked(&self) -> Result<bool> {
        let options = self.folder.options()?;
        Ok(options.sandbox == Some(Sandbox::None) && options.slots != Some(0) && self.sandbox.is_none())
    }

    pub fn warn_if_unsandboxed(&self, repo: &Registered) -> Result<()> {
        if repo.allows_unsandboxed && self.is_unsandboxed_unasked()? {
            self.output.warn(
                "the local worker has no sandbox, so the agent has your own access to this machine",
                Some("after `longshore down`, `longshore run` starts one that has"),
            );
        }
        Ok(())
    }

    /// Restarts an idle deployment whose worker lacks the program or the key that this shell has for `agent`.
    /// True if it did, which ends the link.
    pub async fn equip_for(&self, link: &Link, agent: &str) -> Result<bool> {
        let Some(running) = self.folder.running()?.filter(|running| running.slots > 0) else { return Ok(false) };
        let document = Document::of(&resource::get::<Agent>(link, agent).await?);
        let Some(kind) = document.text("type").filter(|kind| Agents::here().exceed(&running.agents, kind)) else {
            return Ok(false);
        };
        let cause = format!("the local worker was started without the program or the login that {kind} has now");
        let obstacle = if worker::list(link).await?.iter().any(|worker| !worker.tasks.is_empty()) {
            "a task is running"
        } else if running.place == Place::Foreground {
            "`longshore up` runs in the foreground"
        } else if self.is_unsandboxed_unasked()? {
            "it has no sandbox"
        } else {
            self.output.note(&format!("Restarting, since {cause}"));
            up::stop_supervisor(&self.folder).await?;
            return self.start().await.map(|()| true);
        };
        Err(Problem::wrong_state(format!("{cause}; it is not restarted, because {obstacle}"))
            .hint("run `longshore down`, and then this command again"))
    }

    /// A key that is replaced in the shell looks the same as before, so no restart follows by itself.
    pub fn advise_on_credentials(&self, task: &Task) {
        if task.attempts.last().is_some_and(|attempt| attempt.result() == "bad_credentials") {
            self.output.warn(
                "the local worker keeps the keys that it was started with",
                Some("after setting a key, run `longshore down` and `longshore up --detach`, and then answer the task"),
            );
        }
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
            None if self.dry_run => {
                return Err(Problem::wrong_state("this checkout is no repo yet, and a dry run registers nothing")
                    .hint("add it with `longshore repo add NAME --url .`"));
            }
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
        base::head(checkout).await?;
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
    let checkout = checkout.as_ref().map_err(Problem::clone)?;
    base::head(checkout).await?;
    base::check_complete(checkout, settings).await?;
    let others = [&settings.reviewer, &settings.planner, &settings.advisor].into_iter().flatten();
    others.chain(&settings.crew).try_for_each(|name| agent::check_usable(name))?;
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
