//! Starting a draft, and editing a task: it is handed out as the request that would make it, and comes back as one.

use longshore_proto::v1 as wire;
use longshore_rules::{
    enqueue::{self, Link, Request, When},
    settings::{Choices, Credit},
    spend::Unit,
};
use longshore_runtime::{digest, problem::Problem};
use prost::Message;

use super::{Api, Caller, Item, contract, enqueue as admission, task_change::submit, web::Web};
use crate::{
    engine::{Edit, Job},
    error::Result,
    store::{self, task::Record},
};

pub async fn start(api: &Api, caller: Caller, request: wire::StartTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let digest = request.expect_digest.as_deref().map(digest::parse).transpose().map_err(Problem::invalid)?;
    super::task_change::check_steering(api, &caller, &request.task, request.supervised).await?;
    let task = api.find(&caller, &request.task).await?.id;
    submit(api, deed, Job::Start { task, actor: caller.actor(), digest }).await
}

pub async fn source(api: &Api, caller: Caller, request: wire::GetTaskRequest) -> Result<wire::TaskSource> {
    let (record, brief) = read(api, &caller, &request.task).await?;
    let Choices {
        workflow,
        workflow_file,
        agent,
        reviewer,
        model,
        reviewer_model,
        planner,
        planner_model,
        advisor,
        advisor_model,
        crew,
        budgets,
        base_branch,
        base_commit,
        contract,
        limits,
        supervised,
    } = record.settings.chosen.clone();
    let request = wire::EnqueueRequest {
        repo: record.settings.repo_name.clone(),
        // One that the brief gave follows the brief.
        title: Some(record.title.clone()).filter(|title| *title != enqueue::title(None, &brief)),
        brief,
        brief_digest: Some(record.brief_digest.clone()),
        workflow,
        workflow_file: workflow_file.map(|file| wire::ResourceFile { name: file.name, text: file.text }),
        agent,
        reviewer,
        model,
        reviewer_model,
        planner,
        planner_model,
        advisor,
        advisor_model,
        crew,
        budgets,
        base_branch,
        base_commit,
        supervised,
        contract: Some(contract::wire(&contract)),
        after: blockers(&record),
        not_before: record.machine.ties.not_before.map(|time| time.to_string()),
        priority: record.priority,
        tags: record.tags.clone(),
        worker_labels: record.settings.worker_labels.clone(),
        max_retries: limits.retries,
        max_repairs: limits.repairs,
        max_time: limits.time.and_then(|limit| limit.try_into().ok()),
        max_idle: limits.idle.and_then(|limit| limit.try_into().ok()),
        max_tokens: limits.tokens.map(|cap| Unit::Tokens.write(cap)),
        max_cost: limits.cost.map(|cap| Unit::Cost.write(cap)),
        ..wire::EnqueueRequest::default()
    };
    Ok(wire::TaskSource { number: record.machine.number.0, version: record.version(), request: Some(request) })
}

pub async fn edit(api: &Api, caller: Caller, request: wire::EditTaskRequest) -> Result<wire::Task> {
    let (deed, encoded) = (caller.deed(&request.idempotency_key, &request)?, request.encode_to_vec());
    let (record, brief) = read(api, &caller, &request.task).await?;
    let mut given = request.request.unwrap_or_default();
    if given.parent.is_some() {
        return Err(Problem::invalid("a task's parent is chosen when it is enqueued")
            .hint("leave out --parent")
            .into());
    }
    let after = std::mem::take(&mut given.after);
    let (settings, wanted) = (&record.settings, admission::read(&caller, given)?);
    let (after_differs, time_differs) =
        (after != blockers(&record), wanted.not_before != record.machine.ties.not_before.map(When::At));
    let Credit { name, email } = settings.credit.clone();
    let mut wanted = Request {
        submitter: record.submitter.clone(),
        repo: wanted.repo.or_else(|| Some(settings.repo_name.clone())),
        author_name: Some(name),
        author_email: Some(email),
        ..wanted
    };
    let more = [
        ("its brief", enqueue::clean_brief(&wanted.brief)? != brief),
        ("its repo", wanted.repo.as_ref() != Some(&settings.repo_name)),
        ("its settings", wanted.chosen != settings.chosen || wanted.worker_labels != settings.worker_labels),
        ("its blockers", after_differs),
        ("its time", time_differs),
    ];
    let mut edit = Edit {
        version: request.version,
        title: enqueue::title(wanted.title.as_deref(), &enqueue::clean_brief(&wanted.brief)?),
        priority: wanted.priority,
        tags: enqueue::clean_tags(wanted.tags.clone())?,
        as_draft: wanted.draft,
        more: more.into_iter().filter_map(|(what, differs)| differs.then_some(what)).collect(),
        waits_differ: after_differs || time_differs,
        anew: None,
    };
    if record.machine.has_begun() && edit.tags != record.tags {
        settings.repo.layer.tags.check(&edit.tags)?;
    }
    // Whoever has read the old job must not start the new one by its digest.
    if !edit.more.is_empty() && wanted.digest == record.brief_digest {
        wanted.digest = digest::sha256(&encoded);
    }
    if !record.machine.has_begun() {
        let mut items = [Item { after: if edit.waits_differ { after } else { vec![] }, ..Item::new(wanted) }];
        let web = Web::of(api, &caller, &mut items, Some(record.machine.number).filter(|_| edit.waits_differ)).await?;
        let [Item { request: wanted, .. }] = items;
        let mut admitted = admission::admit(api, &caller, wanted?).await?;
        admitted.links.after = web.nodes[0].after.iter().map(|node| Link::Task(web.named[node].id)).collect();
        let settings = store::settings::freeze(&admitted.settings)?;
        edit.anew = Some((admitted, settings));
    }
    submit(api, deed, Job::Edit { task: record.id, actor: caller.name.clone(), edit: Box::new(edit) }).await
}

/// With all else as it is, but for a reviewer, which that workflow may have no use for.
pub async fn choose_workflow(api: &Api, caller: &Caller, task: &str, workflow: &str) -> Result<()> {
    let source = source(api, caller.clone(), wire::GetTaskRequest { task: task.into() }).await?;
    let (workflow, current) = (Some(workflow.to_owned()), source.request.unwrap_or_default());
    let request = Some(wire::EnqueueRequest { workflow, reviewer: None, reviewer_model: None, ..current });
    let request = wire::EditTaskRequest { task: task.into(), version: source.version, request, ..Default::default() };
    edit(api, caller.clone(), request).await.map(drop)
}

fn blockers(record: &Record) -> Vec<String> {
    record.machine.ties.blockers.iter().map(|blocker| blocker.number.to_string()).collect()
}

/// The brief is read second, so it is never older than the version that it goes out with.
async fn read(api: &Api, caller: &Caller, task: &str) -> Result<(Record, String)> {
    let record = api.find(caller, task).await?;
    let brief = api.brief_of(&record).await?;
    Ok((record, brief))
}
