//! Git on directories that only the worker can write. Git on an agent's files runs in the sandbox instead.

mod directory;
mod history;
mod mirror;
mod names;
mod remote;
mod store;

use std::{
    env,
    ffi::OsStr,
    fs::File,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    sync::LazyLock,
};

use anyhow::{Context, bail};
use longshore_runtime::problem::Problem;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncWriteExt, process::Command};

pub use self::{
    directory::{Author, Borrower},
    history::Stamp,
    mirror::{Base, Mirror},
    names::{Branch, Commit},
    remote::Remote,
    store::Store,
};

/// Variables that would point git at some other repository than the one that it is given.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Over the worker's own configuration. Maintenance would delete objects that worktrees borrow.
const REMOTE_SETTINGS: [&str; 6] = [
    "core.fsync=committed",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
    "protocol.fd.allow=never",
];

pub fn program() -> Result<&'static Path, Problem> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::path::absolute(which::which("git").ok()?).ok());
    FOUND.as_deref().ok_or_else(|| Problem::failed("git is not on the worker's PATH").hint("install git"))
}

/// The paths in output that was asked for with `-z`.
pub fn paths(output: &[u8]) -> impl Iterator<Item = &Path> {
    output.split(|byte| *byte == 0).filter(|path| !path.is_empty()).map(|path| Path::new(OsStr::from_bytes(path)))
}

/// One run of git. It is always told its directory, so it never discovers one.
pub struct Git {
    command: Command,
    verb: &'static str,
    input: Vec<u8>,
}

impl Git {
    /// Reads no configuration but the directory's own.
    pub fn local(directory: &Path, verb: &'static str) -> anyhow::Result<Self> {
        let mut command = Command::new(program()?);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1");
        Ok(Self::new(command, directory, verb))
    }

    /// Has the worker's own credentials and configuration, and asks nobody for more.
    fn remote(directory: &Path, verb: &'static str) -> anyhow::Result<Self> {
        let mut command = Command::new(program()?);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        // Ssh asks on the terminal unless it must use a program, and this one answers no.
        command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        command.args(REMOTE_SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
        Ok(Self::new(command, directory, verb))
    }

    fn new(mut command: Command, directory: &Path, verb: &'static str) -> Self {
        command.arg(verb).env("GIT_DIR", directory).env("LC_ALL", "C").current_dir("/").process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, verb, input: Vec::new() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    fn input(mut self, input: Vec<u8>) -> Self {
        self.command.stdin(Stdio::piped());
        Self { input, ..self }
    }

    fn reading(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    fn writing(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Its stdout, or an error with its stderr.
    pub async fn run(self) -> anyhow::Result<Vec<u8>> {
        let verb = self.verb;
        let output = self.output().await?;
        if !output.status.success() {
            bail!("git {verb} failed ({}): {}", output.status, String::from_utf8_lossy(&output.stderr));
        }
        Ok(output.stdout)
    }

    async fn line(self) -> anyhow::Result<String> {
        Ok(String::from_utf8(self.run().await?)?.trim_end().to_owned())
    }

    async fn output(mut self) -> anyhow::Result<Output> {
        let mut child = self.command.spawn().with_context(|| format!("cannot start git {}", self.verb))?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // Git's exit status tells why it stopped reading.
                let _ = stdin.write_all(&self.input).await;
            }
        };
        let ((), output) = tokio::join!(feed, child.wait_with_output());
        group.0 = None;
        Ok(output?)
    }
}

/// Ends a git whose caller has given up, with its ssh or HTTP helper. SIGTERM lets it remove its locks.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::TERM);
        }
    }
}
