//! The workers' service.

use longshore_proto::v1::{
    RenewLeaseRequest, RenewLeaseResponse, ServerMessage, WorkerMessage, lease_service_server::LeaseService,
};
use tonic::{Request, Streaming};

use super::{Answer, Api, Feed, claimed_lease, lease_is_over, session};
use crate::{identity::Access, store};

#[tonic::async_trait]
impl LeaseService for Api {
    type SessionStream = Feed<ServerMessage>;

    async fn session(&self, request: Request<Streaming<WorkerMessage>>) -> Answer<Feed<ServerMessage>> {
        self.call(Access::Worker, request, |caller, inbound| session::open(self, caller.name, inbound)).await
    }

    async fn save_checkpoint(
        &self,
        _: Request<longshore_proto::v1::Checkpoint>,
    ) -> Answer<longshore_proto::v1::SaveCheckpointResponse> {
        Err(tonic::Status::unimplemented("save_checkpoint"))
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
