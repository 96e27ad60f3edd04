//! Where set-up, agents and checks run: bubblewrap, or with `--sandbox none` just a cleared environment.

mod bwrap;
mod cap;
mod docker;
mod environment;
mod etc;
mod family;
mod network;
mod orphans;
mod process;
mod toolchains;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io,
    net::{Ipv4Addr, TcpListener},
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::Stdio,
    thread,
    time::Duration,
};

use anyhow::Context;
use longshore_runtime::problem::Problem;
use pty_process::Pts;
use tokio::{
    io::AsyncReadExt,
    process::Command,
    runtime::Handle,
    sync::{mpsc, oneshot},
    time::timeout,
};
use tracing::warn;

use self::bwrap::Bwrap;
pub use self::{
    cap::{Cap, Caps},
    environment::variables,
    etc::login_shell,
    family::Family,
    network::{GATEWAY_PORT, Network, run_helper},
    process::Process,
};
use crate::{Options, SandboxKind, adapter::Place, disk::blocking, fault::one_line};

/// Every attempt sees its folders under this one, so a set-up's result is valid in any slot.
const INSIDE: &str = "/longshore";

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub const SHELL: &str = "/bin/sh";

/// For the leader of a terminal's session. Nobody has a prompt at which to continue a program that Ctrl-Z has stopped.
const FOREGROUND: &str =
    r#"trap : INT QUIT; set -m; "$@"; while status=$?; jobs %1 >/dev/null 2>&1; do fg >/dev/null; done; exit $status"#;

/// A program to run, and what it sees beyond the system's files. Folders are named as seen from inside.
#[derive(Clone, Default)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// Over the allowlisted variables of the worker's own.
    pub env: BTreeMap<OsString, OsString>,
    pub directory: PathBuf,
    /// Installed software, shown read-only at its own path.
    pub installs: Vec<PathBuf>,
    pub read_only: Vec<Place>,
    pub writable: Vec<Place>,
    /// Unset: an empty one of its own.
    pub network: Option<Network>,
    /// Unset only for the worker's own programs, which save the work of an attempt that has hit it.
    pub cap: Option<Cap>,
}

impl Launch {
    pub fn set(&mut self, variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) {
        self.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    }
}

pub struct Sandbox {
    /// Bubblewrap's program, unless there is no sandbox.
    bwrap: Option<PathBuf>,
    docker: Option<PathBuf>,
    spawner: mpsc::Sender<Request>,
}

struct Request {
    launch: Launch,
    streams: Streams,
    reply: oneshot::Sender<io::Result<Process>>,
}

enum Streams {
    Three([Stdio; 3]),
    Terminal(Pts),
}

impl Sandbox {
    /// `dir` is the worker's folder, which no program may see.
    pub async fn open(options: &Options, dir: &Path, transient: &Path) -> Result<Self, Problem> {
        let confines = options.sandbox == SandboxKind::Bwrap;
        let (mounts, dir, transient) = (options.mounts.clone(), dir.to_owned(), transient.to_owned());
        let earlier = transient.clone();
        blocking(move || orphans::end(&earlier)).await;
        let docker = options.docker_socket.as_deref().map(docker::socket).transpose()?;
        let hidden = docker.clone();
        let bwrap =
            blocking(move || confines.then(|| Bwrap::new(&mounts, dir, hidden, &transient)).transpose()).await?;
        let program = bwrap.as_ref().map(|bwrap| bwrap.program.clone());
        let inherited = environment::inherited(confines);

        // `--die-with-parent` follows the thread that spawned, so one thread spawns all and outlives them.
        let (spawner, mut requests) = mpsc::channel::<Request>(1);
        let runtime = Handle::current();
        let spawn_all = move || {
            let _inside = runtime.enter();
            while let Some(Request { mut launch, streams, reply }) = requests.blocking_recv() {
                launch.env = inherited.clone().into_iter().chain(launch.env).collect();
                let _network = launch.network.clone();
                let _ = reply.send(spawn(bwrap.as_ref(), launch, streams));
            }
        };
        let started = thread::Builder::new().name("spawner".to_owned()).spawn(spawn_all);
        started.map_err(|error| Problem::failed(format!("cannot start a thread: {error}")))?;

        let sandbox = Self { bwrap: program, docker, spawner };
        if confines {
            let probed = timeout(PROBE_TIMEOUT, sandbox.probe()).await.context("it hangs").flatten();
            probed.map_err(|error| bwrap::unusable(&format!("bubblewrap cannot run here: {error:#}")))?;
        } else {
            warn!("there is no sandbox: agents can read and change all that this user can");
        }
        Ok(sandbox)
    }

