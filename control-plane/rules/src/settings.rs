//! What is frozen onto a task at enqueue, so that a later change to a resource does not reach it.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    refusal::Refusal,
    resource::{Agent, Prompt, Repo},
    workflow::Workflow,
};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(3600);
const LONGEST_TIME_LIMIT: Duration = Duration::from_secs(30 * 24 * 3600);

/// Stored once under its hash, however many tasks share it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub repo_name: String,
    pub repo: Repo,
    pub agent_name: String,
    pub agent: Agent,
    /// With the task's own limits in its budgets.
    pub workflow: Workflow,
    pub prompts: BTreeMap<String, Prompt>,
    pub worker_labels: BTreeMap<String, String>,
    /// For one attempt of an agent.
    pub time_limit: Duration,
    pub research: Option<Research>,
    pub credit: Credit,
}

/// Who a task's commits credit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credit {
    pub name: String,
    pub email: String,
}

/// What a `measure` stage runs and aims for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Research {
    /// Prints the score, of which more is better, on its last line.
    pub measure: String,
    pub confirm: Option<String>,
    pub target: f64,
    /// A gain no larger than this is noise.
    pub margin: f64,
}

pub(crate) fn check_time_limit(what: &str, limit: Duration) -> Result<(), Refusal> {
    if limit.is_zero() || limit > LONGEST_TIME_LIMIT {
        return Err(Refusal::invalid(format!("{what} must be more than zero and at most 30 days")));
    }
    Ok(())
}
