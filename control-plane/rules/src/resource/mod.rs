//! Named documents that people configure. Each kind is one struct, and unknown fields are errors.

mod admit;
mod agent;
pub(crate) mod check;
mod connection;
pub mod file;
pub mod patch;
mod project;
mod prompt;
mod repo;
pub mod schema;
#[cfg(test)]
mod tests;
mod tools;
mod yaml;

use std::{fmt, str::FromStr, sync::OnceLock};

pub(crate) use admit::read;
pub use agent::{Agent, AgentKind, Auth, Capability, Header};
pub use connection::{Connection, ConnectionKind};
pub use project::{Layer, Project};
pub use prompt::{Prompt, PromptInput};
pub use repo::{Check, Repo, Service};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
pub use tools::{McpServer, PermissionMode};

use crate::{
    config::{self, Deployment},
    refusal::{At, Refusal},
    schedule::{self, Schedule},
    text,
    workflow::{self, WorkflowDocument},
};

/// It exists without being added, and holds the repos that name no other.
pub const DEFAULT_PROJECT: &str = "default";

/// What those who are not admins see in place of a webhook's path.
pub const HIDDEN_PATH: &str = "/…";

pub const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// In the order in which they are exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Config,
    Project,
    Agent,
    Prompt,
    Workflow,
    Connection,
    Repo,
    Schedule,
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

impl Valid {
    /// Unlike `==` on JSON, it heeds the order of checks and services.
    pub fn equals(&self, stored: &Value) -> bool {
        serde_json::to_vec(&self.document).ok() == serde_json::to_vec(stored).ok()
    }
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
    pub const ALL: [Self; 8] = [
        Self::Config,
        Self::Project,
        Self::Agent,
        Self::Prompt,
        Self::Workflow,
        Self::Connection,
        Self::Repo,
        Self::Schedule,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::Repo => "repo",
            Self::Agent => "agent",
            Self::Prompt => "prompt",
            Self::Workflow => "workflow",
            Self::Connection => "connection",
            Self::Schedule => "schedule",
            Self::Config => "config",
        }
    }

    pub fn admit(self, name: &str, document: &Value) -> Result<Valid, Refusal> {
        text::check_name(&format!("{self} name"), name).at(["name"])?;
        if document.to_string().len() > MAX_DOCUMENT_BYTES {
            return Err(Refusal::invalid(format!("the {self} is larger than 1 MiB")));
        }
        if admit::holds_nul(document) {
            return Err(Refusal::invalid(format!("the {self} holds a NUL character")));
        }
        match self {
            Self::Project => admit::document::<Project>(document),
            Self::Repo => admit::document::<Repo>(document),
            Self::Agent => admit::document::<Agent>(document),
            Self::Prompt => admit::document::<Prompt>(document),
            Self::Workflow => admit::document::<WorkflowDocument>(document),
            Self::Connection => admit::document::<Connection>(document),
            Self::Schedule => schedule::check_name(name).and_then(|()| admit::document::<Schedule>(document)),
            Self::Config if name == config::DEPLOYMENT => admit::document::<Deployment>(document),
            Self::Config => {
                Err(Refusal::invalid(format!("the only config is named {}", config::DEPLOYMENT))).at(["name"])
            }
        }
    }

    /// What exists without being added. A stored resource of the same name takes its place.
    pub fn builtins(self) -> Vec<(&'static str, Value)> {
        match self {
            Self::Project => vec![(DEFAULT_PROJECT, json!({}))],
            Self::Connection | Self::Repo | Self::Schedule => vec![],
            Self::Agent => ["claude", "codex", "gemini", "opencode"].map(|kind| (kind, json!({"type": kind}))).into(),
            Self::Prompt => prompt::BUILT_IN.map(|(name, text)| (name, json!({"text": text}))).into(),
            Self::Workflow => workflow::builtin::documents(),
            Self::Config => vec![(config::DEPLOYMENT, json!({}))],
        }
    }

    pub fn builtin(self, name: &str) -> Option<Value> {
        // Each document of a file asks, and a file may hold thousands.
        static ALL: [OnceLock<Vec<(&str, Value)>>; Kind::ALL.len()] = [const { OnceLock::new() }; Kind::ALL.len()];
        let all = ALL[self as usize].get_or_init(|| self.builtins());
        all.iter().find(|(builtin, _)| *builtin == name).map(|(_, document)| document.clone())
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
