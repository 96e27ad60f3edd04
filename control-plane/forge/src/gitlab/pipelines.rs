//! A commit's checks: the jobs of its pipelines, and the statuses that other services post.

use std::collections::{BTreeMap, BTreeSet};

use longshore_rules::{
    ids::Commit,
    pull::view::{Check, CheckState, PullNumber},
};
use reqwest::Method;
use serde::Deserialize;

use super::{Project, wire::MergeRequest};
use crate::{
    Result,
    error::{found, if_shown},
    http::Request,
};

/// GitLab nests child pipelines no deeper.
const MAX_DEPTH: usize = 2;

/// Pipelines of other sources, such as schedules and scans, do not judge a change.
const SOURCES: [&str; 7] = ["push", "merge_request_event", "external", "web", "api", "trigger", "pipeline"];

#[derive(Deserialize)]
pub(super) struct Pipeline {
    pub id: u64,
    /// A fork's merge request has its pipelines in the fork.
    project_id: u64,
    sha: String,
    #[serde(rename = "ref")]
    branch: Option<String>,
    source: Option<String>,
    pub status: String,
    pub updated_at: Option<String>,
    web_url: Option<String>,
}

/// A job, a job that triggers a pipeline, or a status. All is optional, so that no failure is left out as unreadable.
#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    id: u64,
    name: Option<String>,
    status: Option<String>,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    target_url: Option<String>,
    pipeline_id: Option<u64>,
    downstream_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Parents {
    parent_ids: Vec<String>,
}

impl Project {
    pub(super) async fn latest_checks(&self, commit: &Commit) -> Result<Vec<Check>> {
        let mut pipelines = self.pipelines_of(commit).await?;
        let of_request = self.merge_request_pipeline(commit).await?;
        pipelines.extend(of_request.filter(|new| pipelines.iter().all(|known| known.id != new.id)));
        pipelines.sort_by_key(|pipeline| pipeline.id);

        let mut latest = BTreeMap::new();
        for pipeline in &pipelines {
            let mut checks = self.runs(pipeline).await?;
            // A pipeline whose configuration is invalid fails with no jobs, and a private fork's shows none.
            if checks.is_empty() && pipeline.status != "skipped" {
                checks.push(pipeline.as_check());
            }
            latest.extend(checks.into_iter().map(|check| (check.name.clone(), check)));
        }
        Ok(latest.into_values().collect())
    }

    /// The newest of each branch and source.
    pub(super) async fn pipelines_of(&self, commit: &Commit) -> Result<Vec<Pipeline>> {
        let mut listed: Vec<Pipeline> = visible(self.get(&["pipelines"]).query("sha", commit.as_str())).await?;
        listed.retain(|pipeline| pipeline.source.as_deref().is_none_or(|source| SOURCES.contains(&source)));
        listed.sort_by_key(|pipeline| pipeline.id);
        let newest: BTreeMap<_, _> =
            listed.into_iter().map(|it| ((it.branch.clone(), it.source.clone()), it)).collect();
        Ok(newest.into_values().collect())
    }

    /// One that the commit does not lead to: a fork's, or one that ran on the commit merged with its base.
    async fn merge_request_pipeline(&self, commit: &Commit) -> Result<Option<Pipeline>> {
        let requests = self.get(&["repository", "commits", commit.as_str(), "merge_requests"]);
        let requests: Vec<MergeRequest> = visible(requests).await?;
        let Some(request) = requests.iter().find(|request| request.is_open() && request.is_at(commit)) else {
            return Ok(None);
        };
        let listed: Vec<Pipeline> = visible(self.on(Method::GET, PullNumber(request.iid), &["pipelines"])).await?;
        // A train's pipeline also tests the cars ahead, so its failure need not be this change's.
        let own = listed.into_iter().filter(|it| it.sha == commit.as_str() || it.is_of("merge"));
        match own.max_by_key(|pipeline| (pipeline.is_of("merge"), pipeline.id)) {
            Some(merged) if merged.is_of("merge") => {
                // It stays the newest for a moment after a push.
                let result = found(self.get(&["repository", "commits", &merged.sha]).one::<Parents>().await)?;
                let current = result.is_some_and(|it| it.parent_ids.iter().any(|parent| parent == commit.as_str()));
                Ok(current.then_some(merged))
            }
            other => Ok(other),
        }
    }

