//! A commit's check runs and statuses, as one check a name.

use std::collections::{BTreeMap, HashMap, HashSet};

use longshore_rules::{
    ids::Commit,
    pull::view::{Check, CheckState},
};
use serde::Deserialize;
use serde_json::Value;

use super::Repo;
use crate::{Error, Result, tracker::string};

/// Where a check run comes from. A later run from the same source replaces an earlier one of its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Workflow { id: u64, event: String },
    Suite(Option<u64>),
}

/// GitHub's own words send people looking for a permission that such a token cannot have.
fn explain(error: Error) -> Error {
    match error {
        Error::Refused { status: 403, message } if message.contains("by personal access token") => {
            let message = "a fine-grained token cannot read check runs; use an App or a classic token".into();
            Error::Refused { status: 403, message }
        }
        other => other,
    }
}

impl Repo {
    /// Fields are read one by one, so that no oddity can drop a failed check from the list.
    pub(super) async fn all_checks(&self, commit: &Commit) -> Result<Vec<Check>> {
        let id = commit.as_str();
        let runs = self.call(self.get(["commits", id, "check-runs"]), |it| it.all_at::<Value>("/check_runs"));
        let statuses = self.call(self.get(["commits", id, "status"]), |it| it.all_at::<Value>("/statuses"));
        let (runs, statuses) = tokio::try_join!(async { runs.await.map_err(explain) }, statuses)?;
        let runs = self.current(id, runs).await?;
        let mut checks: Vec<_> = runs.iter().map(run).chain(statuses.iter().map(status)).collect();
        // Two workflows may each have a job `test`, and then the one that passed must not hide the other.
        checks.sort_by_key(|check| (check.name.clone(), rank(check.state)));
        checks.dedup_by(|later, first| later.name == first.name);
        Ok(checks)
    }

    /// GitHub gives the latest of each suite, but a workflow that is triggered again makes a new suite.
    async fn current(&self, commit: &str, mut runs: Vec<Value>) -> Result<Vec<Value>> {
        let mut names = HashSet::new();
        if runs.iter().all(|run| names.insert(string(&run["name"]))) {
            return Ok(runs);
        }
        let workflows = self.workflows(commit).await?;
        let key = |run: &Value| {
            let suite = run["check_suite"]["id"].as_u64();
            let source = suite.and_then(|suite| workflows.get(&suite).cloned()).unwrap_or(Source::Suite(suite));
            (string(&run["name"]), source)
        };
        runs.sort_by_key(|run| run["id"].as_u64());
        Ok(runs.into_iter().map(|run| (key(&run), run)).collect::<BTreeMap<_, _>>().into_values().collect())
    }

    /// By suite.
    async fn workflows(&self, commit: &str) -> Result<HashMap<u64, Source>> {
        #[derive(Deserialize)]
        struct WorkflowRun {
            check_suite_id: u64,
            workflow_id: u64,
            event: String,
        }
        let request = self.get(["actions", "runs"]).query("head_sha", commit);
        let runs: Vec<WorkflowRun> = match self.call(request, |it| it.all_at("/workflow_runs")).await {
            // Without Actions, or the permission for it, every suite counts.
            Err(Error::NotFound(_) | Error::Refused { status: 403, .. }) => Vec::new(),
            runs => runs?,
        };
        Ok(runs
            .into_iter()
            .map(|it| (it.check_suite_id, Source::Workflow { id: it.workflow_id, event: it.event }))
            .collect())
    }
}

fn run(run: &Value) -> Check {
    let state = match run["conclusion"].as_str().filter(|_| run["status"] == "completed") {
        Some("success") => CheckState::Passed,
        Some("failure" | "timed_out" | "startup_failure") => CheckState::Failed,
        Some("cancelled" | "stale") => CheckState::Cancelled,
        Some("neutral" | "skipped") => CheckState::Skipped,
        // `action_required` waits for a person, and no change to the code ends that.
        _ => CheckState::Pending,
    };
    let said = ["title", "summary"].map(|field| string(&run["output"][field]));
    Check {
        name: string(&run["name"]),
        state,
        id: format!("run-{}", run["id"]),
        // An Actions job shares its id with its check run.
        job: run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions"),
        url: run["html_url"].as_str().or(run["details_url"].as_str()).map(Into::into),
        summary: said.join("\n").trim().to_owned(),
    }
}

fn status(status: &Value) -> Check {
    let state = match status["state"].as_str() {
        Some("success") => CheckState::Passed,
        Some("failure" | "error") => CheckState::Failed,
        _ => CheckState::Pending,
    };
    Check {
        name: string(&status["context"]),
        state,
        id: format!("status-{}", status["id"]),
        job: None,
        url: status["target_url"].as_str().map(Into::into),
        summary: string(&status["description"]),
    }
}

/// Of checks with one name, the first by this stands for all.
fn rank(state: CheckState) -> u8 {
    match state {
        CheckState::Failed => 0,
        CheckState::Pending => 1,
        CheckState::Cancelled => 2,
        CheckState::Passed => 3,
        CheckState::Skipped => 4,
    }
}
