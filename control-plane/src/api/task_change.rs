//! What people do to a task that exists.

use std::time::Duration;

use longshore_proto::v1 as wire;
use longshore_rules::{ids::TaskNumber, settings::Limits, spend::Per, task::Input};
use longshore_runtime::problem::Problem;

use super::{Api, Caller, enqueue, evidence, ledger};
use crate::{
    engine::{Job, out_of_reach},
    error::Result,
    signals::Topic,
    store::{
        self,
        request::{self, Deed},
    },
};

pub async fn change(api: &Api, caller: Caller, deed: Deed, task: &str, input: Input) -> Result<wire::Task> {
    submit(
        api,
        deed,
        Job::Change { task: api.find(&caller, task).await?.id, actor: caller.actor(), input, limits: None },
    )
    .await
}

/// For a call that gives a task's agent work. A manager's is `supervised`, whatever its sandbox sent.
pub async fn check_steering(api: &Api, caller: &Caller, task: &str, supervised: bool) -> Result<()> {
    if !supervised && caller.manager().is_none() {
        return Ok(());
    }
    let record = api.find(caller, task).await?;
    let (db, settings) = (api.store.get().await?, &record.settings);
    let name = settings.repo_name.as_str();
    let live = store::resource::live_repos(&db, [name].into()).await?.remove(name);
    let auto_merging = store::merge::automatic_in(&db, settings.repo.project()).await?;
    Ok(record.machine.check_open_to_agents(settings, live.as_ref().unwrap_or(&settings.repo), &auto_merging)?)
}

pub async fn resume(api: &Api, caller: Caller, request: wire::ResumeTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let record = api.find(&caller, &request.task).await?;
    let task = record.id;
    let caps = Per { tokens: request.max_tokens, cost: request.max_cost };
    let limits = enqueue::limits(request.max_retries, request.max_repairs, request.max_time, request.max_idle, caps)?;
    ledger::check_resume(api, &record, limits).await?;
    let from = request.from.map(evidence::work).transpose()?;
    if let Some(work) = &from
        && !store::artifact::carries(&api.store.get().await?, task, 0, work).await?
    {
        return Err(Problem::invalid("the commits' bundle, diff or LFS objects were not uploaded to the task").into());
    }
    if let Some(work) = &from {
        super::handed_in::refuse_secrets(api, &record, work).await?;
    }
    let input = Input::Resume { by: caller.name.clone(), message: request.message, from };
    let limits = Some(limits).filter(|limits| *limits != Limits::default()).map(Box::new);
    submit(api, deed, Job::Change { task, actor: caller.name.clone(), input, limits }).await
}

/// It takes the same lock as the engine, so a task is either resumed or deleted.
pub async fn delete(api: &Api, caller: Caller, request: wire::ChangeTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    // Read before the transaction takes a connection. A repeat finds nothing, and is answered by its key.
    let found = async {
        let record = api.find(&caller, &request.task).await?;
        Ok((record.id, api.task_view(&record, Duration::ZERO).await?))
    };
    let found: Result<_> = found.await;
    let id = found.as_ref().ok().map(|(id, _)| *id);
    let deed = found.iter().fold(deed, |deed, (_, view)| deed.on_task(TaskNumber(view.number)));
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let deleted = request::once(&db, deed, async {
        let (id, view) = found?;
        store::task::lock(&db, &[id], &[]).await?.pop().ok_or_else(out_of_reach)?.machine.check_deletable()?;
        store::unhurried(&db).await?;
        store::task::delete(&db, id).await?;
        Ok(view)
    });
    let deleted = deleted.await?;
    db.commit().await?;
    id.inspect(|id| api.signals.send(Topic::Task(*id)));
    api.signals.send(Topic::Tidings);
    tracing::info!(task = deleted.number, by = caller.name, "deleted");
    Ok(deleted)
}

pub async fn submit(api: &Api, deed: Deed, job: Job) -> Result<wire::Task> {
    api.task_view(&*api.engine.submit(job, deed).await?, Duration::ZERO).await
}
