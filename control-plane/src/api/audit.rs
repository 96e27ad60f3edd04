//! Reading the audit log.

use longshore_proto::v1::{ListAuditRequest, ListAuditResponse, audit_service_server::AuditService};
use longshore_rules::ids::TaskRef;
use tonic::Request;

use super::{Access, Answer, Api, age, page_size, storable};
use crate::store::audit::{self, Filter};

#[tonic::async_trait]
impl AuditService for Api {
    async fn list_audit(&self, request: Request<ListAuditRequest>) -> Answer<ListAuditResponse> {
        self.call(Access::Admin, request, |caller, request| async move {
            let task = match request.task.as_deref().map(|text| (text, TaskRef::parse(text))) {
                // A number needs no task behind it.
                Some((_, Ok(TaskRef { number, ids: None }))) => number,
                Some((text, _)) => Some(self.find(&caller, text).await?.machine.number),
                None => None,
            };
            let actor = request.actor.as_deref().map(|actor| storable("the actor", actor)).transpose()?;
            let (since, limit) = (age(request.since)?, page_size(request.limit)?);
            let filter = Filter { since, actor, task, before: request.before, limit };
            Ok(ListAuditResponse { entries: audit::list(&self.store.get().await?, filter).await? })
        })
        .await
    }
}
