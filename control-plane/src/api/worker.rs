//! The workers, as people see them.

use longshore_proto::v1::{ListWorkersResponse, worker_service_server::WorkerService};
use tonic::Request;

use super::{Answer, Api};
use crate::{identity::Access, store};

#[tonic::async_trait]
impl WorkerService for Api {
    async fn list_workers(&self, request: Request<()>) -> Answer<ListWorkersResponse> {
        self.call(Access::Read, request, |_, ()| async {
            Ok(ListWorkersResponse { workers: store::worker::list(&self.store.get().await?, self.lease_time).await? })
        })
        .await
    }
}
