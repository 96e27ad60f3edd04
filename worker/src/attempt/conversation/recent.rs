//! The conversations of agents that have more to do. The next turn most likely comes to this worker, and would
//! otherwise download all that was said in every turn before it.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{task::JoinSet, time::sleep};

use super::parts::Part;
use crate::disk::{Scratch, blocking};

/// Long enough for an advisor to have its say between two turns.
const LINGER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Recent(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_task: HashMap<String, (Vec<Part>, Weak<Scratch>)>,
    /// Each holds a file, and ends after [`LINGER`].
    holders: JoinSet<()>,
}

impl Recent {
    /// Takes over `copy`, which begins with `parts`.
    pub(super) async fn keep(&self, task: &str, parts: Vec<Part>, copy: &Path, folder: &Path) {
        let (from, file) = (copy.to_owned(), Scratch::under(folder));
        let Ok(file) = blocking(move || fs::rename(from, file.path()).map(|()| Arc::new(file))).await else { return };
        let Known { by_task, holders } = &mut *self.0.lock();
        by_task.retain(|_, (_, file)| file.strong_count() > 0);
        by_task.insert(task.to_owned(), (parts, Arc::downgrade(&file)));
        while holders.try_join_next().is_some() {}
        holders.spawn(async move {
            sleep(LINGER).await;
            drop(file);
        });
    }

    /// Moves the task's file to `copy`, if it is the one that `hashes` make.
    pub(super) async fn take(&self, task: &str, hashes: &[String], copy: &Path) -> Option<Vec<Part>> {
        let (parts, file) = self.0.lock().by_task.remove(task)?;
        let file = file.upgrade().filter(|_| parts.iter().map(|part| &part.sha256).eq(hashes))?;
        let to = copy.to_owned();
        blocking(move || fs::rename(file.path(), to)).await.ok().map(|()| parts)
    }
}
