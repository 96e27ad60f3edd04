//! Adapters turn an agent step into a command line, and the program's output into logs and evidence.
//!
//! The caller owns the process: it spawns the [`Invocation`], lets the [`Dialogue`] talk to it, and ends it.

mod access;
mod acp;
mod claude;
mod codex;
mod command;
mod event;
mod failure;
mod handle;
mod host;
mod inbox;
mod instructions;
mod journal;
mod lines;
mod mcp;
mod permissions;
mod places;
mod program;
mod stream;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod version;

use std::{ffi::OsString, path::PathBuf, process::ExitStatus, time::Duration};

use bytes::Bytes;
use longshore_proto::v1::{AgentStep, Failure, FailureKind, Usage};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, watch},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::host::Host;
pub use self::{
    access::Doorway,
    failure::reported,
    handle::Handle,
    inbox::Message,
    instructions::Instructions,
    lines::LINE_LIMIT,
    places::{Place, Places},
    terminal::{Interface, is_shell},
    version::versions,
};
use crate::{gateway::Route, meter::Meter};

/// A new kind of agent is a module that defines one of these, and an entry here.
const ADAPTERS: [Adapter; 6] =
    [claude::ADAPTER, codex::ADAPTER, acp::gemini::ADAPTER, acp::opencode::ADAPTER, acp::ADAPTER, command::ADAPTER];

struct Adapter {
    kind: &'static str,
    /// What must be on the `PATH` for a worker to offer this kind.
    program: Option<&'static str>,
    listening: Listening,
    /// The worker's variables that it reads.
    variables: &'static [&'static [&'static str]],
    /// Whether there is a key or a login, valid or not.
    logged_in: fn(&Host) -> bool,
    /// Every key and token that the worker has for it.
    own_keys: fn(&Host) -> Vec<String>,
    /// Which of those an agent gets if it names no `auth`.
    usual_auth: fn(&Host) -> Option<&'static str>,
    prepare: fn(&AgentStep, &Places, &Doorway, &Host) -> Result<Invocation, Failure>,
}

/// When a running program takes a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listening {
    WithinItsTurn,
    AfterItsTurn,
    Never,
}

/// The kinds of agent that this machine can run. It starts no process.
pub fn installed() -> Vec<String> {
    installed_on(&Host::current())
}

/// Whether this process has a key or a login for this kind of agent. It starts no process.
pub fn logged_in(kind: &str) -> bool {
    of_kind(kind).is_some_and(|adapter| (adapter.logged_in)(&Host::current()))
}

/// Which of this process's credentials an agent of this kind gets if it names no `auth`. It reads the logins' files.
pub fn usual_auth(kind: &str) -> Option<&'static str> {
    of_kind(kind).map_or(Some("api_key"), |adapter| (adapter.usual_auth)(&Host::current()))
}

pub(crate) fn variables() -> impl Iterator<Item = &'static str> {
    ADAPTERS.iter().flat_map(|adapter| adapter.variables.concat())
}

/// The worker's keys and login tokens for every kind of agent, as they are now. It reads the logins' files.
pub fn own_keys() -> Vec<String> {
    let host = Host::current();
    ADAPTERS.iter().flat_map(|adapter| (adapter.own_keys)(&host)).collect()
}

pub fn listening(kind: &str) -> Listening {
    of_kind(kind).map_or(Listening::Never, |adapter| adapter.listening)
}

/// Whether this kind of agent is given the repo's `AGENTS.md` and `CLAUDE.md`.
pub fn is_instructed(kind: &str) -> bool {
    kind != command::ADAPTER.kind
}

/// Works out how to run a step. Call it on a thread that may block: it reads the tree's instructions, writes
/// settings and, every few days, renews a login.
pub fn prepare(step: &AgentStep, places: &Places, doorway: &Doorway) -> Result<Invocation, Failure> {
    prepare_on(step, places, doorway, &Host::current())
}

fn of_kind(kind: &str) -> Option<Adapter> {
    ADAPTERS.into_iter().find(|adapter| adapter.kind == kind)
}

fn installed_on(host: &Host) -> Vec<String> {
    let runs = |adapter: &&Adapter| adapter.program.is_none_or(|program| host.which(program).is_some());
    ADAPTERS.iter().filter(runs).map(|adapter| adapter.kind.to_owned()).collect()
}

