//! A program that does the work, and how to start it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Document, Kind, Reference, check};
use crate::{
    refusal::{At, Refusal},
    text,
};

/// A program that does the work, and how to start it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// The program that it is.
    // `type` in documents, where `kind` says what the document is.
    #[serde(rename = "type")]
    pub kind: AgentKind,
    /// For the type `command`: a shell command that runs in the worktree, with the prompt on stdin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Default: the program's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Where its model is called. Default: the vendor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The secret that holds the model's key or token. Default: the worker's own key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_secret: Option<String>,
    /// Default: whichever the worker has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    /// For every request to the model's server. Viewers can read a literal value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Header>,
    /// The agents that take its work over, in this order, while its account is at a limit or refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<String>,
    /// What it has the tools for, which a brief may ask of it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<Capability>,
    /// The most tasks that it works on at once, on all workers together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent: Option<std::num::NonZeroU32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Screenshots,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Auth {
    ApiKey,
    OauthToken,
    Login,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text or {secret: NAME}")]
pub enum Header {
    Literal(String),
    Secret { secret: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Command,
}

impl AgentKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Command => "command",
        }
    }
}

impl Auth {
    /// As leases have it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ApiKey => "api_key",
            Self::OauthToken => "oauth_token",
            Self::Login => "login",
        }
    }
}

impl Document for Agent {
    const KIND: Kind = Kind::Agent;

    fn validate(&self) -> Result<(), Refusal> {
        self.model.iter().try_for_each(|it| text::check_value("model", it, 200)).at(["model"])?;
        self.base_url.iter().try_for_each(|it| check::http_url("base URL", it)).at(["base_url"])?;
        let url = self.base_url.as_deref().and_then(|url| url::Url::parse(url).ok());
        if url.is_some_and(|url| url.password().is_some() || !url.username().is_empty()) {
            return Err(Refusal::invalid("the base URL holds credentials, which every viewer could read")
                .hint("keep them with `longshore secret set`, and send them with --header-secret or --key-secret"))
            .at(["base_url"]);
        }
        self.headers.iter().try_for_each(|(name, header)| header.validate(name).at(["headers", name]))?;
        check_fallbacks(&self.fallback).at(["fallback"])?;
        if self.auth == Some(Auth::Login) && self.key_secret.is_some() {
            return Err(Refusal::invalid("an agent that uses a login takes no key_secret")
                .hint("for a key use --auth api-key, and for a token --auth oauth-token"))
            .at(["key_secret"]);
        }
        if self.kind == AgentKind::Command && self.auth.is_some_and(|auth| auth != Auth::ApiKey) {
            return Err(Refusal::invalid("a command agent can sign in only with an API key").hint("leave --auth out"))
                .at(["auth"]);
        }
        match (self.kind, &self.command) {
            (AgentKind::Command, Some(command)) => check::command("the agent", command),
            (AgentKind::Command, None) => {
                Err(Refusal::invalid("a command agent needs a command").hint("give it one with --command"))
            }
            (kind, Some(_)) => Err(Refusal::invalid(format!("a {} agent takes no command", kind.as_str()))
                .hint("use --kind command to run a command of your own")),
            (_, None) => Ok(()),
        }
        .at(["command"])
    }

    fn references(&self) -> Vec<Reference> {
        let fallbacks = self.fallback.iter().map(|name| Reference::resource(Kind::Agent, name, ["fallback"]));
        let headers = self.headers.iter().filter_map(|(name, header)| match header {
            Header::Secret { secret } => Some(Reference::secret(secret, ["headers", name])),
            Header::Literal(_) => None,
        });
        self.key_secret
            .iter()
            .map(|name| Reference::secret(name, ["key_secret"]))
            .chain(headers)
            .chain(fallbacks)
            .collect()
    }
}

/// They are part of a lane, which is an index key.
fn check_fallbacks(names: &[String]) -> Result<(), Refusal> {
    if names.len() > 5 || BTreeSet::from_iter(names).len() < names.len() {
        return Err(Refusal::invalid("an agent may have at most 5 fallbacks, each named once"));
    }
    names.iter().try_for_each(|name| text::check_name("agent name", name))
}

impl Header {
    fn validate(&self, name: &str) -> Result<(), Refusal> {
        const FRAMING: [&str; 4] = ["connection", "content-length", "host", "transfer-encoding"];
        if name.is_empty() || name.len() > 100 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err(Refusal::invalid(format!("{:?} is not a valid header name", text::line(name, 120)))
                .hint("use letters, digits and - _ ."));
        }
        if FRAMING.contains(&name.to_lowercase().as_str()) {
            return Err(Refusal::invalid(format!("the header {name} belongs to the connection, and cannot be set")));
        }
        match self {
            Self::Literal(value) => text::check_value("header value", value, 8192),
            Self::Secret { .. } => Ok(()),
        }
    }
}
