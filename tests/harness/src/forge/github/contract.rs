//! Holds traffic to GitHub's published descriptions, where `LONGSHORE_TEST_OCTOKIT` names the folder that has them.

use std::{env, fs, process::Command};

use serde_json::{Value, json};

use crate::hosting::Exchange;

pub(super) fn violations(exchanges: &[Exchange]) -> Vec<String> {
    let Some(packages) = env::var_os("LONGSHORE_TEST_OCTOKIT") else { return vec![] };
    let describe = |Exchange { request, reply, .. }: &Exchange| json!({"method": request.method, "url": request.url.as_str(), "sent": request.body, "status": reply.status, "received": reply.body});
    let of_api = exchanges.iter().filter(|exchange| exchange.request.segments[0] != "storage");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, of_api.map(describe).collect::<Value>().to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/forge/github/contract.cjs");
    let output = Command::new("node").arg(script).arg(file.path()).env("NODE_PATH", packages).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
