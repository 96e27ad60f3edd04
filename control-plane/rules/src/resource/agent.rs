//! A program that does the work, and how to start it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Document, Kind, McpServer, PermissionMode, Reference, check};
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
    /// A shell command that runs in the worktree. The type `command` gets the prompt on stdin, and `acp` speaks the
    /// Agent Client Protocol.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The program's absolute path on the workers, or its name on their `PATH`. Default: the name of the type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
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
    /// Which tools it may use. Default: `listed` with allowed tools, and else `full`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permission_mode: Option<PermissionMode>,
    /// `NAME` or `NAME(PATTERN)`, in the program's own words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    /// By name. It may use their tools in every permission mode.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub mcp_servers: BTreeMap<String, McpServer>,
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
    Gemini,
    Opencode,
    Acp,
    Command,
}

impl AgentKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Acp => "acp",
            Self::Command => "command",
        }
    }

    pub(crate) fn runs_a_command(self) -> bool {
        matches!(self, Self::Acp | Self::Command)
    }
}

impl Agent {
    /// What a worker must offer. Workers look only for the usual programs, so any may have one of another name.
    pub fn needed_kind(&self) -> AgentKind {
        if self.program.is_some() { AgentKind::Command } else { self.kind }
    }

    /// Whose server it calls with this model, unless it has a base URL. Of a command, only the worker can tell.
    pub(crate) fn vendor<'a>(&self, model: Option<&'a str>) -> Option<&'a str> {
        match self.kind {
            AgentKind::Claude => Some("anthropic"),
            AgentKind::Codex => Some("openai"),
            AgentKind::Gemini => Some("google"),
            AgentKind::Opencode => model?.split('/').next(),
            AgentKind::Acp | AgentKind::Command => None,
        }
    }

    /// OpenCode's models are `VENDOR/MODEL`, and the vendor says where the key goes. So `model` may take the place of
    /// the agent's own only if its key secret still goes where it did.
    pub(crate) fn check_model(&self, model: Option<&str>) -> Result<(), Refusal> {
        const VENDORS: [&str; 3] = ["anthropic", "openai", "google"];
        if self.kind != AgentKind::Opencode {
            return Ok(());
        }
        let is_keyed = self.key_secret.is_some();
        let model = match model {
            Some(model) => model,
            None if is_keyed || self.base_url.is_some() => {
                return Err(Refusal::invalid("OpenCode needs a model to go with a key secret or a base URL")
                    .hint("give the agent a --model, such as anthropic/claude-sonnet-4-5"));
            }
            None => return Ok(()),
        };
        let keys_vendor = self.vendor(self.model.as_deref()).filter(|_| is_keyed && self.base_url.is_none());
        match model.split_once('/').filter(|(vendor, model)| !vendor.is_empty() && !model.is_empty()) {
            Some((vendor, _)) if keys_vendor.is_some_and(|own| own != vendor) => {
                Err(Refusal::invalid(format!("the model {model:?} would send the agent's key to another vendor"))
                    .hint("add an agent for that vendor, with a --key-secret of its own"))
            }
            Some((vendor, _)) if VENDORS.contains(&vendor) || self.base_url.is_some() => Ok(()),
            Some((vendor, _)) => Err(Refusal::invalid(format!("the server of {vendor:?} is unknown"))
                .hint(format!("give the agent a --base-url; only {} need none", text::list(VENDORS)))),
            None => Err(Refusal::invalid(format!("OpenCode's model {model:?} names no vendor"))
                .hint("write it as VENDOR/MODEL, such as anthropic/claude-sonnet-4-5")),
        }
    }

    fn check_program(&self) -> Result<(), Refusal> {
        let Some(program) = &self.program else { return Ok(()) };
        text::check_value("program", program, 1024)?;
        if self.kind.runs_a_command() {
            let message = format!("an agent of the kind {} takes no program", self.kind.as_str());
            return Err(Refusal::invalid(message).hint("name it in --command"));
        }
        if program.contains('/') && !program.starts_with('/') {
            return Err(Refusal::invalid(format!("the program {program:?} is neither a name nor an absolute path"))
                .hint("write the whole path that it has on the workers"));
        }
        Ok(())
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
        const HINT: &str = "keep them with `longshore secret set`, and send them with --header-secret or --key-secret";
        self.model.iter().try_for_each(|it| text::check_value("model", it, 200)).at(["model"])?;
        self.base_url
            .iter()
            .try_for_each(|it| check::url_without_credentials("base URL", it, HINT))
            .at(["base_url"])?;
        self.headers.iter().try_for_each(|(name, header)| header.validate(name).at(["headers", name]))?;
        check_fallbacks(&self.fallback).at(["fallback"])?;
        if self.auth == Some(Auth::Login) && self.key_secret.is_some() {
            return Err(Refusal::invalid("an agent that uses a login takes no key_secret")
                .hint("for a key use --auth api-key, and for a token --auth oauth-token"))
            .at(["key_secret"]);
        }
        let kind = self.kind.as_str();
        if !matches!(self.kind, AgentKind::Claude | AgentKind::Codex) && self.auth.is_some_and(|it| it != Auth::ApiKey)
        {
            let message = format!("an agent of the kind {kind} can sign in only with an API key");
            return Err(Refusal::invalid(message).hint("leave --auth out")).at(["auth"]);
        }
        self.check_tools()?;
        self.check_program().at(["program"])?;
        self.check_model(self.model.as_deref()).at(["model"])?;
        match (self.kind.runs_a_command(), &self.command) {
            (true, Some(command)) => check::command("the agent", command),
            (true, None) => Err(Refusal::invalid(format!("an agent of the kind {kind} needs a command"))
                .hint("give it one with --command")),
            (false, Some(_)) => Err(Refusal::invalid(format!("an agent of the kind {kind} takes no command"))
                .hint("use --program for another copy of its program, or --kind command to run a command of your own")),
            (false, None) => Ok(()),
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
