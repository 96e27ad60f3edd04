//! What a worker keeps for each repo between attempts.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use tokio::sync::Mutex;

use crate::{
    git::Mirror,
    worktree::{Pool, Setups},
};

/// Set-up results that a repo keeps beyond one a slot.
const SPARE_SETUPS: usize = 2;

pub struct Repos {
    mirrors: PathBuf,
    transient: PathBuf,
    slots: usize,
    by_url: Mutex<HashMap<String, Arc<Repo>>>,
}

pub(super) struct Repo {
    pub mirror: Mirror,
    pub worktrees: Pool,
    pub setups: Setups,
}

impl Repos {
    pub fn new(mirrors: PathBuf, transient: PathBuf, slots: usize) -> Self {
        Self { mirrors, transient, slots, by_url: Mutex::default() }
    }

    pub(super) async fn get(&self, url: &str) -> Arc<Repo> {
        let new = || {
            Arc::new(Repo {
                mirror: Mirror::new(&self.mirrors, url),
                worktrees: Pool::new(self.transient.clone()),
                setups: Setups::new(self.slots + SPARE_SETUPS),
            })
        };
        self.by_url.lock().await.entry(url.to_owned()).or_insert_with(new).clone()
    }
}
