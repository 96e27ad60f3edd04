//! Starting a draft, and editing a task: it is handed out as the request that would make it, and comes back as one.

use longshore_proto::v1::{self as wire};
use longshore_rules::{
    enqueue::{self, Request},
    settings::{Choices, Credit},
    spend::Unit,
};
use longshore_runtime::{digest, problem::Problem};
use prost::Message;

use super::{Api, Caller, contract, enqueue as admission, task_change::submit};
use crate::{
    engine::{Edit, Job},
    error::Result,
    store::{self, task::Record},
};

pub async fn start(api: &Api, caller: Caller, request: wire::StartTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let digest = request.expect_digest.as_deref().map(digest::parse).transpose().map_err(Problem::invalid)?;
    let task = api.find(&caller, &request.task).await?.id;
    submit(api, deed, Job::Start { task, actor: caller.name.clone(), digest }).await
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
        base_branch,
        base_commit,
        contract,
        limits,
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
        base_branch,
        base_commit,
        contract: Some(contract::wire(&contract)),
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
    let (settings, wanted) = (&record.settings, admission::read(&caller, request.request.unwrap_or_default())?);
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
    ];
    let mut edit = Edit {
        version: request.version,
        title: enqueue::title(wanted.title.as_deref(), &enqueue::clean_brief(&wanted.brief)?),
        priority: wanted.priority,
        tags: enqueue::clean_tags(wanted.tags.clone())?,
        as_draft: wanted.draft,
        more: more.into_iter().filter_map(|(what, differs)| differs.then_some(what)).collect(),
        anew: None,
    };
    // Whoever has read the old job must not start the new one by its digest.
    if !edit.more.is_empty() && wanted.digest == record.brief_digest {
        wanted.digest = digest::sha256(&encoded);
    }
    if !record.machine.has_begun() {
        let admitted = admission::admit(api, &caller, wanted).await?;
        let settings = store::settings::freeze(&admitted.settings)?;
        edit.anew = Some((admitted, settings));
    }
    submit(api, deed, Job::Edit { task: record.id, actor: caller.name.clone(), edit: Box::new(edit) }).await
}

/// The brief is read second, so it is never older than the version that it goes out with.
async fn read(api: &Api, caller: &Caller, task: &str) -> Result<(Record, String)> {
    let record = api.find(caller, task).await?;
    let brief = store::brief::load(&api.store.get().await?, &[record.id]).await?.remove(&record.id);
    Ok((record, brief.unwrap_or_default()))
}
