//! The workers, as people see and direct them.

use std::time::Duration;

use longshore_proto::v1::{
    ChangeWorkerRequest, CollectGarbageRequest, DrainWorkerRequest, Garbage, GetWorkerRequest, ListWorkersResponse,
    Worker, worker_service_server::WorkerService,
};
use longshore_rules::text;
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{Access, Answer, Api, Caller, duration};
use crate::{
    error::{Error, Result},
    signals::Topic,
    store::{
        self, Db, audit,
        request::{self, Deed},
        worker::Drain,
    },
};

const COLLECTION_TIMEOUT: Duration = Duration::from_secs(300);

#[tonic::async_trait]
impl WorkerService for Api {
    async fn list_workers(&self, request: Request<()>) -> Answer<ListWorkersResponse> {
        self.call(Access::Read, request, |caller, ()| async move {
            Ok(ListWorkersResponse {
                workers: store::worker::list(&self.store.get().await?, self.lease_time, caller.scope()).await?,
            })
        })
        .await
    }

    async fn get_worker(&self, request: Request<GetWorkerRequest>) -> Answer<Worker> {
        self.call(Access::Read, request, |caller, request| async move {
            get(self, &self.store.get().await?, &request.name, caller.scope()).await
        })
        .await
    }

    async fn drain_worker(&self, request: Request<DrainWorkerRequest>) -> Answer<Worker> {
        self.call(Access::Admin, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            drain(self, deed, &request.name, Some(if request.finish { Drain::Finish } else { Drain::HandOver })).await
        })
        .await
    }

    async fn undrain_worker(&self, request: Request<ChangeWorkerRequest>) -> Answer<Worker> {
        self.call(Access::Admin, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            drain(self, deed, &request.name, None).await
        })
        .await
    }

    async fn remove_worker(&self, request: Request<ChangeWorkerRequest>) -> Answer<Worker> {
        self.call(Access::Admin, request, |caller, request| remove(self, caller, request)).await
    }

    async fn collect_garbage(&self, request: Request<CollectGarbageRequest>) -> Answer<Garbage> {
        self.call(Access::Admin, request, |caller, request| collect(self, caller, request)).await
    }
}

async fn get(api: &Api, db: &impl Db, name: &str, projects: Option<&[String]>) -> Result<Worker> {
    let worker =
        store::worker::list(db, api.lease_time, projects).await?.into_iter().find(|worker| worker.name == name);
    let unknown = || Problem::not_found(format!("there is no worker named {:?}", text::line(name, 120)));
    Ok(worker.ok_or_else(|| unknown().hint("`longshore worker list` shows them"))?)
}

async fn drain(api: &Api, deed: Deed, name: &str, drain: Option<Drain>) -> Result<Worker> {
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let worker = request::once(&db, deed.on(format!("worker {name}")), async {
        let worker = get(api, &db, name, None).await?;
        store::worker::set_drain(&db, name, drain).await?;
        Ok(Worker { draining: drain.is_some(), ..worker })
    });
    let worker = worker.await?;
    db.commit().await?;
    drop(client);
    api.reconsider().await;
    api.signals.send(Topic::Worker(name.into()));
    Ok(worker)
}

async fn remove(api: &Api, caller: Caller, request: ChangeWorkerRequest) -> Result<Worker> {
    let (deed, name) =
        (caller.deed(&request.idempotency_key, &request)?.on(format!("worker {}", request.name)), &request.name);
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let mut leases = vec![];
    let worker = request::once(&db, deed, async {
        let worker = get(api, &db, name, None).await?;
        if worker.connected && !worker.tasks.is_empty() {
            let message = format!("worker {name} is running {}", text::count(worker.tasks.len(), "task"));
            let hint = format!("move its work first, with `longshore worker drain {name} --wait`");
            return Err(Problem::wrong_state(message).hint(hint).into());
        }
        store::principal::revoke(&db, name).await?;
        leases = store::lease::of_worker(&db, name).await?;
        Ok(worker)
    });
    let worker = worker.await?;
    db.commit().await?;
    drop(client);
    api.dismiss(name, leases, format!("{} removed worker {name}", caller.name)).await?;
    Ok(worker)
}

async fn collect(
    api: &Api,
    caller: Caller,
    CollectGarbageRequest { name, options }: CollectGarbageRequest,
) -> Result<Garbage> {
    let options = options.unwrap_or_default();
    duration("the age", options.older_than)?;
    let check_connected = async || match get(api, &api.store.get().await?, &name, None).await?.connected {
        true => Ok::<_, Error>(()),
        false => Err(Problem::wrong_state(format!("worker {name} is not connected")).hint("start it first").into()),
    };
    check_connected().await?;
    if options.prune {
        let detail = options.force.then(|| "with work that exists nowhere else".to_owned());
        let entry = audit::Entry { target: format!("worker {name}"), detail, ..caller.entry() };
        audit::insert(&api.store.get().await?, &[entry]).await?;
    }
    let mut changes = api.signals.subscribe(Topic::Worker(name.clone()));
    let id = store::collection::ask(&api.store.get().await?, &name, &options, COLLECTION_TIMEOUT).await?;
    api.signals.send(Topic::Worker(name.clone()));
    let answer = async {
        loop {
            changes.changed().await;
            let answer = store::collection::take_answer(&api.store.get().await?, &name, id).await?;
            match answer {
                Some(collected) => return Ok::<_, Error>(collected),
                None => check_connected().await?,
            }
        }
    };
    let late = |_| Problem::failed(format!("worker {name} did not answer within 5 minutes"));
    let collected = tokio::time::timeout(COLLECTION_TIMEOUT, answer).await.map_err(late)??;
    match collected.error {
        Some(error) => Err(Problem::failed(format!("worker {name}: {}", text::line(&error, 1024))).into()),
        None => Ok(Garbage { worker: name, leftovers: collected.leftovers }),
    }
}
