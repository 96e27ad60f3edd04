//! Longshore's worker: runs agents, checks and pushes in isolated worktrees.
//!
//! `link` takes leases from the control plane, and `attempt` carries each one out: `git` brings its
//! commit, `worktree` checks it out, and `sandbox` runs the set-up, the agent or the checks.

pub mod adapter;
mod attempt;
mod disk;
mod fault;
mod git;
mod link;
mod metrics;
mod options;
mod sandbox;
mod tail;
mod worktree;

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
};

use longshore_proto::{PROTOCOL_VERSION, v1::Hello};
use longshore_runtime::{files::create_private_dir, problem::Problem};
use tokio_util::sync::CancellationToken;

pub use crate::options::{Options, SandboxKind};
use crate::{
    attempt::{Repos, Worker},
    disk::Scratch,
    link::Bulk,
    metrics::Metrics,
    sandbox::Sandbox,
};

/// Joins the deployment if need be, and works until `shutdown`. An error carries a [`Problem`].
pub async fn run(options: Options, shutdown: CancellationToken) -> anyhow::Result<()> {
    let folder = Folder::claim(&options.dir)?;
    git::program()?;
    // The sandbox is tried first, so that a machine which cannot work does not use up a token.
    let sandbox = Sandbox::open(&options, &folder.root, &folder.transient).await?;
    let joined = shutdown.run_until_cancelled(link::join::credentials(&options, &folder.root)).await;
    let Some(credentials) = joined.transpose()? else { return Ok(()) };

    let hello = Hello {
        protocol_version: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        slots: options.slots(),
        agents: adapter::installed(),
        labels: options.labels.iter().cloned().collect(),
        sandboxed: sandbox.confines(),
        held: Vec::new(),
        started: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
        disk: None,
        dial: 0,
    };
    let worker = Worker {
        sandbox,
        bulk: Bulk::new(credentials.clone()),
        repos: Repos::new(folder.mirrors.clone(), folder.transient.clone(), hello.slots as usize),
        transient: folder.transient.clone(),
        metrics: Metrics::new(),
    };
    Ok(link::serve(Arc::new(worker), credentials, hello, shutdown).await?)
}

/// The worker's folder, which one process uses at a time.
struct Folder {
    root: PathBuf,
    mirrors: PathBuf,
    /// Worktrees, set-up results and attempts. What vouches for them is in memory, so none outlives the process.
    transient: PathBuf,
    _lock: File,
}

impl Folder {
    fn claim(dir: &Path) -> Result<Self, Problem> {
        let unusable = |error: std::io::Error| {
            Problem::invalid(format!("cannot use {} as the worker's folder: {error}", dir.display()))
                .hint("give --dir a folder that this user can write to")
        };
        let root = create_private_dir(dir).and_then(|()| dir.canonicalize()).map_err(unusable)?;
        let lock = File::options().create(true).append(true).open(root.join("worker.lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Problem::wrong_state(format!("another worker is using {}", dir.display()))
                .hint("stop it, or give this one its own --dir"),
            TryLockError::Error(error) => unusable(error),
        })?;
        let (mirrors, transient) = (root.join("mirrors"), root.join("transient"));
        create_private_dir(&mirrors).and_then(|()| create_private_dir(&transient)).map_err(unusable)?;
        Scratch::sweep(&transient).map_err(unusable)?;
        Ok(Self { root, mirrors, transient, _lock: lock })
    }
}
