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
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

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

/// The idle slots of one repo.
pub struct Pool {
    parent: PathBuf,
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    folder: PathBuf,
    since: SystemTime,
    /// `None` is a slot that could not be tidied.
    tidying: AbortOnDropHandle<Option<Slot>>,
}

impl Pool {
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, idle: Mutex::default() }
    }

    /// Lends a slot, which afterwards goes back to `base`, whose commit the git directory `mirror` has.
    pub async fn take<'a>(&'a self, mirror: &'a Path, base: Arc<Layout>) -> Lent<'a> {
        // Waiting for a slot to be tidied is quicker than checking out a new one.
        let slot = loop {
            let Some(tidying) = self.next_idle() else { break Slot::new(&self.parent) };
            if let Ok(Some(slot)) = tidying.await {
                break slot;
            }
        };
        Lent { pool: self, slot: Some(slot), mirror, base }
    }

    /// The folder of each idle slot, and when it was last used.
    pub fn list(&self) -> Vec<(PathBuf, SystemTime)> {
        self.idle().iter().map(|slot| (slot.folder.clone(), slot.since)).collect()
    }

    /// Takes a slot out for good, unless it is lent.
    pub async fn evict(&self, folder: &Path) -> Option<Slot> {
        let idle = self.idle().extract_if(.., |slot| slot.folder == folder).next()?;
        idle.tidying.await.ok()?
    }

    fn next_idle(&self) -> Option<AbortOnDropHandle<Option<Slot>>> {
        let mut idle = self.idle();
        let ready = idle.iter().rposition(|slot| slot.tidying.is_finished()).unwrap_or(0);
        (!idle.is_empty()).then(|| idle.remove(ready).tidying)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A slot that is tidied in the background as soon as its attempt is done with it.
pub struct Lent<'a> {
    pool: &'a Pool,
    /// Taken only when this is dropped.
    slot: Option<Slot>,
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
        let tidy = async move {
            let tidied = slot.tidy(&mirror, &base).await;
            tidied.inspect_err(|error| warn!("discarding a worktree: {error:#}")).ok().map(|()| slot)
        };
        let tidying = AbortOnDropHandle::new(tokio::spawn(tidy));
        self.pool.idle().push(Idle { folder, since: SystemTime::now(), tidying });
    }
}
