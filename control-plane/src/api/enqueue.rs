//! Making tasks: from a request, on paper only, or from another task's brief.

use std::time::Duration;

use longshore_proto::v1 as wire;
use longshore_rules::{
    enqueue::{self, Admitted, Link, Links, When},
    settings::{Choices, Limits, WorkflowFile},
    spend::{Per, Unit},
    ticket::Origin,
};
use longshore_runtime::{
    digest,
    problem::{Kind as ProblemKind, Problem},
    telemetry,
};

use super::{Api, Caller, Item, admission::Admission, contract, duration, manager, preview, pull, web::Web};
use crate::{
    engine::{Job, Made, Predecessor},
    error::{Error, Result},
    store::{
        self,
        request::{Deed, Key, Wish},
        task::Record,
    },
};

/// A burst of enqueues shares one look at the workers.
const ROSTER_AGE: Duration = Duration::from_millis(250);

pub async fn enqueue(api: &Api, caller: Caller, request: wire::EnqueueRequest) -> Result<wire::Task> {
    manager::check_parent(api, &caller, &request).await?;
    let made = api.enqueue_one(&caller, Item::read(&caller, request)).await?;
    api.task_view(&made.record, ROSTER_AGE).await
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
        let brief = api.brief_of(&record).await?;
        let settings = &record.settings;
        let mut request = enqueue::Request {
            submitter: caller.name.clone(),
            repo: Some(settings.repo_name.clone()),
            brief,
            digest: record.brief_digest.clone(),
            title: Some(record.title.clone()),
            draft: false,
            not_before: record.machine.ties.not_before.map(When::At),
            chosen: settings.chosen.clone(),
            inherits_reviewer: false,
            priority: record.priority,
            tags: record.tags.clone(),
            worker_labels: settings.worker_labels.clone(),
            author_name: Some(settings.credit.name.clone()),
            author_email: Some(settings.credit.email.clone()),
            theirs: None,
            ticket: record.machine.ticket.clone().map(|origin| Box::new(Origin { position: None, ..*origin })),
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
        let mut admitted = admit(api, &caller, request).await?;
        admitted.links = inherited_links(api, &record, predecessor.retargeted).await?;
        Ok((admitted, Some(predecessor)))
    };
    create(api, deed, admitted.await).await
}

/// A successor waits for what its predecessor did. One with a new target leaves finished blockers' branches behind.
async fn inherited_links(api: &Api, record: &Record, retargeted: bool) -> Result<Links> {
    let ties = &record.machine.ties;
    let blockers = ties.blockers.iter().filter(|blocker| !retargeted || !blocker.has_succeeded());
    let numbers: Vec<_> = blockers.map(|blocker| blocker.number).chain(ties.parent()).collect();
    let (mut links, project) = (Links::default(), record.settings.repo.project());
    for other in store::task::numbered(&api.store.get().await?, &numbers).await? {
        if Some(other.machine.number) != ties.parent() {
            links.after.push(Link::Task(other.id));
        } else if other.machine.check_takes_child(&other.settings, project).is_ok() {
            links.parent = Some(Link::Task(other.id));
        }
    }
    Ok(links)
}

pub async fn preview(api: &Api, caller: Caller, request: wire::EnqueueRequest) -> Result<wire::Preview> {
    let mut items = [Item::read(&caller, request)];
    let web = Web::of(api, &caller, &mut items, None).await?;
    let [Item { request, .. }] = items;
    let (mut request, parent) = (request?, web.nodes[0].parent.and_then(|node| web.named.get(&node)));
    request.repo = request.repo.or_else(|| parent.map(|parent| parent.settings.repo_name.clone()));
    preview::of(api, admit(api, &caller, request).await?).await
}

pub async fn create(api: &Api, deed: Deed, admitted: Result<(Admitted, Option<Predecessor>)>) -> Result<wire::Task> {
    let record = match admitted {
        Ok((admitted, predecessor)) => {
            let settings = store::settings::freeze(&admitted.settings)?;
            let traceparent = telemetry::traceparent(&tracing::Span::current());
            api.engine
                .submit(
                    Job::Create { admitted: Box::new(admitted), settings, traceparent, predecessor, edition: None },
                    deed,
                )
                .await?
        }
        Err(error) => earlier(api, deed.key.as_ref(), error).await?.record,
    };
    api.task_view(&record, ROSTER_AGE).await
}

/// A repeat is answered even if its repo or agent has been removed since, or its own task has the pull request.
pub async fn earlier(api: &Api, key: Option<&Key>, refusal: Error) -> Result<Made> {
    let may_repeat =
        matches!(refusal.0.kind, ProblemKind::NotFound | ProblemKind::InvalidInput | ProblemKind::WrongState);
    repeated(api, key.filter(|_| may_repeat)).await?.ok_or(refusal)
}

/// The task that this key has made or changed, if any.
pub async fn repeated(api: &Api, key: Option<&Key>) -> Result<Option<Made>> {
    let Some(key) = key else { return Ok(None) };
    let db = api.store.get().await?;
    let earlier =
        store::request::look_up(&db, &[(Some(key), Wish::Nothing)]).await?.pop().and_then(|(earlier, _)| earlier);
    let Some(earlier) = earlier else { return Ok(None) };
    Ok(Some(Made { record: store::task::get(&db, key.repeats(&earlier)?).await?.into(), repeated: true }))
}

pub async fn admit(api: &Api, caller: &Caller, request: enqueue::Request) -> Result<Admitted> {
    Admission::begin(api).await?.admit(api, caller, request).await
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
        not_before: request.not_before.as_deref().map(When::parse).transpose()?,
        chosen: Choices {
            workflow,
            workflow_file,
            agent,
            reviewer,
            model,
            reviewer_model,
            planner: request.planner,
            planner_model: request.planner_model,
            advisor: request.advisor,
            advisor_model: request.advisor_model,
            crew: request.crew,
            budgets: request.budgets,
            base_branch,
            base_commit,
            contract,
            limits,
            supervised: request.supervised,
        },
        inherits_reviewer: false,
        priority: request.priority,
        tags: request.tags,
        worker_labels: request.worker_labels,
        author_name: request.author_name,
        author_email: request.author_email,
        ticket: None,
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
