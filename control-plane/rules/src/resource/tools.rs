//! The tools that an agent has: which of its program's it may use, and the MCP servers that add more.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, AgentKind, check};
use crate::{
    refusal::{At, Refusal},
    text,
};

const MAX_TOOLS: usize = 200;
const MAX_SERVERS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PermissionMode {
    /// Every tool.
    Full,
    /// The tools that read, search and edit files, and the allowed ones.
    Edit,
    /// Only the allowed tools.
    Listed,
}

/// It has either a command or a URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// A shell command that runs in the agent's sandbox, and speaks MCP on its standard streams.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Where it speaks MCP over HTTP. The repo must allow the host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Agent {
    pub fn permission_mode(&self) -> PermissionMode {
        let implied = if self.allowed_tools.is_empty() { PermissionMode::Full } else { PermissionMode::Listed };
        self.permission_mode.unwrap_or(implied)
    }

    pub(super) fn check_tools(&self) -> Result<(), Refusal> {
        let field = if self.allowed_tools.is_empty() { "permission_mode" } else { "allowed_tools" };
        self.check_permissions().at([field])?;
        self.check_servers().at(["mcp_servers"])
    }

    fn check_permissions(&self) -> Result<(), Refusal> {
        let kind = self.kind.as_str();
        let is_limited = match (self.permission_mode(), self.allowed_tools.len()) {
            (PermissionMode::Full, 0) => false,
            (PermissionMode::Full, _) => {
                return Err(Refusal::invalid(
                    "the permission mode full allows every tool, so it takes no allowed tools",
                )
                .hint("use --permission-mode edit or listed"));
            }
            (PermissionMode::Listed, 0) => {
                return Err(Refusal::invalid("the permission mode listed allows no tool, since none is listed")
                    .hint("name some with --allow-tool"));
            }
            (_, count) if count > MAX_TOOLS => {
                return Err(Refusal::invalid(format!("an agent may have at most {MAX_TOOLS} allowed tools")));
            }
            _ => true,
        };
        let example = match self.kind {
            _ if !is_limited => return Ok(()),
            AgentKind::Claude => "Bash(npm test:*)",
            AgentKind::Gemini => "run_shell_command(npm test)",
            AgentKind::Opencode => "bash(npm test*)",
            AgentKind::Codex | AgentKind::Acp | AgentKind::Command => {
                return Err(Refusal::invalid(format!(
                    "an agent of the kind {kind} cannot be held to a permission mode or to allowed tools"
                ))
                .hint("claude, gemini and opencode can; the sandbox confines every kind"));
            }
        };
        for tool in &self.allowed_tools {
            text::check_value("allowed tool", tool, 200)?;
            if !self.can_allow(tool) {
                return Err(Refusal::invalid(format!("{tool:?} is not how {kind} names a tool")).hint(format!(
                    "write the program's own name for it, and for its shell perhaps a pattern: {example}"
                )));
            }
        }
        Ok(())
    }

    fn can_allow(&self, tool: &str) -> bool {
        let parts = tool.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (name, pattern) = parts.map_or((tool, None), |(name, pattern)| (name, Some(pattern)));
        let is_plain = name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
            && pattern.is_none_or(|pattern| !pattern.trim().is_empty() && !pattern.contains(['(', ')']));
        is_plain
            && match self.kind {
                AgentKind::Claude => name.starts_with(char::is_uppercase),
                // It would pass over any other tool's pattern, and allow all of that tool.
                AgentKind::Gemini if pattern.is_some() => name == "run_shell_command",
                _ => name == name.to_lowercase(),
            }
    }

    fn check_servers(&self) -> Result<(), Refusal> {
        if self.kind == AgentKind::Command && !self.mcp_servers.is_empty() {
            return Err(Refusal::invalid("a command agent takes no MCP servers").hint("have its command start them"));
        }
        if self.mcp_servers.len() > MAX_SERVERS {
            return Err(Refusal::invalid(format!("an agent may have at most {MAX_SERVERS} MCP servers")));
        }
        self.mcp_servers.iter().try_for_each(|(name, server)| server.validate(name).at([name]))
    }
}

impl McpServer {
    fn validate(&self, name: &str) -> Result<(), Refusal> {
        // The programs join it to a tool's name with underscores, within 64 characters.
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        if !is_plain || !(1..=32).contains(&name.len()) {
            return Err(Refusal::invalid(format!("{:?} is not a name for an MCP server", text::line(name, 120)))
                .hint("use up to 32 letters, digits and dashes"));
        }
        match (&self.command, &self.url) {
            (Some(command), None) => check::command(&format!("the MCP server {name}"), command),
            (None, Some(url)) => check::url_without_credentials("MCP server's URL", url, "take them out"),
            _ => Err(Refusal::invalid(format!("the MCP server {name} needs either a command or a URL"))
                .hint("give it with --mcp-server NAME=COMMAND or --mcp-url NAME=URL")),
        }
    }
}
