//! The connected workers of every replica, for saying why a queued task has none.

use std::{sync::Arc, time::Duration};

use longshore_rules::dispatch::{Machine, Policy};
use tokio::{sync::Mutex, time::Instant};

use super::Api;
use crate::{error::Result, store};

#[derive(Default)]
pub struct Roster {
    pub machines: Vec<Machine>,
    pub policy: Policy,
}

#[derive(Default)]
pub struct Cache(Mutex<Option<(Instant, Arc<Roster>)>>);

impl Cache {
    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

impl Api {
    /// As it stood at most `age` ago. Callers that arrive together share a read.
    pub(super) async fn roster(&self, age: Duration) -> Result<Arc<Roster>> {
        let asked = Instant::now();
        let mut cached = self.roster.0.lock().await;
        if let Some((_, roster)) = cached.as_ref().filter(|(read, _)| *read + age >= asked) {
            return Ok(roster.clone());
        }
        let (read, db) = (Instant::now(), self.store.get().await?);
        let (workers, policy) =
            tokio::try_join!(store::worker::list(&db, self.lease_time), store::resource::policy(&db))?;
        let machines = workers.into_iter().filter(|worker| worker.connected).map(|worker| Machine {
            free_slots: (worker.slots as usize).saturating_sub(worker.tasks.len()),
            sandboxed: worker.sandbox != "none",
            name: worker.name,
            agents: worker.agents,
            labels: worker.labels,
        });
        let roster = Arc::new(Roster { machines: machines.collect(), policy });
        *cached = Some((read, roster.clone()));
        Ok(roster)
    }
}
