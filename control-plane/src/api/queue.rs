//! Pausing and resuming the queue and the outbox.

use longshore_proto::v1::{
    self as wire, PauseQueueRequest, Pauses, ResumeQueueRequest, queue_service_server::QueueService, scope::Only,
};
use longshore_rules::resource::Kind;
use tonic::Request;

use super::{Access, Answer, Api, storable};
use crate::{
    error::Result,
    signals::Topic,
    store::{
        self,
        pause::{self, Scope},
        request::{self, Deed},
    },
};

#[tonic::async_trait]
impl QueueService for Api {
    async fn pause_queue(&self, request: Request<PauseQueueRequest>) -> Answer<Pauses> {
        self.call(Access::Admin, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            change(self, deed, request.scope, Some((request.now, &caller.name))).await
        })
        .await
    }

    async fn resume_queue(&self, request: Request<ResumeQueueRequest>) -> Answer<Pauses> {
        self.call(Access::Admin, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            change(self, deed, request.scope, None).await
        })
        .await
    }
}

/// `pause` says whether at once, and by whom. Without it, the scope's pause ends.
async fn change(api: &Api, deed: Deed, scope: Option<wire::Scope>, pause: Option<(bool, &str)>) -> Result<Pauses> {
    let only = scope.and_then(|scope| scope.only);
    let scope = match &only {
        Some(Only::Repo(repo)) => Scope::Repo(storable("the repo's name", repo)?),
        Some(Only::Project(project)) => Scope::Project(storable("the project's name", project)?),
        Some(Only::Outbox(true)) => Scope::Outbox,
        Some(Only::Outbox(false)) | None => Scope::Queue,
    };
    let target = match scope {
        Scope::Queue => "queue".into(),
        Scope::Project(project) => format!("project {project}"),
        Scope::Repo(repo) => format!("repo {repo}"),
        Scope::Outbox => "outbox".into(),
    };
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let pauses = request::once(&db, deed.on(target), async {
        match scope {
            Scope::Repo(repo) => store::resource::check_ever_existed(&db, Kind::Repo, repo).await?,
            Scope::Project(project) if pause.is_some() => {
                store::resource::check_exists(&db, Kind::Project, project).await?;
            }
            Scope::Project(project) => store::resource::check_ever_existed(&db, Kind::Project, project).await?,
            Scope::Queue | Scope::Outbox => {}
        }
        match pause {
            Some((now, by)) => pause::set(&db, scope, now, by).await?,
            None => pause::end(&db, scope).await?,
        }
        Ok(Pauses { pauses: pause::list(&db, None).await? })
    });
    let pauses = pauses.await?;
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    api.signals.send(if let Scope::Outbox = scope { Topic::Outbox } else { Topic::AllWorkers });
    Ok(pauses)
}