fn prepare_on(step: &AgentStep, places: &Places, doorway: &Doorway, host: &Host) -> Result<Invocation, Failure> {
    if is_shell(step) {
        return terminal::shell(places);
    }
    let Some(adapter) = of_kind(&step.kind) else {
        let message = format!("this worker knows no agent of kind {:?}", step.kind);
        return Err(failure::new(FailureKind::ProgramMissing, &message, "upgrade Longshore on the worker"));
    };
    let mut invocation = (adapter.prepare)(step, places, doorway, host)?;
    if step.terminal.is_some() {
        terminal::add_prompt(step, places, &mut invocation)?;
    }
    Ok(invocation)
}

/// What to spawn, with all three standard streams piped, or on a terminal if the step has one.
pub struct Invocation {
    /// An absolute path, the same inside the sandbox as outside.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// Where it starts, as seen from inside. Unset: in the tree.
    pub directory: Option<PathBuf>,
    /// Set last, over the caller's `HOME`, `PATH` and the repo's variables. It holds a token, so it must stay off
    /// every command line.
    pub env: Vec<(String, OsString)>,
    /// Files and folders to show read-only, at the paths that they have on the host.
    pub read_only: Vec<PathBuf>,
    /// Files and folders to bind writable, after the [`Places`].
    pub writable: Vec<Place>,
    /// For a program that needs a SIGTERM, and up to this long, to write out its conversation.
    pub grace: Option<Duration>,
    /// Where the gateway sends its model calls. Unset: it makes none.
    pub route: Option<Route>,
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
    /// At most 16 KiB.
    pub final_message: String,
    pub failure: Option<Failure>,
}

/// How far a program has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// This attempt's own so far, where the program reports it.
    pub usage: Option<Usage>,
    /// The number of the last [`Message`] that its model has had, and with it all before.
    pub heard: u32,
    /// The id of its conversation, once the model has replied in it. Nil stands for the one that was written last.
    pub conversation: Option<Uuid>,
    /// Rises with its output, but not with a mere sign that it is still there.
    pub outputs: u64,
}

/// The exchange with one running program.
pub struct Dialogue {
    exchange: Exchange,
    standing: watch::Sender<Standing>,
    dismissal: CancellationToken,
}

enum Exchange {
    Plain(command::Exchange),
    JsonLines(Box<stream::Exchange>),
    Terminal(Interface),
}

impl Dialogue {
    fn new(exchange: Exchange) -> Self {
        Self { exchange, standing: watch::Sender::default(), dismissal: CancellationToken::new() }
    }

    /// It is cancelled when a program that may never exit has nothing left to do.
    pub fn dismissal(&self) -> CancellationToken {
        self.dismissal.clone()
    }

    /// Set for a program on a terminal, which the caller serves in place of [`Dialogue::run`].
    pub fn interface(&self) -> Option<Interface> {
        if let Exchange::Terminal(interface) = &self.exchange { Some(interface.clone()) } else { None }
    }

    /// It stays readable after the end.
    pub fn standing(&self) -> watch::Receiver<Standing> {
        self.standing.subscribe()
    }

    /// Passes on all messages, from the first, as soon as the program listens, if it ever does.
    pub fn listen(&mut self, messages: watch::Receiver<Vec<Message>>) {
        if let Exchange::JsonLines(exchange) = &mut self.exchange {
            exchange.messages = messages;
        }
    }

    /// A call that waits for this meter's allowance, as in an outage of the server, is no silent model.
    pub fn heed(&mut self, meter: Meter) {
        if let Exchange::JsonLines(exchange) = &mut self.exchange {
            exchange.meter = meter;
        }
    }

    /// Talks to the program until both of its outputs end, which a background child can put off for ever.
    /// Dropping the future loses nothing that it has seen.
    pub async fn run(
        &mut self,
        stdin: impl AsyncWrite + Unpin + Send,
        stdout: impl AsyncRead + Unpin + Send,
        stderr: impl AsyncRead + Unpin + Send,
        sink: mpsc::Sender<Output>,
    ) {
        match &mut self.exchange {
            Exchange::Plain(exchange) => exchange.run(stdin, stdout, stderr, sink, &self.standing).await,
            Exchange::JsonLines(exchange) => {
                exchange.run(stdin, stdout, stderr, sink, &self.standing, &self.dismissal).await;
            }
            Exchange::Terminal(_) => {}
        }
    }

    /// A caller that killed the program puts its own reason in place of the failure.
    pub fn finish(self, status: ExitStatus) -> Conclusion {
        match self.exchange {
            Exchange::Plain(exchange) => exchange.finish(status),
            Exchange::JsonLines(exchange) => exchange.finish(status),
            Exchange::Terminal(_) => Conclusion::default(),
        }
    }
}
