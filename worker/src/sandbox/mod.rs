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
    path::{Path, PathBuf},
    process::Stdio,
    thread,
    time::Duration,
};

use anyhow::Context;
use longshore_runtime::problem::Problem;
use tokio::{
    io::AsyncReadExt,
    process::Command,
    runtime::Handle,
    sync::{mpsc, oneshot},
    time::timeout,
};
use tracing::warn;

use self::bwrap::Bwrap;
pub use self::environment::variables;
pub use self::{
    cap::{Cap, Caps},
    family::Family,
    network::{Network, run_helper},
    process::Process,
};
use crate::{Options, SandboxKind, adapter::Place, disk::blocking, fault::one_line};

/// Every attempt sees its folders under this one, so a set-up's result is valid in any slot.
const INSIDE: &str = "/longshore";

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub const SHELL: &str = "/bin/sh";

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
    stdio: [Stdio; 3],
    reply: oneshot::Sender<io::Result<Process>>,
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
            while let Some(Request { mut launch, stdio, reply }) = requests.blocking_recv() {
                launch.env = inherited.clone().into_iter().chain(launch.env).collect();
                let _network = launch.network.clone();
                let _ = reply.send(spawn(bwrap.as_ref(), launch, stdio));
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
        let program = launch.program.clone();
        let (reply, spawned) = oneshot::channel();
        // A request that is not taken drops its reply, which is reported below.
        let _ = self.spawner.send(Request { launch, stdio, reply }).await;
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

fn spawn(bwrap: Option<&Bwrap>, launch: Launch, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<Process> {
    let cap = launch.cap.clone();
    let mut command = match bwrap {
        Some(bwrap) => bwrap.command(launch),
        None => {
            let mut command = Command::new(launch.program);
            command.args(launch.args).env_clear().envs(launch.env).current_dir(launch.directory);
            command
        }
    };
    if let Some(cap) = &cap {
        command = cap.around(&command);
    }
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    Process::spawn(command, bwrap.is_some(), cap.as_ref())
}