    pub fn confines(&self) -> bool {
        self.bwrap.is_some()
    }

    /// A new network and a listener on its loopback. Without a sandbox, the loopback is the machine's.
    pub async fn network(&self) -> anyhow::Result<(Option<Network>, TcpListener)> {
        match &self.bwrap {
            Some(bwrap) => Network::create(bwrap).await.map(|(network, listener)| (Some(network), listener)),
            None => Ok((None, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)),
        }
    }

    /// Gives a folder of the host its path inside.
    pub fn place(&self, host: PathBuf, name: &str) -> Place {
        let inside = if self.confines() { Path::new(INSIDE).join(name) } else { host.clone() };
        Place { host, inside }
    }

    /// `stdio` is stdin, stdout and stderr.
    pub async fn spawn(&self, launch: Launch, stdio: [Stdio; 3]) -> anyhow::Result<Process> {
        self.start(launch, Streams::Three(stdio)).await
    }

    /// The pty becomes the controlling terminal of a new session, in which the program is the foreground job.
    pub async fn spawn_on_terminal(&self, launch: Launch, pts: Pts) -> anyhow::Result<Process> {
        self.start(launch, Streams::Terminal(pts)).await
    }

    async fn start(&self, launch: Launch, streams: Streams) -> anyhow::Result<Process> {
        let program = launch.program.clone();
        let (reply, spawned) = oneshot::channel();
        // A request that is not taken drops its reply, which is reported below.
        let _ = self.spawner.send(Request { launch, streams, reply }).await;
        let spawned = spawned.await.context("the thread that starts programs has ended")?;
        spawned.with_context(|| format!("cannot start {}", program.display()))
    }

    /// Runs git, which every attempt needs inside.
    async fn probe(&self) -> anyhow::Result<()> {
        let (network, _) = self.network().await?;
        let (program, args, directory) = ("git".into(), vec!["version".into()], "/".into());
        let launch = Launch { program, args, directory, network: network.clone(), ..Launch::default() };
        let mut process = self.spawn(launch, [Stdio::null(), Stdio::null(), Stdio::piped()]).await?;
        let mut said = Vec::new();
        process.child.stderr.take().context("stderr is not piped")?.read_to_end(&mut said).await?;
        let (status, _) = process.supervise(async {}, std::future::pending::<()>()).await?;
        anyhow::ensure!(status.success(), "{} ({status})", one_line(&String::from_utf8_lossy(&said)));
        Ok(())
    }
}

fn spawn(bwrap: Option<&Bwrap>, launch: Launch, streams: Streams) -> io::Result<Process> {
    let (cap, is_on_terminal) = (launch.cap.clone(), matches!(streams, Streams::Terminal(_)));
    let mut command = match bwrap {
        Some(bwrap) => bwrap.command(launch, is_on_terminal),
        None => {
            let leader =
                [SHELL, "-c", FOREGROUND, "terminal"].into_iter().filter(|_| is_on_terminal).map(OsString::from);
            let mut words = leader.chain([launch.program.into()]).chain(launch.args);
            let mut command = Command::new(words.next().unwrap_or_default());
            command.args(words).env_clear().envs(launch.env).current_dir(launch.directory);
            command
        }
    };
    if let Some(cap) = &cap {
        command = cap.around(&command);
    }
    let [stdin, stdout, stderr] = match streams {
        Streams::Three(stdio) => stdio,
        Streams::Terminal(pts) if bwrap.is_none() => {
            let start = |command: Command| pty_process::Command::from(command).spawn(pts).map_err(io::Error::other);
            return Process::spawn(command, false, cap.as_ref(), start);
        }
        // Bubblewrap makes the session, which takes the terminal from inside.
        Streams::Terminal(pts) => {
            let copy = || pts.as_fd().try_clone_to_owned().map(Stdio::from);
            [copy()?, copy()?, copy()?]
        }
    };
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    // In a group of its own, a Ctrl-C at the worker's terminal reaches it only through the worker.
    Process::spawn(command, bwrap.is_some(), cap.as_ref(), |mut command| command.process_group(0).spawn())
}
