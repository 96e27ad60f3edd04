//! A program that does the work, and how to start it.

use serde::{Deserialize, Serialize};

use super::{Document, Kind, check_command, check_http_url};
use crate::{refusal::Refusal, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// `type` in documents, where `kind` says what the document is.
    #[serde(rename = "type")]
    pub kind: AgentKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

impl Document for Agent {
    const KIND: Kind = Kind::Agent;

    fn validate(&self) -> Result<(), Refusal> {
        self.model.as_deref().map(|model| text::check_value("model", model, 200)).transpose()?;
        self.base_url.as_deref().map(|url| check_http_url("base URL", url)).transpose()?;
        match (self.kind, &self.command) {
            (AgentKind::Command, Some(command)) => check_command("the agent", command),
            (AgentKind::Command, None) => {
                Err(Refusal::invalid("a command agent needs a command").hint("give it one with --command"))
            }
            (kind, Some(_)) => Err(Refusal::invalid(format!("a {} agent takes no command", kind.as_str()))
                .hint("use --kind command to run a command of your own")),
            (_, None) => Ok(()),
        }
    }
}
