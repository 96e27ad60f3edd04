//! Rehearsals.

use std::{sync::Arc, time::Duration};

use longshore_proto::v1::{self as wire, rehearsal_service_server::RehearsalService};
use longshore_rules::{
    campaign,
    enqueue::Admitted,
    rehearsal::{self, Finding, Level, Path, trial},
    text,
};
use tonic::Request;

use super::{Access, Answer, Api, Caller, contract, enqueue, task_view};
use crate::{
    error::{Error, Result},
    store,
};

#[tonic::async_trait]
impl RehearsalService for Api {
    async fn rehearse(&self, request: Request<wire::RehearseRequest>) -> Answer<wire::RehearseResponse> {
        self.call(Access::Tasks, request, |caller, request| rehearse(self, caller, request)).await
    }
}

async fn rehearse(api: &Api, caller: Caller, request: wire::RehearseRequest) -> Result<wire::RehearseResponse> {
    let mut admitted =
        enqueue::admit(api, &caller, enqueue::read(&caller, request.request.unwrap_or_default())?).await?;
    // A task does not keep its project's daily caps, which hold as they stand when it runs.
    let live =
        store::resource::live_repos(&api.store.get().await?, [admitted.settings.repo_name.as_str()].into()).await?;
    Arc::make_mut(&mut admitted.settings).repo.has_daily_cap = live.values().any(|repo| repo.has_daily_cap);
    // A workflow with large budgets takes long enough to hold up other requests.
    let walked = tokio::task::spawn_blocking(move || (rehearsal::rehearse(&admitted), admitted)).await;
    let (mut rehearsal, admitted) = walked.map_err(|error| Error::internal("cannot rehearse the task", error))?;
    let (settings, roster) = (&admitted.settings, api.roster(Duration::ZERO).await?);
    rehearsal.findings.extend(rehearsal::shortages(&admitted, &roster.machines, &roster.policy));
    let can_try = rehearsal::can_try(&admitted, &roster.machines, &roster.policy);
    let mut tried = None;
    if let Some(task) = &request.trial {
        let record = api.find(&caller, task).await?;
        rehearsal.findings.extend(trial::findings(settings, &record.machine));
        tried = Some(record.machine.number.0);
    }
    rehearsal.findings.sort_by_key(|finding| finding.level);
    let runs = rehearsal.most_agent_runs;
    let rehearsal = wire::Rehearsal {
        title: admitted.title.clone(),
        repo: settings.repo_name.clone(),
        workflow: settings.workflow.name.clone(),
        brief_digest: admitted.digest.clone(),
        ready: rehearsal.findings.iter().all(|finding| finding.level != Level::Problem),
        findings: rehearsal.findings.into_iter().map(finding).collect(),
        paths: rehearsal.paths.into_iter().map(path).collect(),
        most_agent_runs: runs,
        most_agent_runs_with_retries: runs.map(|runs| runs.saturating_mul(u64::from(rehearsal.retries) + 1)),
        trial: tried,
    };
    Ok(wire::RehearseResponse { rehearsal: Some(rehearsal), trial: trial_of(&admitted).filter(|_| can_try) })
}

/// It is no part of a campaign, since it tries nothing.
fn trial_of(admitted: &Admitted) -> Option<wire::EnqueueRequest> {
    let settings = &admitted.settings;
    let (file, probes) = trial::of(settings)?;
    Some(wire::EnqueueRequest {
        repo: settings.repo_name.clone(),
        brief: format!("Rehearse: {}", admitted.title),
        workflow_file: Some(wire::ResourceFile { name: file.name, text: file.text }),
        contract: Some(contract::wire(&probes)),
        base_branch: settings.chosen.base_branch.clone(),
        base_commit: settings.chosen.base_commit.clone(),
        priority: admitted.priority,
        tags: admitted.tags.iter().filter(|tag| !campaign::is_campaign(tag)).cloned().collect(),
        worker_labels: settings.worker_labels.clone(),
        max_retries: Some(0),
        ..wire::EnqueueRequest::default()
    })
}

fn finding(Finding { level, message, hint }: Finding) -> wire::RehearsalFinding {
    wire::RehearsalFinding { level: text::variant_name(&level), message, hint }
}

fn path(Path { steps, outcome, exhausted }: Path) -> wire::RehearsalPath {
    let steps = steps.into_iter().map(|(stage, it)| wire::RehearsalStep { stage: stage.0, verdict: it.to_string() });
    wire::RehearsalPath {
        steps: steps.collect(),
        outcome: task_view::outcome(outcome).into(),
        exhausted: exhausted.map(|(name, limit)| wire::Budget { name, spent: limit, limit }),
    }
}
