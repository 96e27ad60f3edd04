//! Seeing what is owed, reviving or dropping it, and the claims of outside programs that deliver it.

use std::{collections::BTreeSet, time::Duration};

use longshore_proto::v1::{
    ChangeOutboxItemRequest, ClaimOutboxItemRequest, CompleteOutboxItemRequest, FailOutboxItemRequest, Json,
    ListOutboxResponse, OutboxItem, outbox_service_server::OutboxService,
};
use longshore_rules::{
    notify::{self, Medium},
    resource::Kind,
    text,
};
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{Access, Answer, Api, Caller, duration, storable};
use crate::{
    error::Result,
    signals::Topic,
    store::{
        Db,
        notice::{self, Settlement, Wanted},
        outbox,
        request::{self, Deed},
        resource,
    },
};

const USUAL_CLAIM: Duration = Duration::from_mins(5);
const LONGEST_WAIT: Duration = Duration::from_hours(24);

#[tonic::async_trait]
impl OutboxService for Api {
    async fn list_outbox(&self, request: Request<()>) -> Answer<ListOutboxResponse> {
        self.call(Access::Read, request, |caller, ()| async move {
            Ok(ListOutboxResponse { items: outbox::undelivered(&self.store.get().await?, caller.scope()).await? })
        })
        .await
    }

    async fn retry_outbox_item(&self, request: Request<ChangeOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Admin, request, |caller, request| async move {
            change(self, &caller, caller.deed(&request.idempotency_key, &request)?, request.id, Change::Retry).await
        })
        .await
    }

    async fn drop_outbox_item(&self, request: Request<ChangeOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Admin, request, |caller, request| async move {
            change(self, &caller, caller.deed(&request.idempotency_key, &request)?, request.id, Change::Drop).await
        })
        .await
    }

    async fn claim_outbox_item(&self, request: Request<ClaimOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Tasks, request, |caller, request| claim(self, caller, request)).await
    }

    async fn complete_outbox_item(&self, request: Request<CompleteOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            change(self, &caller, deed, request.id, Change::Settle(&request.claim, None)).await
        })
        .await
    }

    async fn fail_outbox_item(&self, request: Request<FailOutboxItemRequest>) -> Answer<OutboxItem> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            change(self, &caller, deed, request.id, Change::Settle(&request.claim, Some(&request))).await
        })
        .await
    }
}

enum Change<'a> {
    Retry,
    Drop,
    /// Under this claim, as delivered or else as failed.
    Settle(&'a str, Option<&'a FailOutboxItemRequest>),
}

async fn change(api: &Api, caller: &Caller, deed: Deed, id: i64, change: Change<'_>) -> Result<OutboxItem> {
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let work = async {
        let item = existing(&db, caller, id).await?;
        let refuse = |fault: &str, hint: &str| Problem::wrong_state(format!("item {id} {fault}")).hint(hint);
        match change {
            _ if item.state == "delivered" => return Err(refuse("is delivered", "nothing more is owed").into()),
            Change::Retry if item.state == "claimed" => {
                return Err(refuse("is being delivered", "if that fails, it is tried again anyway").into());
            }
            Change::Retry => outbox::revive(&db, id).await?,
            Change::Drop if item.state != "dead" && item.destination.is_none() => {
                return Err(refuse("is neither a dead letter nor a notice", "its task still needs it").into());
            }
            Change::Drop => return outbox::delete(&db, id).await.map(|()| item),
            Change::Settle(claim, failure) => {
                let claim = claim.trim().parse().map_err(|_| {
                    Problem::invalid("that is not the id of a claim").hint("`longshore outbox claim` prints it")
                })?;
                let settlement = failure.map_or(Ok(Settlement::Delivered), |it| failed(api, it, item.tries))?;
                if !notice::settle(&db, id, claim, settlement).await? {
                    return Err(refuse("is not under that claim", "the claim is lost, so leave the item alone").into());
                }
            }
        }
        existing(&db, caller, id).await
    };
    let item = request::once(&db, deed.on(format!("outbox item {id}")), work).await?;
    db.commit().await?;
    api.signals.send(Topic::Outbox);
    Ok(item)
}

fn failed(api: &Api, request: &FailOutboxItemRequest, tries: u32) -> Result<Settlement> {
    let asked = wait("the wait", request.retry_in)?;
    let wait = notify::backoff(api.retry_delay, tries).filter(|_| !request.permanent).map(|own| asked.unwrap_or(own));
    Ok(Settlement::Failed { error: request.error.clone(), wait, in_doubt: false })
}

async fn claim(api: &Api, caller: Caller, request: ClaimOutboxItemRequest) -> Result<OutboxItem> {
    let ttl = wait("the claim", request.ttl)?.unwrap_or(USUAL_CLAIM);
    let destination = request.destination.as_deref().map(|name| storable("the destination", name)).transpose()?;
    let wanted = Wanted {
        media: &[Medium::Outside],
        projects: caller.scope(),
        destination,
        id: request.id,
        ..Wanted::default()
    };
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let work = async {
        let Some(claimed) = notice::claim(&db, &wanted, 1, ttl).await?.pop() else {
            check_destination(&db, &caller, destination).await?;
            let problem = match request.id {
                Some(id) => {
                    let OutboxItem { kind, state, .. } = existing(&db, &caller, id).await?;
                    Problem::wrong_state(format!(
                        "item {id} is of the kind {kind}, is {state}, and cannot be claimed now"
                    ))
                }
                None => Problem::not_found("no item is due for an outside program"),
            };
            return Err(problem
                .hint("`longshore outbox list` shows what is owed, and `longshore status` a pause")
                .into());
        };
        let payload = Some(Json { text: claimed.notice()?.payload().to_string() });
        Ok(OutboxItem { claim: Some(claimed.claim.to_string()), payload, ..existing(&db, &caller, claimed.id).await? })
    };
    let item = request::once(&db, caller.deed(&request.idempotency_key, &request)?.on("outbox"), work).await?;
    db.commit().await?;
    Ok(item)
}

/// A program that polls under a mistyped name would be told for ever that nothing is due.
async fn check_destination(db: &impl Db, caller: &Caller, name: Option<&str>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let projects = resource::list(db, Kind::Project, None).await?;
    let seen: Vec<_> = projects.iter().map(|it| it.name.as_str()).filter(|project| caller.sees(project)).collect();
    let all = notice::destinations(db, &seen).await?.into_iter().flat_map(|(_, destinations)| destinations);
    let known: BTreeSet<_> = all.filter(|(_, it)| it.outside).map(|(name, _)| name).collect();
    if known.contains(name) {
        return Ok(());
    }
    let message = format!("none of your projects has an outside destination named {:?}", text::line(name, 120));
    Err(Problem::invalid(message).hint(text::suggest(name, &Vec::from_iter(known), "outside destinations")).into())
}

async fn existing(db: &impl Db, caller: &Caller, id: i64) -> Result<OutboxItem> {
    let missing =
        || Problem::not_found(format!("the outbox has no item {id}")).hint("`longshore outbox list` shows them");
    Ok(outbox::lock(db, id, caller.scope()).await?.ok_or_else(missing)?)
}

fn wait(what: &str, wire: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    match duration(what, wire)? {
        Some(time) if time > LONGEST_WAIT => Err(Problem::invalid(format!("{what} may last a day at most")).into()),
        time => Ok(time),
    }
}
