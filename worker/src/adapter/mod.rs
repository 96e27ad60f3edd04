//! Adapters turn an agent step into a command line, and the program's output into logs and evidence.
//!
//! The caller owns the process: it spawns the [`Invocation`], lets the [`Dialogue`] talk to it, and ends it.

mod claude;
mod codex;
mod command;
mod event;
mod failure;
mod host;
mod instructions;
mod journal;
mod lines;
mod program;
mod stream;
#[cfg(test)]
mod tests;
mod text;

use std::{ffi::OsString, path::PathBuf, process::ExitStatus};

use bytes::Bytes;
use longshore_proto::v1::{AgentStep, Failure, FailureKind, Usage};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};

use self::host::Host;

/// A new kind of agent is a module that defines one of these, and an entry here.
const ADAPTERS: [Adapter; 3] = [claude::ADAPTER, codex::ADAPTER, command::ADAPTER];

struct Adapter {
    kind: &'static str,
    /// What must be on the `PATH` for a worker to offer this kind.
    program: Option<&'static str>,
    /// Whether there is a key or a login, valid or not.
    logged_in: fn(&Host) -> bool,
    prepare: fn(&AgentStep, &Places, &Host) -> Result<Invocation, Failure>,
}

/// The kinds of agent that this machine can run. It starts no process.
pub fn installed() -> Vec<String> {
    installed_on(&Host::current())
}

/// Whether this process has a key or a login for this kind of agent. It starts no process.
pub fn logged_in(kind: &str) -> bool {
    ADAPTERS.iter().any(|adapter| adapter.kind == kind && (adapter.logged_in)(&Host::current()))
}

/// Works out how to run a step. Call it on a thread that may block: it reads the tree's instructions, writes
/// settings and, every few days, renews a login.
pub fn prepare(step: &AgentStep, places: &Places) -> Result<Invocation, Failure> {
    prepare_on(step, places, &Host::current())
}

fn installed_on(host: &Host) -> Vec<String> {
    let runs = |adapter: &&Adapter| adapter.program.is_none_or(|program| host.which(program).is_some());
    ADAPTERS.iter().filter(runs).map(|adapter| adapter.kind.to_owned()).collect()
}

fn prepare_on(step: &AgentStep, places: &Places, host: &Host) -> Result<Invocation, Failure> {
    let Some(adapter) = ADAPTERS.iter().find(|adapter| adapter.kind == step.kind) else {
        let message = format!("this worker knows no agent of kind {:?}", step.kind);
        return Err(failure::new(FailureKind::ProgramMissing, &message, "upgrade Longshore on the worker"));
    };
    (adapter.prepare)(step, places, host)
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

impl Place {
    fn join(&self, name: &str) -> Self {
        Self { host: self.host.join(name), inside: self.inside.join(name) }
    }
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
pub struct Dialogue(Exchange);

enum Exchange {
    Plain(command::Exchange),
    JsonLines(Box<stream::Exchange>),
}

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
        match &mut self.0 {
            Exchange::Plain(exchange) => exchange.run(stdin, stdout, stderr, sink).await,
            Exchange::JsonLines(exchange) => exchange.run(stdin, stdout, stderr, sink).await,
        }
    }

    /// A caller that killed the program keeps the usage and puts its own reason in place of the failure.
    pub fn finish(self, status: ExitStatus) -> Conclusion {
        match self.0 {
            Exchange::Plain(exchange) => exchange.finish(status),
            Exchange::JsonLines(exchange) => exchange.finish(status),
        }
    }
}
