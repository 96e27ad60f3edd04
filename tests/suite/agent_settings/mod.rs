//! What an agent or a role can be given: a program, a model, permissions and MCP servers.

mod choices;
mod tools;

use crate::lab::Lab;

/// The MCP server `probe`, whose tool `ping` answers `pong-42`.
pub async fn add_server(lab: &Lab, agent: &str) {
    let server = format!("probe=exec /usr/bin/python3 -c '{}'", include_str!("server.py"));
    lab.fleet.cli.ok(&["agent", "set", agent, "--mcp-server", &server]).await;
}
