//! Which version of each agent's program this machine has.

use std::{collections::HashMap, fs, path::Path, process::Stdio, time::Duration};

use futures::future::join_all;
use serde_json::Value;
use tokio::{process::Command, time::timeout};

use super::{ADAPTERS, host::Host};

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST: usize = 64;

/// By kind. A program that does not tell is left out.
pub async fn versions() -> HashMap<String, String> {
    let host = &Host::current();
    let found = ADAPTERS.iter().map(async |adapter| {
        let file = host.which(adapter.program?)?.canonicalize().ok()?;
        // Some programs take seconds to say it themselves, for which the worker's start would wait.
        let words = match of_package(&file) {
            Some(version) => version,
            None => asked(&file, host).await?,
        };
        Some((adapter.kind.to_owned(), number_in(&words)?.to_owned()))
    });
    join_all(found).await.into_iter().flatten().collect()
}

fn of_package(file: &Path) -> Option<String> {
    let installed = |folder: &&Path| folder.iter().any(|part| part == "node_modules");
    let manifest = file.ancestors().take_while(installed).find_map(|it| fs::read(it.join("package.json")).ok())?;
    Some(serde_json::from_slice::<Value>(&manifest).ok()?["version"].as_str()?.to_owned())
}

/// The program gets none of the worker's keys or settings.
async fn asked(file: &Path, host: &Host) -> Option<String> {
    let home = tempfile::tempdir().ok()?;
    let mut command = Command::new(file);
    command.arg("--version").env_clear().env("HOME", home.path()).env("PATH", host.variable("PATH")?);
    let ended = command.current_dir(home.path()).stdin(Stdio::null()).kill_on_drop(true).output();
    let ended = timeout(PATIENCE, ended).await.ok()?.ok().filter(|ended| ended.status.success())?;
    Some(String::from_utf8_lossy(&ended.stdout).into_owned())
}

/// As in `2.1.358 (Claude Code)` and `codex-cli 0.177.4`.
fn number_in(words: &str) -> Option<&str> {
    let plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || ".-+".contains(it));
    let is_number =
        |word: &&str| word.starts_with(|it: char| it.is_ascii_digit()) && word.len() <= LONGEST && plain(word);
    words.split_whitespace().map(|word| word.trim_start_matches('v')).find(is_number)
}
