//! The flags of `repo`.

use std::collections::HashSet;

use clap::Args;
use longshore_proto::v1::Resource;
use longshore_runtime::problem::Problem;

use super::{Document, Kind};
use crate::{Result, checkout, link::Link, values::Pair};

#[derive(Args)]
pub struct Repo {
    /// What workers fetch from and push to: a git URL, or a path that they can reach
    #[arg(long)]
    url: Option<String>,
    /// The branch that tasks start from [default: the remote's HEAD]
    #[arg(long, value_name = "BRANCH")]
    base_branch: Option<String>,
    /// A shell command that prepares a checkout, such as `npm ci`
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Reuse the set-up while this file is unchanged; may be repeated, and replaces the list
    #[arg(long, value_name = "FILE")]
    cache_key: Vec<String>,
    /// A shell command that must pass before anything is pushed; may be repeated
    #[arg(long, value_name = "NAME=COMMAND")]
    check: Vec<Pair>,
    /// The longest that a check may take, such as test=20m; may be repeated
    #[arg(long, value_name = "NAME=DURATION")]
    check_timeout: Vec<Pair>,
    /// A variable for set-up, agents and checks; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<Pair>,
    /// The agent of tasks that name none
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Let workers that have no sandbox take its tasks
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_unsandboxed: Option<bool>,
    /// A URL that gets a POST when a task finishes or needs input
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
}

impl Kind for Repo {
    const NAME: &str = "repo";
    const GIST: &str = "URL";
    const REQUIRED: (&str, &str) = ("url", "--url");
    const IS_ARCHIVED: bool = true;

    fn document(self) -> Result<Document> {
        let mut document = Document::default();
        document.put(&["url"], self.url.map(absolute).transpose()?);
        document.put(&["base_branch"], self.base_branch);
        document.put(&["setup"], self.setup);
        document.put(&["cache_keys"], Some(self.cache_key).filter(|keys| !keys.is_empty()));
        let mut names = HashSet::new();
        for Pair(name, command) in self.check {
            document.put(&["checks", &name, "command"], Some(command));
            if let Some(name) = names.replace(name) {
                return Err(
                    Problem::invalid(format!("two checks are named {name}")).hint("give each a name of its own")
                );
            }
        }
        for Pair(name, timeout) in self.check_timeout {
            document.put(&["checks", &name, "timeout"], Some(timeout));
        }
        for Pair(name, value) in self.env {
            document.put(&["env", &name], Some(value));
        }
        document.put(&["agent"], self.agent);
        document.put(&["allow_unsandboxed"], self.allow_unsandboxed);
        document.put(&["webhook"], self.webhook);
        Ok(document)
    }

    fn gist(document: &Document) -> String {
        document.text("url").unwrap_or_default().to_owned()
    }

    fn check_references(patch: &Document, present: &Document) -> Result<()> {
        let mut checks = patch.get("checks").as_object().into_iter().flatten();
        match checks.find(|(name, check)| check["command"].is_null() && present.get("checks")[name].is_null()) {
            Some((name, _)) => Err(Problem::not_found(format!("there is no check named {name:?} to give a timeout"))
                .hint("name one that the repo has, or add it with --check NAME=COMMAND")),
            None => Ok(()),
        }
    }
}

/// A relative path means something only in this folder.
fn absolute(url: String) -> Result<String> {
    if url.is_empty() || url.starts_with('/') || !checkout::is_path(&url) {
        return Ok(url);
    }
    let invalid = |cause: &dyn std::fmt::Display| {
        Problem::invalid(format!("{url:?} is neither a git URL nor a folder here: {cause}"))
            .hint("write it as https://HOST/PATH or git@HOST:PATH, or give the path of a repository")
    };
    let path = std::fs::canonicalize(&url).map_err(|error| invalid(&error))?;
    path.into_os_string().into_string().map_err(|_| invalid(&"its full path is not UTF-8"))
}

/// What the client needs to know of a repo to choose one for a checkout.
#[derive(Clone)]
pub struct Registered {
    pub name: String,
    pub url: String,
    pub base_branch: Option<String>,
    pub agent: Option<String>,
    pub has_checks: bool,
    pub has_setup: bool,
    pub allows_unsandboxed: bool,
}

impl From<Resource> for Registered {
    fn from(resource: Resource) -> Self {
        let document = Document::of(&resource);
        Self {
            name: resource.name,
            url: Repo::gist(&document),
            base_branch: document.text("base_branch").map(str::to_owned),
            agent: document.text("agent").map(str::to_owned),
            has_checks: document.get("checks").as_object().is_some_and(|checks| !checks.is_empty()),
            has_setup: document.text("setup").is_some(),
            allows_unsandboxed: document.get("allow_unsandboxed") == true,
        }
    }
}

pub async fn repos(link: &Link) -> Result<Vec<Registered>> {
    Ok(super::list::<Repo>(link, false).await?.into_iter().map(Registered::from).collect())
}

/// Also an archived one, since its tasks go on.
pub async fn repo_named(link: &Link, name: &str) -> Result<Registered> {
    let found = super::list::<Repo>(link, true).await?.into_iter().find(|repo| repo.name == name);
    found.map(Registered::from).ok_or_else(|| Problem::not_found(format!("there is no repo named {name:?}")))
}
