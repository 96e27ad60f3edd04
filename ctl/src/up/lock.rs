//! Finding a process again without storing its id.
//!
//! The kernel names the holder of a POSIX lock, and drops the lock when that process ends. Children do not inherit
//! it. So an id from here is never one that has gone to another process.

use std::{fs::File, io, path::Path, time::Duration};

use longshore_client::Result;
use longshore_runtime::{files::cannot, problem::Problem};
use rustix::{
    fs::{FlockOperation, fcntl_lock},
    io::Errno,
    process::{FlockType, Pid, Signal, fcntl_getlk, kill_process},
};

use super::poll;

/// Holds the lock until this process ends, so that a free lock means a process that is gone. False while another
/// process holds it.
pub fn take(path: &Path) -> Result<bool> {
    let file = File::options().create(true).append(true).open(path).map_err(|error| cannot("open", path, &error))?;
    match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        Ok(()) => {
            std::mem::forget(file);
            Ok(true)
        }
        Err(Errno::AGAIN | Errno::ACCESS) => Ok(false),
        Err(error) => Err(cannot("lock", path, &error.into())),
    }
}

/// The holder itself must not call this, since closing the file would drop its lock.
pub fn holder(path: &Path) -> Result<Option<Pid>> {
    let found = File::open(path).and_then(|file| Ok(fcntl_getlk(&file, &FlockType::WriteLock.into())?));
    match found {
        Ok(None) => Ok(None),
        Ok(Some(lock)) => lock.pid.map(Some).ok_or_else(|| {
            Problem::wrong_state(format!(
                "a process in another container or on another machine holds {}",
                path.display()
            ))
            .hint("run this command there")
        }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("inspect", path, &error)),
    }
}

/// Asks the holder to end, kills it after `grace`, and returns once it is gone. False if there was none.
pub async fn stop_holder(path: &Path, grace: Duration) -> Result<bool> {
    let Some(pid) = holder(path)? else { return Ok(false) };
    for (signal, limit) in [(Signal::TERM, grace), (Signal::KILL, Duration::from_secs(10))] {
        send(pid, signal)?;
        if poll::until(limit, async || Ok((holder(path)? != Some(pid)).then_some(()))).await?.is_some() {
            return Ok(true);
        }
    }
    Err(Problem::failed(format!("process {pid} does not end, even when killed")))
}

/// Also wakes a process that is suspended. One that has just ended is no error.
pub fn send(pid: Pid, signal: Signal) -> Result<()> {
    match kill_process(pid, signal).and_then(|()| kill_process(pid, Signal::CONT)) {
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(error) => Err(Problem::failed(format!("cannot signal process {pid}: {error}"))),
    }
}
