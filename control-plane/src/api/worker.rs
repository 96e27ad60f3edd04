//! The workers, as people see them.

use longshore_proto::v1::{ListWorkersResponse, worker_service_server::WorkerService};
use tonic::Request;

use super::{Answer, Api};
use crate::{identity::Access, store};

#[tonic::async_trait]
impl WorkerService for Api {
    async fn get_worker(
        &self,
        _: Request<longshore_proto::v1::GetWorkerRequest>,
    ) -> Answer<longshore_proto::v1::Worker> {
        Err(tonic::Status::unimplemented("get_worker"))
    }

    async fn drain_worker(
        &self,
        _: Request<longshore_proto::v1::DrainWorkerRequest>,
    ) -> Answer<longshore_proto::v1::Worker> {
        Err(tonic::Status::unimplemented("drain_worker"))
    }

    async fn undrain_worker(
        &self,
        _: Request<longshore_proto::v1::ChangeWorkerRequest>,
    ) -> Answer<longshore_proto::v1::Worker> {
        Err(tonic::Status::unimplemented("undrain_worker"))
    }

    async fn remove_worker(
        &self,
        _: Request<longshore_proto::v1::ChangeWorkerRequest>,
    ) -> Answer<longshore_proto::v1::Worker> {
        Err(tonic::Status::unimplemented("remove_worker"))
    }

    async fn collect_garbage(
        &self,
        _: Request<longshore_proto::v1::CollectGarbageRequest>,
    ) -> Answer<longshore_proto::v1::Garbage> {
        Err(tonic::Status::unimplemented("collect_garbage"))
    }

    async fn list_workers(&self, request: Request<()>) -> Answer<ListWorkersResponse> {
        self.call(Access::Read, request, |_, ()| async {
            Ok(ListWorkersResponse { workers: store::worker::list(&self.store.get().await?, self.lease_time).await? })
        })
        .await
    }
}
