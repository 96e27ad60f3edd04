//! The verbs that all kinds of resource share.

mod apply;
mod history;
mod read;
mod write;

use longshore_proto::v1::{self as wire, resource_service_server::ResourceService};
pub use read::{existing, missing, with_builtins};
use tonic::Request;
pub use write::{Verb, write};

use super::{Access, Answer, Api};

#[tonic::async_trait]
impl ResourceService for Api {
    async fn list_resources(
        &self,
        request: Request<wire::ListResourcesRequest>,
    ) -> Answer<wire::ListResourcesResponse> {
        self.call(Access::Read, request, |caller, request| read::list(self, caller, request)).await
    }

    async fn get_resource(&self, request: Request<wire::GetResourceRequest>) -> Answer<wire::Resource> {
        self.call(Access::Read, request, |caller, request| async move {
            let kind = request.kind.parse()?;
            Ok(read::wire(kind, existing(&self.store.get().await?, &caller, kind, &request.name).await?))
        })
        .await
    }

    async fn add_resource(&self, request: Request<wire::WriteResourceRequest>) -> Answer<wire::Resource> {
        self.call(Access::Admin, request, |caller, request| write(self, caller, Verb::Add, request)).await
    }

    async fn set_resource(&self, request: Request<wire::WriteResourceRequest>) -> Answer<wire::Resource> {
        self.call(Access::Admin, request, |caller, request| write(self, caller, Verb::Set, request)).await
    }

    async fn remove_resource(&self, request: Request<wire::RemoveResourceRequest>) -> Answer<wire::Resource> {
        self.call(Access::Admin, request, |caller, wire::RemoveResourceRequest { idempotency_key, kind, name }| {
            write(
                self,
                caller,
                Verb::Remove,
                wire::WriteResourceRequest { idempotency_key, kind, name, document: None, file: None },
            )
        })
        .await
    }

    async fn apply_resources(
        &self,
        request: Request<wire::ApplyResourcesRequest>,
    ) -> Answer<wire::ApplyResourcesResponse> {
        self.call(Access::Admin, request, |caller, request| apply::apply(self, caller, request)).await
    }

    async fn export_resources(
        &self,
        request: Request<wire::ExportResourcesRequest>,
    ) -> Answer<wire::ExportResourcesResponse> {
        self.call(Access::Read, request, |caller, request| read::export(self, caller, request)).await
    }

    async fn list_revisions(
        &self,
        request: Request<wire::ListRevisionsRequest>,
    ) -> Answer<wire::ListRevisionsResponse> {
        self.call(Access::Read, request, |caller, request| history::list(self, caller, request)).await
    }
}
