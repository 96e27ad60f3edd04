//! The deployment at a glance.

use longshore_proto::v1::{DeploymentStatus, Diagnosis, Role, status_service_server::StatusService};
use longshore_rules::task::State;
use tonic::Request;

use super::{Access, Answer, Api, Caller};
use crate::{doctor, error::Result, store};

#[tonic::async_trait]
impl StatusService for Api {
    async fn diagnose(&self, request: Request<()>) -> Answer<Diagnosis> {
        self.call(Access::Read, request, |caller, ()| async move {
            Ok(Diagnosis {
                findings: doctor::diagnose(
                    &self.store,
                    &self.objects,
                    &self.forges,
                    &self.tls,
                    self.lease_time,
                    caller.scope(),
                )
                .await?,
            })
        })
        .await
    }

    async fn get_status(&self, request: Request<()>) -> Answer<DeploymentStatus> {
        self.call(Access::Read, request, |caller, ()| status(self, caller)).await
    }
}

async fn status(api: &Api, caller: Caller) -> Result<DeploymentStatus> {
    let db = api.store.get().await?;
    let (mut tasks, mut workers, (outbox_pending, outbox_dead), pauses, (inbox, inbox_mine)) = tokio::try_join!(
        store::task::count_unfinished(&db, caller.scope()),
        store::worker::list(&db, api.lease_time, caller.scope()),
        store::outbox::count(&db, caller.scope()),
        store::pause::list(&db, caller.scope()),
        store::inbox::count(&db, caller.scope(), &caller.name, caller.role() == Role::Admin),
    )?;
    for state in
        [State::Draft, State::Waiting, State::Queued, State::Running, State::NeedsInput, State::Paused, State::PrOpen]
    {
        tasks.entry(state.to_string()).or_default();
    }
    workers.retain(|worker| worker.connected);
    Ok(DeploymentStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        tasks,
        workers: workers.len() as u32,
        slots: workers.iter().map(|worker| worker.slots).sum(),
        busy_slots: workers.iter().map(|worker| worker.tasks.len() as u32).sum(),
        draining_workers: workers.iter().filter(|worker| worker.draining).count() as u32,
        low_disk_workers: workers.iter().filter(|worker| worker.disk.is_some_and(|disk| disk.low)).count() as u32,
        outbox_pending,
        outbox_dead,
        pauses,
        inbox,
        inbox_mine,
    })
}
