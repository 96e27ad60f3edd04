//! Longshore as a tool for other agents: `mcp`, managers, `skills install` and `docs`.

mod guides;
mod manager;
mod programs;
mod tools;

pub use longshore_harness::McpClient as Client;
use longshore_harness::json::text;

pub fn brief(script: &str) -> String {
    format!("Run the script\n\n```sh\n{script}\n```")
}
