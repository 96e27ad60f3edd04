//! Adapters turn an agent step into a command line, and the program's output into logs and evidence.
//!
//! The caller owns the process: it spawns the [`Invocation`], lets the [`Dialogue`] talk to it, and ends it.

mod command;

use std::{ffi::OsString, path::PathBuf, process::ExitStatus};

use bytes::Bytes;
use longshore_proto::v1::{AgentStep, Failure, FailureKind, Usage};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};

/// The kinds of agent that this machine can run. It starts no process.
pub fn installed() -> Vec<String> {
    vec!["command".to_owned()]
}

/// Works out how to run a step. It blocks briefly: it reads the tree's instructions and writes settings.
pub fn prepare(step: &AgentStep, places: &Places) -> Result<Invocation, Failure> {
    match step.kind.as_str() {
        "command" => Ok(command::prepare(step, places)),
        other => Err(failure(FailureKind::ProgramMissing, format!("this worker knows no agent of kind {other:?}"))),
    }
}

/// The folders of one attempt. They exist, and the agent can write to all of them.
#[derive(Clone, Debug)]
pub struct Places {
    /// The checkout, and the program's working directory.
    pub tree: Place,
    /// The private `HOME`.
    pub home: Place,
    /// A folder outside the tree that is new for this attempt.
    pub scratch: Place,
    /// Whether the program runs in the sandbox, where it is not root and binds apply.
    pub sandboxed: bool,
}

/// One file or folder, as the worker and as the agent see it. Without a sandbox the two are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub host: PathBuf,
    pub inside: PathBuf,
}

/// What to spawn, in the tree, with all three standard streams piped.
pub struct Invocation {
    /// An absolute path, the same inside the sandbox as outside.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// Set last, over the caller's `HOME`, `PATH` and the repo's variables. It holds keys, so it must stay off
    /// every command line.
    pub env: Vec<(String, OsString)>,
    /// Files and folders to show read-only, at the paths that they have on the host.
    pub read_only: Vec<PathBuf>,
    /// Files and folders to bind writable, after the [`Places`].
    pub writable: Vec<Place>,
    pub dialogue: Dialogue,
}

/// A piece of one of an attempt's two logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// For people.
    Readable(Bytes),
    /// The program's own stream.
    Raw(Bytes),
}

/// What the program's output and exit amount to.
#[derive(Debug, Default)]
pub struct Conclusion {
    /// This attempt's own, where the program reports it.
    pub usage: Option<Usage>,
    /// At most 16 KiB.
    pub final_message: String,
    pub failure: Option<Failure>,
}

/// The exchange with one running program.
pub struct Dialogue(command::Exchange);

impl Dialogue {
    /// Talks to the program until both of its outputs end, which a background child can put off for ever.
    /// Dropping the future loses nothing that it has seen.
    pub async fn run(
        &mut self,
        stdin: impl AsyncWrite + Unpin + Send,
        stdout: impl AsyncRead + Unpin + Send,
        stderr: impl AsyncRead + Unpin + Send,
        sink: mpsc::Sender<Output>,
    ) {
        self.0.run(stdin, stdout, stderr, sink).await;
    }

    /// A caller that killed the program keeps the usage and puts its own reason in place of the failure.
    pub fn finish(self, status: ExitStatus) -> Conclusion {
        self.0.finish(status)
    }
}

fn failure(kind: FailureKind, message: String) -> Failure {
    Failure { kind: kind.into(), message, ..Failure::default() }
}
