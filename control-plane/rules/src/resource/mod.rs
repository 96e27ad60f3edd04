//! Named documents that people configure. Each kind is one struct, and unknown fields are errors.

mod agent;
mod prompt;
mod repo;

use std::{fmt, str::FromStr};

pub use agent::{Agent, AgentKind};
pub use prompt::{Prompt, PromptInput};
pub use repo::{Check, Repo};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    config::{self, Overrides},
    refusal::Refusal,
    text,
};

/// It exists without being added, and holds the repos that name no other.
pub const DEFAULT_PROJECT: &str = "default";

pub const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Repo,
    Agent,
    Prompt,
    Config,
}

/// What every kind's struct can do.
pub trait Document: Serialize + DeserializeOwned {
    const KIND: Kind;

    fn validate(&self) -> Result<(), Refusal>;

    fn from_json(document: &Value) -> Result<Self, Refusal> {
        serde_path_to_error::deserialize(document)
            .map_err(|error| Refusal::invalid(format!("the {} is invalid at {error}", Self::KIND)))
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Repo => "repo",
            Self::Agent => "agent",
            Self::Prompt => "prompt",
            Self::Config => "config",
        }
    }

    /// The document as it is stored, if it is a valid one of this kind.
    pub fn admit(self, name: &str, document: &Value) -> Result<Value, Refusal> {
        text::check_name(&format!("{self} name"), name)?;
        if document.to_string().len() > MAX_DOCUMENT_BYTES {
            return Err(Refusal::invalid(format!("the {self} is larger than 1 MiB")));
        }
        if holds_nul(document) {
            return Err(Refusal::invalid(format!("the {self} holds a NUL character")));
        }
        match self {
            Self::Repo => admit::<Repo>(document),
            Self::Agent => admit::<Agent>(document),
            Self::Prompt => admit::<Prompt>(document),
            Self::Config if name == config::DEPLOYMENT => admit::<Overrides>(document),
            Self::Config => Err(Refusal::invalid(format!("the only config is named {}", config::DEPLOYMENT))),
        }
    }

    /// What exists without being added. A stored resource of the same name takes its place.
    pub fn builtins(self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Repo => vec![],
            Self::Agent => vec![("claude", json!({"type": "claude"})), ("codex", json!({"type": "codex"}))],
            Self::Prompt => vec![("author", json!({"text": include_str!("prompts/author.md")}))],
            Self::Config => vec![(config::DEPLOYMENT, json!({}))],
        }
    }

    pub fn builtin(self, name: &str) -> Option<Value> {
        self.builtins().into_iter().find_map(|(builtin, document)| (builtin == name).then_some(document))
    }

    pub fn unknown(self, name: &str) -> Refusal {
        Refusal::unknown(format!("there is no {self} named {name:?}"))
            .hint(format!("`longshore {self} list` shows what there is, and `longshore {self} add` makes one"))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Kind {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let kinds = [Self::Repo, Self::Agent, Self::Prompt, Self::Config];
        kinds.into_iter().find(|kind| kind.as_str() == text).ok_or_else(|| {
            Refusal::invalid(format!("{text:?} is not a kind of resource"))
                .hint(format!("the kinds are {}", text::list(kinds.map(Self::as_str))))
        })
    }
}

fn admit<D: Document>(document: &Value) -> Result<Value, Refusal> {
    let parsed = D::from_json(document)?;
    parsed.validate()?;
    Ok(json!(parsed))
}

fn holds_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(items) => items.iter().any(holds_nul),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains('\0') || holds_nul(value)),
        _ => false,
    }
}

fn check_http_url(what: &str, url: &str) -> Result<(), Refusal> {
    match url::Url::parse(url) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => text::check_value(what, url, 2048),
        _ => Err(Refusal::invalid(format!("the {what} {url:?} is not an http or https URL"))),
    }
}

fn check_command(what: &str, command: &str) -> Result<(), Refusal> {
    // Linux refuses a single argument of 128 KiB.
    match command.trim().len() {
        0 => Err(Refusal::invalid(format!("the command of {what} is empty"))),
        _ if command.len() > 100_000 => Err(Refusal::invalid(format!("the command of {what} is over 100,000 bytes"))
            .hint("put it in a script and run that")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_builtin_is_admitted() {
        for kind in [Kind::Agent, Kind::Prompt, Kind::Config] {
            for (name, document) in kind.builtins() {
                assert_eq!(kind.admit(name, &document), Ok(document));
            }
        }
    }

    #[test]
    fn a_bad_document_is_refused_with_its_cause() {
        let cases = [
            (Kind::Repo, json!({"url": "u", "chekcs": {}}), "unknown field `chekcs`"),
            (Kind::Repo, json!({"url": "u", "checks": {"t": {"command": 3}}}), "checks.t.command"),
            (Kind::Repo, json!({"url": "u", "checks": {"t": {"command": " "}}}), "check t is empty"),
            (Kind::Repo, json!({"url": "--upload-pack=x"}), "not a git URL"),
            (Kind::Repo, json!({"url": "ext::sh -c x"}), "not a git URL"),
            (Kind::Repo, json!({"url": "https://me:secret@host/r"}), "holds credentials"),
            (Kind::Repo, json!({"url": format!("https://ghp_{}@host/r", "x".repeat(36))}), "holds credentials"),
            (Kind::Repo, json!({"url": "u", "base_branch": "a..b"}), "not a valid branch"),
            (Kind::Repo, json!({"url": "u", "setup": "x", "cache_keys": ["../x"]}), "not a path inside"),
            (Kind::Repo, json!({"url": "u", "env": {"A=B": "c"}}), "not a valid variable"),
            (Kind::Repo, json!({"url": "u", "setup": "a\0"}), "NUL"),
            (Kind::Agent, json!({"type": "command"}), "needs a command"),
            (Kind::Agent, json!({"type": "claude", "command": "x"}), "takes no command"),
            (Kind::Agent, json!({"type": "codex", "base_url": "localhost"}), "not an http"),
            (Kind::Prompt, json!({"text": "{{ breif }}"}), "\"breif\""),
            (Kind::Prompt, json!({"text": "{% if %}"}), "syntax error"),
            (Kind::Prompt, json!({"text": "Be careful."}), "leaves out the brief"),
        ];
        for (kind, document, cause) in cases {
            let refusal = kind.admit("x", &document).unwrap_err();
            assert!(refusal.message.contains(cause), "{document}: {refusal}");
        }
    }
}
