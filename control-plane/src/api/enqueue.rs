//! Making tasks: from a request, on paper only, or from another task's brief.

use std::time::Duration;

use longshore_proto::v1::{self as wire};
use longshore_rules::{
    enqueue::{self, Admitted},
    resource::Kind,
    settings::{Choices, Limits, WorkflowFile},
    spend::{Per, Unit},
};
use longshore_runtime::{
    digest,
    problem::{Kind as ProblemKind, Problem},
    telemetry,
};

use super::{Api, Caller, contract, duration, preview, pull, resource, storable};
use crate::{
    engine::{Job, Predecessor},
    error::{Error, Result},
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
            digest: record.brief_digest.clone(),
            title: Some(record.title.clone()),
            draft: false,
            chosen: settings.chosen.clone(),
            priority: record.priority,
            tags: record.tags.clone(),
            worker_labels: settings.worker_labels.clone(),
            author_name: Some(settings.credit.name.clone()),
            author_email: Some(settings.credit.email.clone()),
            theirs: None,
        };
        let predecessor = Predecessor { task: record.id, retargeted: target.is_some() };
        if let Some(theirs) = &record.machine.target.theirs {
            if target.is_some() {
                return Err(Problem::wrong_state(format!("{} goes where {} does", record.machine.number, theirs.url))
                    .hint("change that pull request's base on the forge")
                    .into());
            }
            return Ok((pull::take_again(api, &caller, theirs.role, theirs.number, request).await?, Some(predecessor)));
        }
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
    preview::of(api, admit(api, &caller, read(&caller, request)?).await?).await
}

pub async fn create(api: &Api, deed: Deed, admitted: Result<(Admitted, Option<Predecessor>)>) -> Result<wire::Task> {
    let record = match (admitted, deed) {
        (Ok((admitted, predecessor)), deed) => {
            let settings = store::settings::freeze(&admitted.settings)?;
            let traceparent = telemetry::traceparent(&tracing::Span::current());
            api.engine
                .submit(Job::Create { admitted: Box::new(admitted), settings, traceparent, predecessor }, deed)
                .await?
        }
        // A repeat is answered even if its repo or agent has been removed since, or its own task has the pull request.
        (Err(error), Deed { key: Some(key), .. })
            if matches!(error.0.kind, ProblemKind::NotFound | ProblemKind::InvalidInput | ProblemKind::WrongState) =>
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

pub async fn admit(api: &Api, caller: &Caller, request: enqueue::Request) -> Result<Admitted> {
    let repo = request.repo.as_deref().map(|repo| storable("the repo's name", repo)).transpose()?;
    let workflow = request.chosen.workflow.as_deref().map(|name| storable("the workflow's name", name)).transpose()?;
    let db = api.store.get().await?;
    let catalogue = store::resource::catalogue(&db, repo, workflow, caller.scope()).await?;
    if let Some(repo) = repo.filter(|_| catalogue.iter().all(|(kind, ..)| *kind != Kind::Repo)) {
        return Err(resource::missing(&db, caller, Kind::Repo, repo).await?);
    }
    drop(db);
    // Reading a large file would hold up other requests.
    let admitted = if request.chosen.workflow_file.is_some() {
        let admitted = tokio::task::spawn_blocking(move || enqueue::admit(request, &catalogue)).await;
        admitted.map_err(|error| Error::internal("cannot read the workflow file", error))??
    } else {
        enqueue::admit(request, &catalogue)?
    };
    caller.check_project(admitted.settings.repo.project(), &format!("repo {}", admitted.settings.repo_name))?;
    Ok(admitted)
}

pub fn read(caller: &Caller, request: wire::EnqueueRequest) -> Result<enqueue::Request> {
    let wire::EnqueueRequest { workflow, agent, reviewer, model, reviewer_model, base_branch, base_commit, .. } =
        request;
    let workflow_file = request.workflow_file.map(|file| WorkflowFile { name: file.name, text: file.text });
    let contract = contract::read(request.contract.unwrap_or_default())?;
    let digest = request.brief_digest.as_deref().map(digest::parse).transpose();
    let digest = digest.map_err(|cause| Problem::invalid(format!("the brief's digest is wrong: {cause}")))?;
    let caps = Per { tokens: request.max_tokens, cost: request.max_cost };
    let limits = limits(request.max_retries, request.max_repairs, request.max_time, request.max_idle, caps)?;
    Ok(enqueue::Request {
        submitter: caller.name.clone(),
        repo: Some(request.repo).filter(|repo| !repo.is_empty()),
        digest: digest.unwrap_or_else(|| digest::sha256(request.brief.as_bytes())),
        brief: request.brief,
        title: request.title,
        draft: request.draft,
        chosen: Choices {
            workflow,
            workflow_file,
            agent,
            reviewer,
            model,
            reviewer_model,
            base_branch,
            base_commit,
            contract,
            limits,
        },
        priority: request.priority,
        tags: request.tags,
        worker_labels: request.worker_labels,
        author_name: request.author_name,
        author_email: request.author_email,
        theirs: None,
    })
}

pub fn limits(
    retries: Option<u32>,
    repairs: Option<u32>,
    time: Option<prost_types::Duration>,
    idle: Option<prost_types::Duration>,
    caps: Per<Option<String>>,
) -> Result<Limits> {
    let cap = |unit: Unit| caps[unit].as_deref().map(|written| unit.cap(written)).transpose();
    let (time, idle) = (duration("the time limit", time)?, duration("the idle limit", idle)?);
    Ok(Limits { retries, repairs, time, idle, tokens: cap(Unit::Tokens)?, cost: cap(Unit::Cost)? })
}
