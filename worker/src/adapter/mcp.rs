//! The MCP servers that an agent is given.

use longshore_proto::v1::AgentStep;

pub enum Server<'a> {
    /// The agent's program starts it, in the sandbox.
    Program {
        program: &'static str,
        args: [String; 3],
    },
    Http {
        url: &'a str,
    },
}

/// With their names.
pub fn servers(step: &AgentStep) -> impl Iterator<Item = (&str, Server<'_>)> {
    step.mcp_servers.iter().map(|server| {
        let run = || Server::Program { program: "/bin/sh", args: ["-c", "--", &server.command].map(str::to_owned) };
        (server.name.as_str(), if server.url.is_empty() { run() } else { Server::Http { url: &server.url } })
    })
}
