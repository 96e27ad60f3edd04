//! What a program is asked to open, and how it behaves.

use std::path::{Path, PathBuf};

use super::schema::{McpServer, McpServerHttp, McpServerStdio, Meta};
use longshore_proto::v1::AgentStep;

use crate::adapter::{
    Handle, Listening,
    mcp::{self, Server},
};

/// What sets one program apart from the others.
pub struct Dialect {
    pub name: &'static str,
    pub credentials_hint: &'static str,
    pub listening: Listening,
    /// Whether its count of a turn's tokens is to be believed.
    pub counts_tokens: bool,
    /// Whether it keeps a conversation in a file that a [`Handle`] names.
    pub resumes: bool,
    /// Whether a line of its stderr tells a person nothing.
    pub is_noise: fn(&str) -> bool,
}

pub struct Session {
    pub directory: PathBuf,
    pub prompt: String,
    pub model: String,
    /// Whether the model is chosen within the session, and not by the program's settings.
    pub chooses_model: bool,
    pub servers: Vec<McpServer>,
    pub resumed: Option<Handle>,
    pub meta: Option<Meta>,
}

impl Session {
    pub fn new(step: &AgentStep, directory: &Path) -> Self {
        let servers = mcp::servers(step).map(|(name, server)| match server {
            Server::Program { program, args } => McpServer::Stdio(McpServerStdio::new(name, program).args(args.into())),
            Server::Http { url } => McpServer::Http(McpServerHttp::new(name, url)),
        });
        let (prompt, model, servers) = (step.prompt.clone(), step.model.clone(), servers.collect());
        let (directory, resumed) = (directory.to_owned(), Handle::of(step));
        Self { directory, prompt, model, chooses_model: false, servers, resumed, meta: None }
    }
}
