//! Named documents that people configure. Each kind is one struct, and unknown fields are errors.

mod agent;
mod check;
mod project;
mod prompt;
mod repo;
pub mod schema;

use std::{fmt, str::FromStr};

pub use agent::{Agent, AgentKind, Auth, Header};
pub use project::{Layer, Project};
pub use prompt::{Prompt, PromptInput};
pub use repo::{Check, Repo, Service};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use crate::{
    config::{self, Deployment},
    refusal::{At, Refusal},
    text,
};

/// It exists without being added, and holds the repos that name no other.
pub const DEFAULT_PROJECT: &str = "default";

pub const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// In the order in which they are exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Config,
    Project,
    Agent,
    Prompt,
    Repo,
}

/// What every kind's struct can do.
pub trait Document: Serialize + DeserializeOwned + JsonSchema {
    const KIND: Kind;

    fn validate(&self) -> Result<(), Refusal>;

    fn references(&self) -> Vec<Reference> {
        Vec::new()
    }

    /// Serde cannot say where in a flattened struct a fault is, so those are read on their own first.
    fn check_flattened(_document: &Value) -> Result<(), Refusal> {
        Ok(())
    }

    fn from_json(document: &Value) -> Result<Self, Refusal> {
        read(Self::KIND, document)
    }
}

/// Something that a document names, and that has to exist.
#[derive(Clone, Debug)]
pub struct Reference {
    pub to: Referent,
    pub name: String,
    pub field: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referent {
    Resource(Kind),
    Secret,
}

/// A valid document, as it is stored.
#[derive(Debug)]
pub struct Valid {
    pub document: Value,
    pub references: Vec<Reference>,
}

impl Reference {
    pub(crate) fn resource<const N: usize>(kind: Kind, name: &str, field: [&str; N]) -> Self {
        Self { to: Referent::Resource(kind), name: name.into(), field: field.map(Into::into).into() }
    }

    fn secret<const N: usize>(name: &str, field: [&str; N]) -> Self {
        Self { to: Referent::Secret, name: name.into(), field: field.map(Into::into).into() }
    }
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Config, Self::Project, Self::Agent, Self::Prompt, Self::Repo];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::Repo => "repo",
            Self::Agent => "agent",
            Self::Prompt => "prompt",
            Self::Config => "config",
        }
    }

    pub fn admit(self, name: &str, document: &Value) -> Result<Valid, Refusal> {
        text::check_name(&format!("{self} name"), name).at(["name"])?;
        if document.to_string().len() > MAX_DOCUMENT_BYTES {
            return Err(Refusal::invalid(format!("the {self} is larger than 1 MiB")));
        }
        if holds_nul(document) {
            return Err(Refusal::invalid(format!("the {self} holds a NUL character")));
        }
        match self {
            Self::Project => admit::<Project>(document),
            Self::Repo => admit::<Repo>(document),
            Self::Agent => admit::<Agent>(document),
            Self::Prompt => admit::<Prompt>(document),
            Self::Config if name == config::DEPLOYMENT => admit::<Deployment>(document),
            Self::Config => {
                Err(Refusal::invalid(format!("the only config is named {}", config::DEPLOYMENT))).at(["name"])
            }
        }
    }

    /// What exists without being added. A stored resource of the same name takes its place.
    pub fn builtins(self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Project => vec![(DEFAULT_PROJECT, json!({}))],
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
        Self::ALL.into_iter().find(|kind| kind.as_str() == text).ok_or_else(|| {
            Refusal::invalid(format!("{text:?} is not a kind of resource"))
                .hint(format!("the kinds are {}", text::list(Self::ALL.map(Self::as_str))))
        })
    }
}

fn admit<D: Document>(document: &Value) -> Result<Valid, Refusal> {
    check_fields::<D>(document)?;
    D::check_flattened(document)?;
    let parsed = D::from_json(document)?;
    parsed.validate()?;
    Ok(Valid { document: json!(parsed), references: parsed.references() })
}

fn check_fields<D: Document>(document: &Value) -> Result<(), Refusal> {
    let (kind, schema) = (D::KIND, schemars::schema_for!(D));
    let known: Vec<_> =
        schema.get("properties").and_then(Value::as_object).into_iter().flat_map(|it| it.keys()).collect();
    let mut fields = document.as_object().into_iter().flat_map(|fields| fields.keys());
    let Some(unknown) = fields.find(|field| !known.contains(field)) else { return Ok(()) };
    let spelt = unknown.to_lowercase().replace('-', "_");
    let near = known.iter().map(|name| (strsim::damerau_levenshtein(name, &text::line(&spelt, 120)), name)).min();
    let hint = match near {
        Some((0..=2, name)) => format!("did you mean `{name}`?"),
        _ => format!("the fields are {}", text::list(known)),
    };
    Err(Refusal::invalid(format!("the {kind} has the unknown field `{}`", text::line(unknown, 120))).hint(hint))
        .at([unknown])
}

pub(crate) fn read<T: DeserializeOwned>(kind: Kind, document: &Value) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(document).map_err(|error| {
        let name = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let field: Vec<_> = error.path().iter().map(name).collect();
        let place = if field.is_empty() { String::new() } else { format!(" at {}", error.path()) };
        let cause = text::line(&error.inner().to_string(), 500);
        Refusal { field, ..Refusal::invalid(format!("the {kind} is invalid{place}: {cause}")) }
    })
}

fn holds_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(items) => items.iter().any(holds_nul),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains('\0') || holds_nul(value)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_builtin_is_admitted() {
        for kind in Kind::ALL {
            for (name, document) in kind.builtins() {
                assert_eq!(kind.admit(name, &document).unwrap().document, document);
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
            (Kind::Repo, json!({"url": "u", "allow_hosts": ["https://a.example"]}), "not a host"),
            (Kind::Repo, json!({"url": "u", "max_memory": "512"}), "at least 16 MiB"),
            (Kind::Repo, json!({"url": "u", "max_processes": 0}), "at max_processes"),
            (Kind::Repo, json!({"url": "u", "max_retries": "two"}), "at max_retries"),
            (Kind::Repo, json!({"url": "u", "services": {"db": {"ready": "x"}}}), "missing field `command`"),
            (Kind::Project, json!({"env": []}), "at env"),
            (Kind::Project, json!({"retention": {}}), "unknown field `retention`"),
            (Kind::Agent, json!({"type": "codex", "headers": {"X-A": "b\r\nc: d"}}), "line break"),
            (Kind::Agent, json!({"type": "codex", "headers": {"X-A": {"secrte": "b"}}}), "{secret: NAME}"),
            (Kind::Agent, json!({"type": "codex", "auth": "login", "key_secret": "k"}), "takes no key_secret"),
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
