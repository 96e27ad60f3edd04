//! A reply's tool call, in the words of the program that asks.

use serde_json::{Value, json};

use super::{Reply, strings};

/// The tool's name and its arguments. A program that offers no shell is still asked for Claude Code's.
pub fn call(reply: &Reply, request: &Value) -> (String, Value) {
    let offered = strings(&request["tools"]);
    let (name, arguments) = match reply {
        Reply::Call(name, arguments) => (name.as_str(), arguments.clone()),
        Reply::Shell(command) if offered.contains(&"run_shell_command") => {
            ("run_shell_command", json!({"command": command}))
        }
        Reply::Shell(command) if offered.contains(&"bash") => {
            ("bash", json!({"command": command, "description": "Scripted"}))
        }
        Reply::Shell(command) if request["input"].is_array() => {
            ("exec_command", json!({"cmd": command, "yield_time_ms": 30_000}))
        }
        Reply::Shell(command) => ("Bash", json!({"command": command})),
        _ => unreachable!("{reply:?} calls no tool"),
    };
    (name.to_owned(), arguments)
}
