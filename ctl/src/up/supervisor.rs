//! Starting the parts in order, keeping them running, and stopping them in reverse.

use std::{
    env,
    path::{Path, PathBuf},
};

use futures::future::join_all;
use longshore_client::{Result, output::Output};
use longshore_runtime::problem::Problem;
use serde::{Deserialize, Serialize};
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
};

use super::{
    Folder, Options, Place, Running,
    deployment::Deployment,
    folder::{SERVER, SUPERVISOR, WORKER},
    lock,
    part::{GRACE, Part, START_LIMIT},
    poll, postgres,
};
use crate::daemon;

#[derive(Serialize, Deserialize)]
pub struct Started {
    pub running: Running,
    /// Another supervisor was there first.
    pub already: bool,
}

/// Runs a deployment until a signal ends it. `ready` is called once it serves, or if another one does.
pub async fn run(
    folder: &Folder,
    options: Options,
    place: Place,
    output: &Output,
    ready: impl FnOnce(Started) -> Result<()>,
) -> Result<()> {
    folder.create()?;
    if let Turn::Taken(running) = take_turn(folder).await? {
        return ready(Started { running, already: true });
    }
    let stop = daemon::on_signal()?;
    let mut hang_up = signal(SignalKind::hangup()).map_err(|error| Problem::failed(error.to_string()))?;
    let mut deployment = Deployment::new(folder, program()?);
    let mut served = false;
    let serve = async {
        folder.set_running(None)?;
        stop_leftovers(folder).await?;
        let running = deployment.start(options, place, output).await?;
        folder.set_running(Some(&running))?;
        served = true;
        ready(Started { running, already: false })?;
        join_all(deployment.parts.iter_mut().map(|part| Part::keep_running(part, output))).await;
        Ok(())
    };
    let ended = tokio::select! {
        failed = serve => failed,
        () = stop.cancelled() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    };
    let unlisted = folder.set_running(None);
    while let Some(part) = deployment.parts.pop() {
        part.stop().await;
    }
    ended.and(unlisted)?;
    if served { Ok(()) } else { Err(Problem::failed("Longshore was stopped before it was ready")) }
}

pub enum Turn {
    Ours,
    Taken(Running),
}

/// Waits out another supervisor that is starting or stopping.
pub async fn take_turn(folder: &Folder) -> Result<Turn> {
    let turn = poll::until(START_LIMIT * 3, async || {
        if lock::take(&folder.lock(SUPERVISOR))? {
            Ok(Some(Turn::Ours))
        } else {
            Ok(folder.running()?.map(Turn::Taken))
        }
    });
    turn.await?.ok_or_else(|| {
        Problem::wrong_state("another `longshore up` is stuck starting or stopping").hint("`longshore down` ends it")
    })
}

/// Stops the supervisor and all that it started. False if nothing was running.
pub async fn stop(folder: &Folder) -> Result<bool> {
    if !folder.root().exists() {
        return Ok(false);
    }
    let stopped = stop_supervisor(folder).await?;
    // If a new supervisor has the lock already, what runs now is its own.
    if !lock::take(&folder.lock(SUPERVISOR))? {
        return Ok(stopped);
    }
    Ok(stop_leftovers(folder).await? || stopped)
}

/// Unlike [`stop`], this takes no lock, so the caller can start the next supervisor.
pub async fn stop_supervisor(folder: &Folder) -> Result<bool> {
    lock::stop_holder(&folder.lock(SUPERVISOR), GRACE * 4).await
}

/// The parts that are running. Without a supervisor, they are what a killed one left.
pub async fn leftovers(folder: &Folder) -> Result<Vec<&'static str>> {
    let parts = [
        ("Postgres", postgres::process(folder).await?),
        ("the control plane", lock::holder(&folder.lock(SERVER))?),
        ("the worker", lock::holder(&folder.lock(WORKER))?),
    ];
    Ok(parts.into_iter().filter_map(|(name, process)| process.and(Some(name))).collect())
}

/// Stops what a killed supervisor left running. The caller holds the supervisor's lock.
async fn stop_leftovers(folder: &Folder) -> Result<bool> {
    let worker = lock::stop_holder(&folder.lock(WORKER), GRACE).await?;
    let server = lock::stop_holder(&folder.lock(SERVER), GRACE).await?;
    Ok(postgres::stop_leftover(folder).await? || server || worker)
}

pub fn program() -> Result<PathBuf> {
    env::current_exe().map_err(|error| Problem::failed(format!("cannot find this program's own file: {error}")))
}

/// `longshore`, run in `up`'s folder so that it keeps none of the person's busy.
pub fn own_program(program: &Path, folder: &Folder) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder.root());
    command
}
