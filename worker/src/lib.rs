//! Longshore's worker: runs agents, checks and pushes in isolated worktrees.
//!
//! `link` takes leases from the control plane, and `attempt` carries each one out: `git` brings its
//! commit, `worktree` checks it out, and `sandbox` runs the set-up, the agent or the checks,
//! whose one way to the network is `gateway`.
//! People attach to a `terminal`, and `upkeep` keeps the disk from filling.

pub mod adapter;
mod attempt;
mod disk;
mod fault;
mod gateway;
mod git;
mod link;
mod meter;
mod metrics;
mod options;
mod preflight;
mod redact;
mod sandbox;
mod tail;
mod terminal;
mod upkeep;
mod walk;
mod worktree;

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use backon::{ConstantBuilder, Retryable};
use longshore_proto::{PROTOCOL_VERSION, v1::Hello};
use longshore_runtime::{files::create_private_dir, problem::Problem};
use tokio_util::sync::CancellationToken;

use crate::{
    attempt::{Heads, Recent, Repos, Worker},
    disk::Scratch,
    gateway::Uplink,
    link::{Bulk, Leases, Link, Spool},
    metrics::Metrics,
    sandbox::{Caps, Sandbox},
    upkeep::Upkeep,
};
pub use crate::{
    options::{Options, SandboxKind},
    preflight::{join, try_sandbox, variables},
    sandbox::{GATEWAY_PORT, run_helper},
};

/// Joins the deployment if need be, and works until `shutdown`. An error carries a [`Problem`].
pub async fn run(options: Options, shutdown: CancellationToken) -> anyhow::Result<()> {
    let folder = Folder::claim(&options.dir).await?;
    git::program()?;
    // The sandbox is tried first, so that a machine which cannot work does not use up a token.
    let sandbox = Sandbox::open(&options, &folder.root, &folder.transient).await?;
    link::join::check_key_is_hidden(&options, &sandbox).await?;
    let caps = Caps::open(&options, &folder.root, sandbox.confines());
    let joined = shutdown.run_until_cancelled(link::join::credentials(&options, &folder.root)).await;
    let Some(credentials) = joined.transpose()? else { return Ok(()) };

    let hello = Hello {
        protocol_version: PROTOCOL_VERSION,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        slots: options.slots(),
        agents: adapter::installed(),
        agent_versions: adapter::versions().await.into_iter().collect(),
        labels: options.labels.iter().cloned().collect(),
        sandboxed: sandbox.confines(),
        docker: sandbox.has_docker(),
        started: UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
        ..Hello::default()
    };
    let replicas = credentials.replicas()?.spread_by(&credentials.name);
    let keeper = replicas.keeper().clone();
    let worker = Arc::new(Worker {
        sandbox,
        caps: Arc::new(caps),
        uplink: Uplink::from_env(),
        bulk: Bulk::new(replicas.sibling()),
        repos: Repos::new(folder.mirrors.clone(), folder.transient.clone(), hello.slots as usize),
        heads: Heads::default(),
        conversations: Recent::default(),
        transient: folder.transient.clone(),
        kept: folder.root.join("kept"),
        checkpoint_interval: options.checkpoint_interval,
        metrics: Metrics::new(&credentials.name, keeper.clone()),
    });
    let (upkeep, reports) = Upkeep::new(&worker, &options, &folder.root).await;
    let leases = Leases::new(worker.clone(), folder.spools, folder.spooled, shutdown.clone());
    let (name, cut_off) = (&credentials.name, options.cut_off);
    let link = Link { worker: &worker, name, hello, leases, reports, cut_off, shutdown: &shutdown };
    tokio::select! {
        served = link.serve(replicas) => Ok(served.map_err(|problem| link::join::with_way_back(problem, &credentials))?),
        never = keeper.keep_fresh() => match never {},
        never = upkeep.run() => match never {},
    }
}

/// The worker's folder, which one process uses at a time.
struct Folder {
    root: PathBuf,
    mirrors: PathBuf,
    /// Worktrees, set-up results and attempts. What vouches for them is in memory, so none outlives the process.
    transient: PathBuf,
    spools: PathBuf,
    /// What an earlier process left in `spools`.
    spooled: Vec<Spool>,
    _lock: File,
}

impl Folder {
    fn make(dir: &Path) -> Result<PathBuf, Problem> {
        create_private_dir(dir).and_then(|()| dir.canonicalize()).map_err(|error| unusable(dir, &error))
    }

    async fn claim(dir: &Path) -> Result<Self, Problem> {
        let unusable = |error| unusable(dir, &error);
        let root = Self::make(dir)?;
        let lock = File::options().create(true).append(true).open(root.join("worker.lock")).map_err(unusable)?;
        // A child that a killed worker had just forked holds the lock too, until it starts its program.
        let briefly = ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(60);
        let take = (async || lock.try_lock()).retry(briefly).when(|error| matches!(error, TryLockError::WouldBlock));
        take.await.map_err(|error| match error {
            TryLockError::WouldBlock => Problem::wrong_state(format!("another worker is using {}", dir.display()))
                .hint("stop it, or give this one its own --dir"),
            TryLockError::Error(error) => unusable(error),
        })?;
        let [mirrors, transient, spools] = ["mirrors", "transient", "spool"].map(|name| root.join(name));
        [&mirrors, &transient, &spools].into_iter().try_for_each(|path| create_private_dir(path)).map_err(unusable)?;
        Scratch::sweep(&transient).and_then(|()| Scratch::sweep(&mirrors)).map_err(unusable)?;
        let spooled = Spool::left_in(&spools).map_err(unusable)?;
        Ok(Self { root, mirrors, transient, spools, spooled, _lock: lock })
    }
}

fn unusable(dir: &Path, error: &std::io::Error) -> Problem {
    Problem::invalid(format!("cannot use {} as the worker's folder: {error}", dir.display()))
        .hint("give --dir a folder that this user can write to")
}

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
