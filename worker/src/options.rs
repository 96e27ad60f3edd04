//! The flags of `longshore worker run`.

use std::{num::NonZeroU32, path::PathBuf, thread};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The worker's own folder: its certificate, mirrors and worktrees
    #[arg(long, env = "LONGSHORE_WORKER_DIR")]
    pub dir: PathBuf,

    /// A worker token, or `-` to read it from stdin; used only while DIR has no certificate
    #[arg(long, env = "LONGSHORE_WORKER_JOIN", value_name = "TOKEN", hide_env_values = true)]
    pub join: Option<String>,

    /// A server to dial instead of those in the token (repeatable)
    #[arg(long = "server", env = "LONGSHORE_WORKER_SERVER", value_name = "URL", value_delimiter = ',')]
    pub servers: Vec<String>,

    /// The name to join under [default: the token's]
    #[arg(long, env = "LONGSHORE_WORKER_NAME")]
    pub name: Option<String>,

    /// How many attempts run at once [default: the number of cores]
    #[arg(long, env = "LONGSHORE_WORKER_SLOTS", value_name = "N")]
    pub slots: Option<NonZeroU32>,

    /// A label that tasks can ask for with `--worker-label` (repeatable)
    #[arg(long = "label", env = "LONGSHORE_WORKER_LABEL", value_name = "K=V", value_delimiter = ',', value_parser = label)]
    pub labels: Vec<(String, String)>,

    /// A file or folder to show read-only in the sandbox, at the same path (repeatable)
    #[arg(long = "mount", env = "LONGSHORE_WORKER_MOUNT", value_name = "PATH", value_delimiter = ':')]
    pub mounts: Vec<PathBuf>,

    /// What confines set-up, agents and checks
    #[arg(long, env = "LONGSHORE_WORKER_SANDBOX", value_enum, default_value_t)]
    pub sandbox: SandboxKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum SandboxKind {
    /// Bubblewrap: private files, processes and environment
    #[default]
    Bwrap,
    /// Only a cleared environment and a private HOME, for repos that allow it
    None,
}

impl Options {
    pub(crate) fn slots(&self) -> u32 {
        let cores = || thread::available_parallelism().ok()?.try_into().ok();
        self.slots.or_else(cores).map_or(1, NonZeroU32::get)
    }
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
        _ => Err("write a label as KEY=VALUE, such as os=linux"),
    }
}
