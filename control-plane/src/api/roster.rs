//! The connected workers of every replica and the forges that are out of reach, for saying why a task waits.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longshore_rules::dispatch::{Machine, Policy};
use tokio::{sync::Mutex, time::Instant};

use super::Api;
use crate::{error::Result, signals::Topic, store};

#[derive(Default)]
pub struct Roster {
    pub machines: Vec<Machine>,
    pub policy: Policy,
    /// Why a repo's pull requests cannot be polled.
    pub forge_troubles: HashMap<String, String>,
}

#[derive(Default)]
pub struct Cache(Mutex<Option<(Instant, Arc<Roster>)>>);

impl Cache {
    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

impl Api {
    /// Call it after a commit that changes which worker may run what.
    pub(super) async fn reconsider(&self) {
        self.roster.forget().await;
        self.signals.send(Topic::Queue);
    }

    /// As it stood at most `age` ago. Callers that arrive together share a read.
    pub(super) async fn roster(&self, age: Duration) -> Result<Arc<Roster>> {
        let asked = Instant::now();
        let mut cached = self.roster.0.lock().await;
        if let Some((_, roster)) = cached.as_ref().filter(|(read, _)| *read + age >= asked) {
            return Ok(roster.clone());
        }
        let (read, db) = (Instant::now(), self.store.get().await?);
        let (workers, unsandboxed_repos, (pauses, _), rooms) = tokio::try_join!(
            store::worker::list(&db, self.lease_time, None),
            store::resource::unsandboxed_repos(&db),
            store::pause::holds(&db),
            store::permit::rooms(&db)
        )?;
        let policy = Policy { unsandboxed_repos, pauses, rooms };
        let machines = workers.into_iter().filter(|worker| worker.connected).map(|worker| Machine {
            free_slots: (worker.slots as usize).saturating_sub(worker.tasks.len()),
            sandboxed: worker.sandbox != "none",
            projects: worker.projects,
            docker: worker.docker,
            draining: worker.draining,
            low_disk: worker.disk.is_some_and(|disk| disk.low),
            name: worker.name,
            agents: worker.agents,
            labels: worker.labels,
        });
        let forge_troubles = store::poll::troubles(&db).await?;
        let roster = Arc::new(Roster { machines: machines.collect(), policy, forge_troubles });
        *cached = Some((read, roster.clone()));
        Ok(roster)
    }
}
