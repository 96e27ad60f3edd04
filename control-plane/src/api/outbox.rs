//! Seeing what is owed, and reviving or dropping a dead letter.

use longshore_proto::v1::{
    ListOutboxResponse, OutboxItem, RetryOutboxItemRequest, outbox_service_server::OutboxService,
};
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{Access, Answer, Api, Caller};
use crate::{
    error::Result,
    signals::Topic,
    store::{outbox, request},
};

#[tonic::async_trait]
impl OutboxService for Api {
    async fn list_outbox(&self, request: Request<()>) -> Answer<ListOutboxResponse> {
        self.call(Access::Read, request, |caller, ()| async move {
            Ok(ListOutboxResponse { items: outbox::undelivered(&self.store.get().await?, None, caller.scope()).await? })
        })
        .await
    }

    async fn retry_outbox_item(&self, request: Request<RetryOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Admin, request, |caller, request| retry(self, caller, request)).await
    }

    async fn drop_outbox_item(&self, request: Request<RetryOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Admin, request, |caller, request| discard(self, caller, request)).await
    }
}

async fn discard(api: &Api, caller: Caller, request: RetryOutboxItemRequest) -> Result<OutboxItem> {
    let (id, mut client) = (request.id, api.store.get().await?);
    let db = client.transaction().await?;
    let work = async {
        match (outbox::undelivered(&db, Some(id), None).await?.pop(), outbox::delete_dead(&db, id).await?) {
            (Some(item), true) => Ok(item),
            _ => Err(Problem::not_found(format!("the outbox has no dead letter {id}"))
                .hint("`longshore inbox --all --kind dead_letter` shows them")
                .into()),
        }
    };
    let deed = caller.deed(&request.idempotency_key, &request)?.on(format!("outbox item {id}"));
    let item = request::once(&db, deed, work).await?;
    db.commit().await?;
    Ok(item)
}

async fn retry(api: &Api, caller: Caller, request: RetryOutboxItemRequest) -> Result<OutboxItem> {
    let deed = caller.deed(&request.idempotency_key, &request)?.on(format!("outbox item {}", request.id));
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let item = request::once(&db, deed, async {
        outbox::revive(&db, request.id).await?;
        let missing = Problem::not_found(format!("the outbox has no undelivered item {}", request.id));
        Ok(outbox::undelivered(&db, Some(request.id), None)
            .await?
            .pop()
            .ok_or(missing.hint("`longshore outbox list` shows them"))?)
    });
    let item = item.await?;
    db.commit().await?;
    api.signals.send(Topic::Outbox);
    Ok(item)
}
