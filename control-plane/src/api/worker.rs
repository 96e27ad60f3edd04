//! The workers, as people see and direct them.

use std::time::Duration;

use longshore_proto::v1::{
    ChangeWorkerRequest, Collect, CollectGarbageRequest, DrainWorkerRequest, Garbage, GetWorkerRequest,
    ListWorkersResponse, Worker, worker_service_server::WorkerService,
};
use longshore_rules::text;
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{Access, Answer, Api, Caller, duration};
use crate::{
    error::Result,
    signals::Topic,
    store::{
        self, Db,
        collection::{self, Standing},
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

async fn check_connected(api: &Api, db: &impl Db, name: &str) -> Result<()> {
    match get(api, db, name, None).await?.connected {
        true => Ok(()),
        false => Err(Problem::wrong_state(format!("worker {name} is not connected")).hint("start it first").into()),
    }
}

/// A repeat gives the order that is there already. A listing changes nothing, so it is neither audited nor kept.
async fn order_collection(api: &Api, caller: &Caller, request: &CollectGarbageRequest) -> Result<Collect> {
    let (name, options) = (&request.name, request.options.unwrap_or_default());
    duration("the age", options.older_than)?;
    let mut deed = caller.deed(&request.idempotency_key, request)?.on(format!("worker {name}"));
    deed.entry.detail = options.force.then(|| "with work that exists nowhere else".to_owned());
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let ask = async {
        check_connected(api, &db, name).await?;
        let id = collection::ask(&db, name, &options, COLLECTION_TIMEOUT).await?;
        Ok(Collect { id: id.to_string(), options: Some(options) })
    };
    let order = if options.prune { request::once(&db, deed, ask).await? } else { ask.await? };
    db.commit().await?;
    Ok(order)
}

async fn collect(api: &Api, caller: Caller, request: CollectGarbageRequest) -> Result<Garbage> {
    let (order, name) = (order_collection(api, &caller, &request).await?, request.name);
    let mut changes = api.signals.subscribe(Topic::Worker(name.clone()));
    api.signals.send(Topic::Worker(name.clone()));
    let collected = loop {
        let db = api.store.get().await?;
        match collection::standing(&db, &name, &order.id).await? {
            Standing::Answered(collected) => break collected,
            Standing::Awaited => check_connected(api, &db, &name).await?,
            Standing::Late => {
                return Err(Problem::failed(format!("worker {name} did not answer within 5 minutes")).into());
            }
            Standing::Forgotten => {
                let problem =
                    Problem::wrong_state(format!("worker {name} was asked this before, and its answer is gone"));
                return Err(problem.hint("use a new idempotency key to ask again").into());
            }
        }
        drop(db);
        changes.changed().await;
    };
    match collected.error {
        Some(error) => Err(Problem::failed(format!("worker {name}: {}", text::line(&error, 1024))).into()),
        None => Ok(Garbage { worker: name, leftovers: collected.leftovers }),
    }
}
