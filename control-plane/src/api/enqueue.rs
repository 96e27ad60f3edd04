//! Making tasks: from a request, on paper only, or from another task's brief.

use std::time::Duration;

use longshore_proto::v1::{self as wire};
use longshore_rules::{
    dispatch::Needs,
    enqueue::{self, Admitted},
    ids::TaskNumber,
    resource::Kind,
    settings::{Choices, Limits},
    step::{Brief, Step},
    task::{self, Facts},
};
use longshore_runtime::{
    problem::{Kind as ProblemKind, Problem},
    telemetry,
};

use super::{Api, Caller, duration, resource, storable, task_view};
use crate::{
    engine::{Job, Predecessor},
    error::Result,
    store::{self, request::Deed},
};

/// A burst of enqueues shares one look at the workers.
const ROSTER_AGE: Duration = Duration::from_millis(250);

pub async fn enqueue(api: &Api, caller: Caller, mut request: wire::EnqueueRequest) -> Result<wire::Task> {
    // Who is credited depends on the machine that asks, and a repeat may come from another.
    let (author_name, author_email) = (request.author_name.take(), request.author_email.take());
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let request = read(&caller, wire::EnqueueRequest { author_name, author_email, ..request })?;
    create(api, deed, admit(api, &caller, request).await.map(|admitted| (admitted, None))).await
}

/// A retry, or with `target` a retarget.
pub async fn succeed(
    api: &Api,
    caller: Caller,
    deed: Deed,
    task: &str,
    target: Option<(Option<String>, Option<String>)>,
) -> Result<wire::Task> {
    let admitted = async {
        let record = api.find(&caller, task).await?;
        let brief = store::brief::load(&api.store.get().await?, &[record.id]).await?.remove(&record.id);
        let settings = &record.settings;
        let mut request = enqueue::Request {
            submitter: caller.name.clone(),
            repo: Some(settings.repo_name.clone()),
            brief: brief.unwrap_or_default(),
            title: Some(record.title.clone()),
            chosen: settings.chosen.clone(),
            priority: record.priority,
            tags: record.tags.clone(),
            worker_labels: settings.worker_labels.clone(),
            author_name: Some(settings.credit.name.clone()),
            author_email: Some(settings.credit.email.clone()),
        };
        let predecessor = Predecessor { task: record.id, retargeted: target.is_some() };
        match target {
            Some((None, None)) => {
                return Err(Problem::invalid("a retarget needs a new target")
                    .hint("give --repo or --base-branch")
                    .into());
            }
            Some((repo, base_branch)) => {
                request.repo = repo.or(request.repo);
                request.chosen = Choices { base_branch, base_commit: None, ..request.chosen };
            }
            None => {}
        }
        Ok((admit(api, &caller, request).await?, Some(predecessor)))
    };
    create(api, deed, admitted.await).await
}

pub async fn preview(api: &Api, caller: Caller, request: wire::EnqueueRequest) -> Result<wire::Preview> {
    let admitted = admit(api, &caller, read(&caller, request)?).await?;
    let (settings, number) = (&admitted.settings, TaskNumber(0));
    let facts = Facts { settings, retry_delay: Duration::ZERO };
    let task = task::start(number, admitted.target(number), &settings.workflow, facts).task;
    let prompt = match Step::resolve(&task, settings, Brief { title: &admitted.title, text: &admitted.brief })? {
        Step::Agent { prompt, .. } => Some(prompt.replacen(&number.to_string(), "ls-N", 1)),
        _ => None,
    };
    let roster = api.roster(Duration::ZERO).await?;
    let needs = Needs::of(&task, settings);
    let shortage = needs.shortage(&roster.machines, &roster.policy);
    Ok(wire::Preview {
        repo: settings.repo_name.clone(),
        base_branch: task.target.base_branch.clone(),
        base_commit: task.target.base.as_ref().map(|base| base.as_str().to_owned()),
        branch: task.target.branch.replacen('0', "N", 1),
        workflow: settings.workflow.name.clone(),
        agent: settings.agent_name.clone(),
        model: settings.agent.model.clone(),
        checks: settings.repo.checks.keys().cloned().collect(),
        budgets: task_view::budgets(&task, settings),
        max_time: settings.time_limit.try_into().ok(),
        max_idle: settings.idle_limit.try_into().ok(),
        prompt,
        reason: shortage.reason,
        hint: shortage.hint,
        workers: task_view::fits(&needs, &roster),
        title: admitted.title,
    })
}

async fn create(api: &Api, deed: Deed, admitted: Result<(Admitted, Option<Predecessor>)>) -> Result<wire::Task> {
    let record = match (admitted, deed) {
        (Ok((admitted, predecessor)), deed) => {
            let settings = store::settings::freeze(&admitted.settings)?;
            let traceparent = telemetry::traceparent(&tracing::Span::current());
            api.engine
                .submit(Job::Create { admitted: Box::new(admitted), settings, traceparent, predecessor }, deed)
                .await?
        }
        // A repeat is answered even if its repo or agent has been removed since.
        (Err(error), Deed { key: Some(key), .. })
            if matches!(error.0.kind, ProblemKind::NotFound | ProblemKind::InvalidInput) =>
        {
            let db = api.store.get().await?;
            let earlier =
                store::request::look_up(&db, &[(Some(&key), false)]).await?.pop().and_then(|(earlier, _)| earlier);
            store::task::get(&db, key.repeats(&earlier.ok_or(error)?)?).await?.into()
        }
        (Err(error), _) => return Err(error),
    };
    api.task_view(&record, ROSTER_AGE).await
}

async fn admit(api: &Api, caller: &Caller, request: enqueue::Request) -> Result<Admitted> {
    let repo = request.repo.as_deref().map(|repo| storable("the repo's name", repo)).transpose()?;
    let agent = request.chosen.agent.as_deref().map(|agent| storable("the agent's name", agent)).transpose()?;
    let db = api.store.get().await?;
    let catalogue = store::resource::catalogue(&db, repo, agent, caller.scope()).await?;
    if let Some(repo) = repo.filter(|_| catalogue.iter().all(|(kind, ..)| *kind != Kind::Repo)) {
        return Err(resource::missing(&db, caller, Kind::Repo, repo).await?);
    }
    drop(db);
    let admitted = enqueue::admit(request, &catalogue)?;
    caller.check_project(admitted.settings.repo.project(), &format!("repo {}", admitted.settings.repo_name))?;
    Ok(admitted)
}

fn read(caller: &Caller, request: wire::EnqueueRequest) -> Result<enqueue::Request> {
    let wire::EnqueueRequest { workflow, agent, model, base_branch, base_commit, .. } = request;
    let limits = limits(request.max_retries, request.max_repairs, request.max_time, request.max_idle)?;
    Ok(enqueue::Request {
        submitter: caller.name.clone(),
        repo: Some(request.repo).filter(|repo| !repo.is_empty()),
        brief: request.brief,
        title: request.title,
        chosen: Choices { workflow, agent, model, base_branch, base_commit, limits },
        priority: request.priority,
        tags: request.tags,
        worker_labels: request.worker_labels,
        author_name: request.author_name,
        author_email: request.author_email,
    })
}

pub fn limits(
    retries: Option<u32>,
    repairs: Option<u32>,
    time: Option<prost_types::Duration>,
    idle: Option<prost_types::Duration>,
) -> Result<Limits> {
    Ok(Limits { retries, repairs, time: duration("the time limit", time)?, idle: duration("the idle limit", idle)? })
}
