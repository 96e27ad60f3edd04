//! A git repository, and how work in it is prepared and checked.

use std::{
    collections::BTreeMap,
    path::{Component, Path},
    time::Duration,
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Document, Kind, check_command, check_http_url};
use crate::{refusal::Refusal, text};

/// Keeps a result, with 16 KiB of output a check, within one gRPC message.
const MAX_CHECKS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repo {
    pub url: String,
    /// Default: `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Shows a worker's Docker socket in the sandbox, so only workers that offer one take its tasks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub docker: bool,
    /// Default: the remote's HEAD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cache_keys: Vec<String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub checks: IndexMap<String, Check>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The agent for tasks that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Policy, so it is read at dispatch and not from a task's frozen copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_unsandboxed: bool,
    /// Told when a task finishes or needs input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub command: String,
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
}

impl Repo {
    pub fn project(&self) -> &str {
        self.project.as_deref().unwrap_or(super::DEFAULT_PROJECT)
    }
}

impl Document for Repo {
    const KIND: Kind = Kind::Repo;

    fn validate(&self) -> Result<(), Refusal> {
        check_git_url(&self.url)?;
        self.base_branch.as_deref().map(text::check_branch).transpose()?;
        self.setup.as_deref().map(|setup| check_command("the set-up", setup)).transpose()?;
        self.webhook.as_deref().map(|url| check_http_url("webhook", url)).transpose()?;
        self.cache_keys.iter().try_for_each(|key| check_cache_key(key))?;
        self.env.keys().try_for_each(|name| check_variable(name))?;
        if self.checks.len() > MAX_CHECKS {
            return Err(Refusal::invalid(format!("a repo may have at most {MAX_CHECKS} checks")));
        }
        for (name, check) in &self.checks {
            text::check_value("check name", name, 100)?;
            check_command(&format!("check {name}"), &check.command)?;
            check.timeout.map(|timeout| crate::settings::check_time_limit("a check's timeout", timeout)).transpose()?;
        }
        Ok(())
    }
}

fn check_git_url(url: &str) -> Result<(), Refusal> {
    text::check_value("repo URL", url, 2048)?;
    let names_a_helper = url.split_once("::").is_some_and(|(helper, _)| !helper.contains(['/', '[']));
    if url.starts_with('-') || names_a_helper {
        return Err(Refusal::invalid(format!("{url:?} is not a git URL"))
            .hint("use an https or ssh URL, or a path that the workers can reach"));
    }
    // Everyone who can read the repo would see them. A user name as long as a GitHub token is one.
    if url::Url::parse(url).is_ok_and(|url| url.password().is_some() || url.username().len() >= 40) {
        return Err(Refusal::invalid("the repo URL holds credentials")
            .hint("take them out, and give the workers a git credential helper or an SSH key"));
    }
    Ok(())
}

fn check_cache_key(key: &str) -> Result<(), Refusal> {
    text::check_value("cache key", key, 1024)?;
    if Path::new(key).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("the cache key {key:?} is not a path inside the repo"))
        .hint("write it relative to the repo's root, such as package-lock.json"))
}

fn check_variable(name: &str) -> Result<(), Refusal> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("{name:?} is not a valid variable name")).hint("use letters, digits and _"))
}
