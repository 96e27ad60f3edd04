//! Recycled worktrees. Nothing that one task wrote is there for the next, yet preparing one costs what changed.
//!
//! Each slot remembers how everything that the worker put in it looked to `lstat`. A program cannot
//! change a file and keep its ctime (and where it could, contents are compared too), so whatever differs
//! afterwards is deleted, and git restores the rest from an index that no agent could write.

mod changes;
mod contents;
mod folder;
mod layout;
mod manifest;
mod scrub;
mod setup;
mod slot;
#[cfg(test)]
mod tests;

use std::{
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

pub use self::{
    changes::{Changes, Scan},
    folder::Folder,
    layout::{Layout, Nested},
    manifest::{Entry, Kind, Manifest},
    scrub::scrub_secrets,
    setup::{Recipe, Reuse, SetupResult, Setups, output_of_setup},
    slot::{HOME, Slot, TREE},
};

/// How long a slot stays as it is for its task's next stage, which would only undo the way back to the base.
const RESERVED_FOR: Duration = Duration::from_secs(1);

/// The idle slots of one repo.
pub struct Pool {
    parent: PathBuf,
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    folder: PathBuf,
    since: SystemTime,
    task: String,
    /// A message ends `tidying` before it has begun, and a drop lets it begin.
    claim: Option<oneshot::Sender<()>>,
    /// `None` is a slot that could not be tidied.
    tidying: AbortOnDropHandle<Option<Slot>>,
}

impl Pool {
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, idle: Mutex::default() }
    }

    /// Lends a slot, which afterwards goes back to `base`, whose commit the git directory `mirror` has.
    pub async fn take<'a>(&'a self, task: &'a str, mirror: &'a Path, base: Arc<Layout>) -> Lent<'a> {
        // Waiting for a slot to be tidied is quicker than checking out a new one.
        let slot = loop {
            let Some(tidying) = self.next_idle(task) else { break Slot::new(&self.parent) };
            if let Ok(Some(slot)) = tidying.await {
                break slot;
            }
        };
        Lent { pool: self, slot: Some(slot), task, mirror, base }
    }

    /// For a task that needs no worktree next.
    pub fn release(&self, task: &str) {
        self.idle.lock().iter_mut().filter(|slot| slot.task == task).for_each(|slot| slot.claim = None);
    }

    /// The folder of each idle slot, and when it was last used.
    pub fn list(&self) -> Vec<(PathBuf, SystemTime)> {
        self.idle.lock().iter().map(|slot| (slot.folder.clone(), slot.since)).collect()
    }

    /// Takes a slot out for good, unless it is lent.
    pub async fn evict(&self, folder: &Path) -> Option<Slot> {
        let tidying = self.idle.lock().extract_if(.., |slot| slot.folder == folder).next()?.tidying;
        tidying.await.ok()?
    }

    fn next_idle(&self, task: &str) -> Option<AbortOnDropHandle<Option<Slot>>> {
        let mut idle = self.idle.lock();
        let own = idle.iter().rposition(|slot| slot.task == task);
        let chosen = own.or_else(|| idle.iter().rposition(|slot| slot.tidying.is_finished())).unwrap_or(0);
        let Idle { claim, tidying, .. } = (!idle.is_empty()).then(|| idle.remove(chosen))?;
        // One that comes too late finds the slot tidied.
        let _ = claim.filter(|_| own.is_some()).map(|claim| claim.send(()));
        Some(tidying)
    }
}

/// A slot that is tidied in the background once its task is done with it.
pub struct Lent<'a> {
    pool: &'a Pool,
    /// Taken only when this is dropped.
    slot: Option<Slot>,
    task: &'a str,
    mirror: &'a Path,
    base: Arc<Layout>,
}

impl Deref for Lent<'_> {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        self.slot.as_ref().expect("a slot is lent until the loan is dropped")
    }
}

impl DerefMut for Lent<'_> {
    fn deref_mut(&mut self) -> &mut Slot {
        self.slot.as_mut().expect("a slot is lent until the loan is dropped")
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        let Some(mut slot) = self.slot.take().filter(Slot::is_sound) else { return };
        let (mirror, base) = (self.mirror.to_owned(), self.base.clone());
        let folder = slot.folder().to_owned();
        let (claim, claimed) = oneshot::channel();
        let tidy = async move {
            if timeout(RESERVED_FOR, claimed).await == Ok(Ok(())) {
                return Some(slot);
            }
            let tidied = slot.tidy(&mirror, &base).await;
            tidied.inspect_err(|error| warn!("discarding a worktree: {error:#}")).ok().map(|()| slot)
        };
        let tidying = AbortOnDropHandle::new(tokio::spawn(tidy));
        let task = self.task.to_owned();
        self.pool.idle.lock().push(Idle { folder, since: SystemTime::now(), task, claim: Some(claim), tidying });
    }
}
