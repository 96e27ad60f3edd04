//! A commit's checks are one pipeline, whose id is that of its first report.

use serde_json::{Value, json};

use super::{Api, Call, Outcome, list, not_found, with};
use crate::hosting::{Check, CheckState, Host, Method, Pull, Reply, Repo};

/// Added to a pipeline's id, it gives that of its child and of the job that triggers it.
const CHILD: u64 = 1 << 40;

impl Api {
    /// Starts a merged results pipeline. Returns the commit that it runs on, which its jobs are reported for.
    pub fn merge_for_pipeline(&mut self, host: &Host, repo: &str, number: u64) -> String {
        let (repo, pull) = (&host.repos[repo], &host.repos[repo].pulls[&number]);
        let commit = repo.bare.merge(&pull.author, repo.base_tip(pull), &pull.head, Method::Merge, "Merge").unwrap();
        self.merged_results.insert(commit.clone(), number);
        commit
    }

    pub(super) fn pipeline(&self, host: &Host, repo: &Repo, commit: &str) -> Option<Value> {
        let checks = repo.latest_checks(commit);
        let (id, status) = match repo.checks.iter().find(|check| check.commit == commit) {
            Some(first) => (first.id, self.status_of(&checks)),
            None => (self.invalid.contains(commit).then_some(1)?, "failed"),
        };
        let branch = repo.branches.iter().find(|(_, tip)| *tip == commit).map_or("gone", |(name, _)| name);
        let (branch, source) = match self.merged_results.get(commit) {
            Some(number) => (format!("refs/merge-requests/{number}/merge"), "merge_request_event"),
            None if !checks.is_empty() && checks.iter().all(|it| it.log.is_none()) => (branch.into(), "external"),
            None => (branch.into(), "push"),
        };
        Some(json!({
            "id": id,
            "project_id": repo.id,
            "sha": commit,
            "ref": branch,
            "source": source,
            "status": status,
            "updated_at": checks.iter().map(|check| check.at).max().map(|at| at.to_string()),
            "web_url": format!("{}/{}/-/pipelines/{id}", host.origin, repo.name),
        }))
    }

    /// Newest first. A fork runs its own.
    pub(super) fn request_pipelines(&self, host: &Host, repo: &str, pull: &Pull) -> Vec<Value> {
        let merged = self.merged_results.keys().filter(|commit| self.merged_results[*commit] == pull.number);
        let merged = merged.filter_map(|commit| self.pipeline(host, &host.repos[repo], commit));
        let own =
            [pull.source.as_str(), repo].into_iter().find_map(|it| self.pipeline(host, &host.repos[it], &pull.head));
        let mut pipelines: Vec<_> = merged.chain(own).collect();
        pipelines.sort_by_key(|pipeline| std::cmp::Reverse(pipeline["id"].as_u64()));
        pipelines
    }

    pub(super) fn request_of(&self, commit: &str) -> Option<u64> {
        self.merged_results.get(commit).copied()
    }

    fn status_of(&self, checks: &[&Check]) -> &'static str {
        let counted = |state| checks.iter().any(|it| it.state == state && !self.may_fail.contains(&it.name));
        let worst =
            [CheckState::Pending, CheckState::Failed, CheckState::Cancelled].into_iter().find(|it| counted(*it));
        status(worst.unwrap_or(CheckState::Passed))
    }
}

impl Call<'_> {
    pub(super) fn list_pipelines(&self) -> Reply {
        list(self.request, self.api.pipeline(self.host, self.stored(), &self.request.query("sha").unwrap()))
    }

    /// Only the last try of each, as without `include_retried`.
    pub(super) fn jobs(&self, id: &str, bridges: bool) -> Outcome {
        let id: u64 = id.parse().unwrap();
        let first = self.stored().checks.iter().find(|check| check.id == id % CHILD);
        let Some(commit) = first.map(|first| &first.commit) else { return Ok(list(self.request, [])) };
        let jobs = self.stored().latest_checks(commit).into_iter().filter(|check| check.log.is_some());
        let (children, own): (Vec<_>, Vec<_>) = jobs.partition(|job| self.api.in_child.contains(&job.name));
        if bridges {
            let status = self.api.status_of(&children);
            let child = json!({"id": id + CHILD, "status": status, "source": "parent_pipeline"});
            let child = with(self.api.pipeline(self.host, self.stored(), commit).unwrap(), child);
            let bridge = json!({"id": id + CHILD, "name": "child", "status": status, "downstream_pipeline": child});
            return Ok(list(self.request, (id < CHILD && !children.is_empty()).then_some(bridge)));
        }
        let job = |job: &Check| {
            let url = format!("{}/{}/-/jobs/{}", self.host.origin, self.repo, job.id);
            let reason = (job.state == CheckState::Failed).then_some("script_failure");
            with(self.run(job), json!({"web_url": url, "failure_reason": reason, "runner": null}))
        };
        Ok(list(self.request, if id < CHILD { own } else { children }.into_iter().map(job)))
    }

    /// Jobs are among them, and nothing but their ids tells them from the rest.
    pub(super) fn statuses(&self, commit: &str) -> Reply {
        let pipeline = self.api.pipeline(self.host, self.stored(), commit).unwrap_or_default();
        let checks = self.stored().latest_checks(commit).into_iter().filter(|it| !self.api.in_child.contains(&it.name));
        let more = json!({"pipeline_id": pipeline["id"], "sha": commit, "target_url": null, "description": null});
        list(self.request, checks.map(|check| with(self.run(check), more.clone())))
    }

    fn run(&self, check: &Check) -> Value {
        let may_fail = self.api.may_fail.contains(&check.name);
        json!({"id": check.id, "name": check.name, "status": status(check.state), "allow_failure": may_fail})
    }

    pub(super) fn trace(&self, id: &str) -> Outcome {
        let job = self.stored().checks.iter().find(|check| check.id.to_string() == id);
        Ok(Reply::text(200, job.and_then(|job| job.log.as_ref()).ok_or_else(|| not_found("Job"))?))
    }
}

fn status(state: CheckState) -> &'static str {
    match state {
        CheckState::Pending => "running",
        CheckState::Passed => "success",
        CheckState::Failed => "failed",
        CheckState::Cancelled => "canceled",
        CheckState::Skipped => "skipped",
    }
}
