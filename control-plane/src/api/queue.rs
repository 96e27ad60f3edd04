//! Pausing and resuming the queue and the outbox.

use longshore_proto::v1::{
    self as wire, PauseQueueRequest, Pauses, ResumeQueueRequest, queue_service_server::QueueService, scope::Only,
};
use longshore_rules::resource::Kind;
use tonic::Request;

use super::{Answer, Api, storable};
use crate::{
    error::Result,
    identity::Access,
    signals::Topic,
    store::{
        self,
        pause::{self, Scope},
        request::{self, Key},
    },
};

#[tonic::async_trait]
impl QueueService for Api {
    async fn pause_queue(&self, request: Request<PauseQueueRequest>) -> Answer<Pauses> {
        self.call(Access::Admin, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "pause_queue", &request)?;
            change(self, key, request.scope, Some((request.now, &caller.name))).await
        })
        .await
    }

    async fn resume_queue(&self, request: Request<ResumeQueueRequest>) -> Answer<Pauses> {
        self.call(Access::Admin, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "resume_queue", &request)?;
            change(self, key, request.scope, None).await
        })
        .await
    }
}

/// `pause` says whether at once, and by whom. Without it, the scope's pause ends.
async fn change(
    api: &Api,
    key: Option<Key>,
    scope: Option<wire::Scope>,
    pause: Option<(bool, &str)>,
) -> Result<Pauses> {
    let only = scope.and_then(|scope| scope.only);
    let scope = match &only {
        Some(Only::Repo(repo)) => Scope::Repo(storable("the repo's name", repo)?),
        Some(Only::Outbox(true)) => Scope::Outbox,
        Some(Only::Outbox(false)) | None => Scope::Queue,
    };
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let pauses = request::once(&db, key, async {
        if let Scope::Repo(repo) = scope
            && !store::resource::ever_existed(&db, Kind::Repo, repo).await?
        {
            return Err(Kind::Repo.unknown(repo).into());
        }
        match pause {
            Some((now, by)) => pause::set(&db, scope, now, by).await?,
            None => pause::end(&db, scope).await?,
        }
        Ok(Pauses { pauses: pause::list(&db).await? })
    });
    let pauses = pauses.await?;
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    api.signals.send(if let Scope::Outbox = scope { Topic::Outbox } else { Topic::AllWorkers });
    Ok(pauses)
}
