//! The flags of `up`.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};
use longshore_client::{
    Result,
    values::{self, Pair},
};
use longshore_runtime::problem::Problem;
use serde::{Deserialize, Serialize};

use super::address;

#[derive(Args, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Where to serve; port 0 is any free one. It is remembered [default: 127.0.0.1, on 7443 or a free port]
    #[arg(long, value_name = "ADDR", env = "LONGSHORE_SERVER_LISTEN", value_parser = address::parse)]
    pub listen: Option<SocketAddr>,
    /// An address on which to serve /healthz, /readyz and forges' webhooks, in plain HTTP [default: none]
    #[arg(long, value_name = "ADDR", env = "LONGSHORE_SERVER_HTTP_LISTEN", value_parser = address::parse)]
    pub http_listen: Option<SocketAddr>,
    /// How many attempts run at once; 0 starts no worker [default: the number of cores]
    #[arg(long, value_name = "N", env = "LONGSHORE_WORKER_SLOTS")]
    pub slots: Option<u32>,
    /// Use this database instead of starting a Postgres. It is remembered until an empty URL is given
    #[arg(long, value_name = "URL", env = "LONGSHORE_SERVER_DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// What confines set-up, agents and checks [default: bwrap]
    #[arg(long, env = "LONGSHORE_WORKER_SANDBOX")]
    pub sandbox: Option<Sandbox>,
    /// How long a silent worker keeps its attempts [default: 30s]
    #[arg(long, value_name = "DURATION", env = "LONGSHORE_SERVER_LEASE_TIME", value_parser = values::duration)]
    pub lease_time: Option<Duration>,
    /// How often the pull requests of a quiet repo are polled [default: 60s]
    #[arg(long, value_name = "DURATION", env = "LONGSHORE_SERVER_FORGE_POLL", value_parser = values::duration)]
    pub forge_poll: Option<Duration>,
    /// A label of the worker, which tasks can ask for; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub label: Vec<Pair>,
    /// A file or folder to show read-only in the sandbox; may be repeated
    #[arg(long, value_name = "PATH")]
    pub mount: Vec<PathBuf>,
    /// A Docker socket to show to repos with `--docker`; whoever has it is as good as root here
    #[arg(long, value_name = "PATH", env = "LONGSHORE_WORKER_DOCKER_SOCKET")]
    pub docker_socket: Option<PathBuf>,
    /// The most memory for one attempt, unless its repo sets its own [default: 90% of the machine's]
    #[arg(long, value_name = "SIZE", env = "LONGSHORE_WORKER_MAX_MEMORY")]
    pub max_memory: Option<String>,
    /// The most processes and threads for one attempt, unless its repo sets its own [default: 8192]
    #[arg(long, value_name = "N", env = "LONGSHORE_WORKER_MAX_PROCESSES")]
    pub max_processes: Option<NonZeroU32>,
    /// How often a running agent's edits and conversation are saved [default: 15s]
    #[arg(long, value_name = "DURATION", env = "LONGSHORE_WORKER_CHECKPOINT_INTERVAL", value_parser = values::duration)]
    pub checkpoint_interval: Option<Duration>,
    /// Start no attempt with less room than this [default: 2GiB or 5% of the disk, whichever is less]
    #[arg(long, value_name = "SIZE", env = "LONGSHORE_WORKER_MIN_FREE_DISK")]
    pub min_free_disk: Option<String>,
    /// The most room for idle mirrors, worktrees and set-up results [default: a quarter of the disk]
    #[arg(long, value_name = "SIZE", env = "LONGSHORE_WORKER_CACHE_SIZE")]
    pub cache_size: Option<String>,
    /// How long an unused mirror, worktree or set-up result is kept [default: 7d]
    #[arg(long, value_name = "DURATION", env = "LONGSHORE_WORKER_CACHE_AGE", value_parser = values::duration)]
    pub cache_age: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    Bwrap,
    None,
}

impl Options {
    /// With paths that hold in any folder.
    pub fn resolved(mut self) -> Result<Self> {
        for path in self.mount.iter_mut().chain(&mut self.docker_socket) {
            *path = std::path::absolute(&path)
                .map_err(|error| Problem::invalid(format!("cannot use {path:?}: {error}")))?;
        }
        Ok(self)
    }

    /// For a start that nobody gave flags to: the variables, and otherwise these options.
    pub fn under_variables(self) -> Result<Self> {
        let variables: Self = crate::cli::from_variables(&[])?;
        Ok(Self {
            listen: variables.listen.or(self.listen),
            http_listen: variables.http_listen.or(self.http_listen),
            slots: variables.slots.or(self.slots),
            database_url: variables.database_url.or(self.database_url),
            sandbox: variables.sandbox.or(self.sandbox),
            lease_time: variables.lease_time.or(self.lease_time),
            forge_poll: variables.forge_poll.or(self.forge_poll),
            docker_socket: variables.docker_socket.or(self.docker_socket),
            max_memory: variables.max_memory.or(self.max_memory),
            max_processes: variables.max_processes.or(self.max_processes),
            checkpoint_interval: variables.checkpoint_interval.or(self.checkpoint_interval),
            min_free_disk: variables.min_free_disk.or(self.min_free_disk),
            cache_size: variables.cache_size.or(self.cache_size),
            cache_age: variables.cache_age.or(self.cache_age),
            ..self
        })
    }
}
