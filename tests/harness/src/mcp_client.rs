//! `longshore mcp`, spoken to in bare JSON-RPC.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::{Cli, json::text, within_patience};

pub struct McpClient {
    pub server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl McpClient {
    pub async fn start(person: &Cli, flags: &[&str]) -> Self {
        let mut command = Command::from(person.command(&[&["mcp"], flags].concat()));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, replies, last_id: 0 };
        let own = json!({"name": "test", "version": "1"});
        client.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": own})).await;
        client.write(json!({"method": "notifications/initialized"})).await;
        client
    }

    pub async fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// Returns the request's id.
    pub async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params})).await;
        self.last_id
    }

    pub async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let line = within_patience(method, self.replies.next_line()).await.unwrap().unwrap();
        let mut reply: Value = serde_json::from_str(&line).unwrap();
        assert!(reply["id"] == id && reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    pub async fn tools(&mut self) -> Vec<Value> {
        serde_json::from_value(self.ask("tools/list", json!({})).await["tools"].take()).unwrap()
    }

    /// The tool's JSON, with any text that follows it as `text`.
    pub async fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await;
        assert!(result.to_string().len() < 24_000, "{tool} gave {} bytes", result.to_string().len());
        let mut json: Value = serde_json::from_str(text(&result["content"][0]["text"])).unwrap();
        json["text"] = result["content"][1]["text"].clone();
        if result["isError"] == true { Err(json) } else { Ok(json) }
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments).await.unwrap_or_else(|error| panic!("{tool}: {error}"))
    }

    pub async fn refused(&mut self, tool: &str, arguments: Value, code: &str, cause: &str) {
        let error = self.try_call(tool, arguments).await.unwrap_err();
        assert!(error["error"] == code && text(&error["message"]).contains(cause), "{tool}: {error}");
        assert!(error["hint"].is_string(), "{tool}: {error}");
    }

    /// The task, once it has settled.
    pub async fn wait(&mut self, task: &Value) -> Value {
        self.call("wait", json!({"tasks": [task]})).await["settled"][0].take()
    }
}
