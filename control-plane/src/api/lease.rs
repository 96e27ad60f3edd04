//! The workers' service.

use longshore_proto::v1::{
    Allowance, Checkpoint, Fingerprints, GetLeaseFingerprintsRequest, GetLeaseSecretsRequest, LeaseSecrets,
    RenewLeaseRequest, RenewLeaseResponse, ReportRefusalRequest, ReportRefusalResponse, ReportUsageRequest,
    SaveCheckpointResponse, ServerMessage, WorkerMessage, lease_service_server::LeaseService,
};
use tonic::{Request, Streaming};

use super::{
    Access, Answer, Api, Feed, claimed_lease, evidence, lease_is_over, lease_secrets, ledger, refusal, session,
};
use crate::{engine::Job, store};

#[tonic::async_trait]
impl LeaseService for Api {
    type SessionStream = Feed<ServerMessage>;

    async fn session(&self, request: Request<Streaming<WorkerMessage>>) -> Answer<Feed<ServerMessage>> {
        self.call(Access::Worker, request, |caller, inbound| session::open(self, caller, inbound)).await
    }

    async fn save_checkpoint(&self, request: Request<Checkpoint>) -> Answer<SaveCheckpointResponse> {
        self.call(Access::Worker, request, |caller, request| async move {
            let lease = claimed_lease(&caller.name, &request.attempt_id)?;
            let Some(checkpoint) = evidence::checkpoint(&self.store, &lease, request).await? else {
                return Ok(SaveCheckpointResponse {});
            };
            let saved = self.engine.offer(Job::Checkpoint { lease, checkpoint: Box::new(checkpoint) }).await?;
            saved.then_some(SaveCheckpointResponse {}).ok_or_else(lease_is_over)
        })
        .await
    }

    async fn report_refusal(&self, request: Request<ReportRefusalRequest>) -> Answer<ReportRefusalResponse> {
        self.call(Access::Worker, request, |caller, request| async move {
            let lease = claimed_lease(&caller.name, &request.attempt_id)?;
            store::lease::current(&self.store.get().await?, &lease).await?.ok_or_else(lease_is_over)?;
            refusal::pause_account(self, &lease, &request.failure.unwrap_or_default()).await?;
            Ok(ReportRefusalResponse {})
        })
        .await
    }

    async fn get_lease_secrets(&self, request: Request<GetLeaseSecretsRequest>) -> Answer<LeaseSecrets> {
        self.call(Access::Worker, request, |caller, request| lease_secrets::values(self, caller, request)).await
    }

    async fn get_lease_fingerprints(&self, request: Request<GetLeaseFingerprintsRequest>) -> Answer<Fingerprints> {
        self.call(Access::Worker, request, |caller, request| lease_secrets::fingerprints(self, caller, request)).await
    }

    async fn report_usage(&self, request: Request<ReportUsageRequest>) -> Answer<Allowance> {
        self.call(Access::Worker, request, |caller, request| async move {
            ledger::report(self, &claimed_lease(&caller.name, &request.attempt_id)?, request).await
        })
        .await
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Answer<RenewLeaseResponse> {
        self.call(Access::Worker, request, |caller, request| async move {
            let lease = claimed_lease(&caller.name, &request.attempt_id)?;
            let renewed = store::lease::renew_exactly(&self.store.get().await?, &lease).await?;
            renewed.then_some(RenewLeaseResponse {}).ok_or_else(lease_is_over)
        })
        .await
    }
}