    /// Oldest first.
    async fn runs(&self, pipeline: &Pipeline) -> Result<Vec<Check>> {
        let (mut checks, known) = self.jobs(pipeline, "", 0).await?;
        let statuses = self.beneath(pipeline.project_id, &["repository", "commits", &pipeline.sha, "statuses"]);
        let mut statuses: Vec<Run> = visible(statuses.query("pipeline_id", pipeline.id)).await?;
        statuses.retain(|it| !known.contains(&it.id) && it.pipeline_id.is_none_or(|id| id == pipeline.id));
        statuses.sort_by_key(|status| status.id);
        checks.extend(statuses.iter().map(|status| status.as_check(pipeline, "", None)));
        Ok(checks)
    }

    /// With the ids of the pipeline's own jobs. Where a trigger failed, the jobs that it started have the logs.
    async fn jobs(&self, pipeline: &Pipeline, prefix: &str, depth: usize) -> Result<(Vec<Check>, BTreeSet<u64>)> {
        let id = pipeline.id.to_string();
        let list = |kind| visible::<Run>(self.beneath(pipeline.project_id, &["pipelines", &id, kind]));
        let (jobs, triggers) = tokio::try_join!(list("jobs"), list("bridges"))?;
        let mut checks: Vec<_> = jobs.iter().map(|job| job.as_check(pipeline, prefix, Some(job.id))).collect();
        for trigger in &triggers {
            let check = trigger.as_check(pipeline, prefix, None);
            // Another project's log is not this repo's to show.
            let child = trigger.downstream_pipeline.as_ref().filter(|child| child.project_id == pipeline.project_id);
            if let Some(child) = child.filter(|_| check.state == CheckState::Failed && depth < MAX_DEPTH) {
                let (below, _) = Box::pin(self.jobs(child, &format!("{} / ", check.name), depth + 1)).await?;
                checks.extend(below.into_iter().filter(|job| job.state == CheckState::Failed));
            }
            checks.push(check);
        }
        Ok((checks, jobs.iter().chain(&triggers).map(|run| run.id).collect()))
    }

    pub(super) async fn trace(&self, check: &Check, max: usize) -> Result<Option<String>> {
        let project = check.id.split_once('/').and_then(|(project, _)| project.parse().ok());
        let Some((project, job)) = project.zip(check.job) else { return Ok(None) };
        let trace = if_shown(self.beneath(project, &["jobs", &job.to_string(), "trace"]).tail(max).await)?;
        // An erased or expired log is an empty one.
        Ok(trace.filter(|trace| !trace.is_empty()))
    }

    fn beneath(&self, project: u64, path: &[&str]) -> Request<'_> {
        self.api.request(Method::GET, &[&["projects", &project.to_string()], path].concat())
    }
}

/// A project with CI switched off refuses to list it, and so does a fork that is closed to this account.
async fn visible<T: serde::de::DeserializeOwned>(list: Request<'_>) -> Result<Vec<T>> {
    Ok(if_shown(list.all().await)?.unwrap_or_default())
}

impl Pipeline {
    fn is_of(&self, kind: &str) -> bool {
        let name = self.branch.as_deref().and_then(|name| name.strip_prefix("refs/merge-requests/"));
        name.and_then(|name| name.split_once('/')).is_some_and(|(_, last)| last == kind)
    }

    fn as_check(&self) -> Check {
        Check {
            name: "pipeline".into(),
            state: state(&self.status, false),
            id: format!("{}/pipeline-{}", self.project_id, self.id),
            job: None,
            url: self.web_url.clone(),
            summary: "the pipeline shows no jobs: its configuration is invalid, or they are private".into(),
        }
    }
}

impl Run {
    fn as_check(&self, pipeline: &Pipeline, prefix: &str, job: Option<u64>) -> Check {
        let reason = self.failure_reason.as_ref().map(|reason| reason.replace('_', " "));
        Check {
            name: format!("{prefix}{}", self.name.as_deref().unwrap_or("default")),
            state: state(self.status.as_deref().unwrap_or_default(), self.allow_failure == Some(true)),
            id: format!("{}/{}", pipeline.project_id, self.id),
            job,
            url: self.web_url.clone().or(self.target_url.clone()),
            summary: self.description.clone().or(reason).unwrap_or_default(),
        }
    }
}

/// A manual job that may not fail holds its pipeline until a person starts it.
fn state(status: &str, may_fail: bool) -> CheckState {
    match status {
        "success" => CheckState::Passed,
        "skipped" => CheckState::Skipped,
        "failed" | "canceled" | "manual" if may_fail => CheckState::Skipped,
        "failed" => CheckState::Failed,
        "canceled" => CheckState::Cancelled,
        _ => CheckState::Pending,
    }
}
