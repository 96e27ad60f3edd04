//! The real binary, run as one person with a cleared environment and a scratch home.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::within_patience;

/// The `longshore` that Cargo built along with the running test or benchmark.
pub fn binary() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().join("longshore")
}

#[derive(Clone)]
pub struct Cli {
    env: BTreeMap<OsString, OsString>,
    dir: PathBuf,
    /// Another account, and a copy of the binary that it can reach.
    account: Option<(u32, PathBuf)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Stdout as it was written.
    pub bytes: Vec<u8>,
}

impl Cli {
    /// With `home`, which it makes, as HOME and its working folder. PATH holds the system's folders only,
    /// so no agent program that this machine's user has installed is found.
    pub fn new(home: &Path) -> Self {
        fs::create_dir_all(home).unwrap();
        let cli = Self { env: BTreeMap::new(), dir: home.into(), account: None };
        cli.env("HOME", home).env("LONGSHORE_HOME", home.join("longshore")).env("PATH", "/usr/bin:/bin")
    }

    #[must_use]
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    #[must_use]
    pub fn in_dir(self, dir: &Path) -> Self {
        Self { dir: dir.into(), ..self }
    }

    #[must_use]
    pub(crate) fn with_account(self, id: u32, program: PathBuf) -> Self {
        Self { account: Some((id, program)), ..self }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.account.as_ref().map_or_else(binary, |(_, program)| program.clone()));
        if let Some((id, _)) = self.account {
            command.uid(id).gid(id);
        }
        command.args(args).env_clear().envs(&self.env).current_dir(&self.dir);
        command
    }

    pub async fn run(&self, args: &[&str]) -> Output {
        self.run_with_input(args, b"").await
    }

    pub async fn run_with_input(&self, args: &[&str], input: &[u8]) -> Output {
        let mut command = tokio::process::Command::from(self.command(args));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // A command may refuse its input without reading it all.
        let write = async move { drop(stdin.write_all(input).await) };
        let ran = async { tokio::join!(write, child.wait_with_output()).1.unwrap() };
        within_patience(&format!("longshore {args:?}"), ran).await.into()
    }

    /// The stdout of a command that must succeed.
    pub async fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args).await;
        assert_eq!(output.code, 0, "longshore {args:?}: {}{}", output.stdout, output.stderr);
        output.stdout
    }

    /// As [`Cli::ok`], with `--json`.
    pub async fn json(&self, args: &[&str]) -> Value {
        parse(&self.ok(&[&["--json"], args].concat()).await)
    }

    /// The words and the `-h` of every command, in the order of the help. The first has no words.
    pub async fn helps(&self) -> Vec<(String, String)> {
        let (mut helps, mut commands) = (Vec::new(), vec![String::new()]);
        while let Some(command) = commands.pop() {
            let help = self.ok(&command.split_whitespace().chain(["-h"]).collect::<Vec<_>>()).await;
            let list = help.split("\n\n").find_map(|section| section.strip_prefix("Commands:\n")).unwrap_or_default();
            let names = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
            let names = names.filter(|name| !["", "help"].contains(name));
            commands.extend(names.rev().map(|name| format!("{command} {name}").trim_start().to_owned()));
            helps.push((command, help));
        }
        helps
    }

    /// Asserts that a command exits with `code` and a message that holds `cause`. Returns the error's JSON.
    pub async fn refused(&self, args: &[&str], code: i32, cause: &str) -> Value {
        let output = self.run(&[&["--json"], args].concat()).await;
        assert_eq!(output.code, code, "longshore {args:?}: {}{}", output.stdout, output.stderr);
        let error = parse(output.stderr.lines().last().unwrap_or_default());
        assert!(error["message"].as_str().unwrap().contains(cause), "longshore {args:?}: {error}");
        error
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            bytes: output.stdout,
        }
    }
}

impl Output {
    pub fn json(&self) -> Value {
        assert!(!self.stdout.is_empty(), "exit {} and no output: {}", self.code, self.stderr);
        parse(&self.stdout)
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {text:?}"))
}
