//! The inbox's service. Claims are part of a task's state, so the engine's row lock settles every race for one.

use std::sync::Arc;

use longshore_proto::v1::{self as wire, fence, inbox_service_server::InboxService};
use longshore_rules::{
    ids::{ClaimId, TaskId},
    task::{Handling, Input, Pass},
    text,
};
use longshore_runtime::{
    digest::sha256,
    problem::{Kind, Problem},
};
use tonic::Request;
use uuid::Uuid;

use super::{Access, Answer, Api, Caller, duration, enqueue, inbox_view};
use crate::{
    engine::Job,
    error::{Error, Result},
    store::{self, request::Deed, task::Record},
};

/// How many free items a caller tries for before it looks again, and how often it looks.
const CANDIDATES: i64 = 16;
const LOOKS: usize = 8;

#[tonic::async_trait]
impl InboxService for Api {
    async fn list_inbox(&self, request: Request<wire::ListInboxRequest>) -> Answer<wire::ListInboxResponse> {
        self.call(Access::Read, request, |caller, request| inbox_view::list(self, caller, request)).await
    }

    async fn claim_item(&self, request: Request<wire::ClaimItemRequest>) -> Answer<wire::InboxItem> {
        self.call(Access::Tasks, request, |caller, request| claim(self, caller, request)).await
    }

    async fn release_item(&self, request: Request<wire::ReleaseItemRequest>) -> Answer<wire::InboxItem> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let (deed, pass) = fenced(caller.deed(&request.idempotency_key, &request)?, request.fence)?;
            handle(self, &caller, deed, &request.task, Handling::Release { by: caller.name.clone(), pass }).await
        })
        .await
    }

    async fn escalate_item(&self, request: Request<wire::EscalateItemRequest>) -> Answer<wire::InboxItem> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let (deed, pass) = fenced(caller.deed(&request.idempotency_key, &request)?, request.fence)?;
            let handling = Handling::Escalate { by: caller.name.clone(), pass, question: request.question };
            handle(self, &caller, deed, &request.task, handling).await
        })
        .await
    }

    async fn reply_to_item(&self, request: Request<wire::ReplyToItemRequest>) -> Answer<wire::InboxItem> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            request.author.as_deref().map(|author| text::check_value("author", author, 200)).transpose()?;
            // The author is the caller's word, so it never stands alone.
            let by = request.author.map_or(caller.name.clone(), |author| format!("{author} (through {})", caller.name));
            let claim = request.claim.as_deref().map(claim_id).transpose()?;
            handle(self, &caller, deed, &request.task, Handling::Reply { by, claim, text: request.text }).await
        })
        .await
    }
}

/// What the caller shows, and its deed, which says so where that is force.
pub fn fenced(deed: Deed, fence: Option<wire::Fence>) -> Result<(Deed, Option<Pass>)> {
    Ok(match fence.and_then(|fence| fence.pass) {
        Some(fence::Pass::Claim(id)) => (deed, Some(Pass::Claim(claim_id(&id)?))),
        Some(fence::Pass::Force(true)) => {
            let detail = deed.entry.detail.as_ref().map(|detail| format!("{detail}, ")).unwrap_or_default();
            (deed.detail(detail + "over any claim"), Some(Pass::Force))
        }
        Some(fence::Pass::Force(false)) | None => (deed, None),
    })
}

/// Text that is no id is no current claim either, and is answered as any other such.
fn claim_id(text: &str) -> Result<ClaimId> {
    let lost = |_| {
        Problem::wrong_state(format!("{:?} is not the id of a claim", text::line(text, 60)))
            .hint("`longshore inbox claim` prints one, which is `claim.id` in its JSON")
    };
    Ok(ClaimId(text.trim().parse().map_err(lost)?))
}

async fn claim(api: &Api, caller: Caller, request: wire::ClaimItemRequest) -> Result<wire::InboxItem> {
    let (deed, ttl) = (caller.deed(&request.idempotency_key, &request)?, duration("the claim's time", request.ttl)?);
    let (id, handling) = match &request.claim {
        Some(id) => claim_id(id).map(|id| (id, Handling::Renew { id, ttl }))?,
        None => new_id(&deed).map(|id| (id, Handling::Claim { by: caller.name.clone(), id, ttl }))?,
    };
    let record = match (request.task.as_str(), &handling) {
        ("", Handling::Claim { .. }) => claim_next(api, &caller, deed, &request.kinds, handling).await?,
        (task, _) => submit(api, &caller, deed, api.find(&caller, task).await?.id, handling).await?,
    };
    let lost = || Problem::wrong_state(format!("the claim on {} is lost already", record.machine.number));
    Ok(inbox_view::item(&record, store::now(&api.store.get().await?).await?)
        .filter(|item| item.claim.as_ref().is_some_and(|claim| claim.id == id.0.to_string()))
        .ok_or_else(|| lost().hint("ask for a longer --ttl"))?)
}

/// A repeated request has the same id, and so is never answered with a claim that another has made since.
fn new_id(deed: &Deed) -> Result<ClaimId> {
    let Some(key) = &deed.key else { return Ok(ClaimId(Uuid::new_v4())) };
    let digest = sha256(format!("{}\n{}", key.principal, key.key).as_bytes());
    Uuid::try_parse(&digest[..32]).map(ClaimId).map_err(|error| Error::internal("cannot make a claim's id", error))
}

/// Each item that is refused has gone to another caller, so somebody always gets on.
async fn claim_next(api: &Api, caller: &Caller, deed: Deed, kinds: &[i32], claim: Handling) -> Result<Arc<Record>> {
    let needs: Vec<_> = inbox_view::kinds(kinds).filter_map(inbox_view::need).collect();
    for _ in 0..LOOKS {
        let free = store::inbox::free(&api.store.get().await?, caller.scope(), &needs, CANDIDATES).await?;
        if let Some(earlier) = enqueue::repeated(api, deed.key.as_ref()).await? {
            return Ok(earlier.record);
        }
        if free.is_empty() {
            let hint = "`longshore inbox --all` shows those that are claimed or put to people";
            return Err(Problem::not_found("no item of the inbox is free").hint(hint).into());
        }
        for task in free {
            match submit(api, caller, deed.clone(), task, claim.clone()).await {
                Err(error) if error.0.kind == Kind::WrongState => {}
                claimed => return claimed,
            }
        }
    }
    Err(Error::not_ready("others claimed every item first"))
}

async fn handle(api: &Api, caller: &Caller, deed: Deed, task: &str, handling: Handling) -> Result<wire::InboxItem> {
    let record = submit(api, caller, deed, api.find(caller, task).await?.id, handling).await?;
    let item = inbox_view::item(&record, store::now(&api.store.get().await?).await?);
    Ok(item.ok_or_else(|| Problem::wrong_state(format!("{} has left the inbox", record.machine.number)))?)
}

async fn submit(api: &Api, caller: &Caller, deed: Deed, task: TaskId, handling: Handling) -> Result<Arc<Record>> {
    let job = Job::Change { task, actor: caller.name.clone(), input: Input::Inbox(handling), limits: None };
    api.engine.submit(job, deed).await
}
