//! A task: one cursor in a workflow, one head commit, and at most one live attempt.

mod advance;
mod attempt;
pub mod budget;
mod decide;
mod decision;
mod fault;
mod input;
mod standing;

use std::{collections::BTreeMap, fmt, time::Duration};

pub use decide::{Facts, decide, start};
pub use decision::{AttemptEnd, AttemptStart, Decision, Effect, Event, EventKind};
pub use fault::{Fault, FaultKind};
pub use input::{AgentEvidence, AttemptReport, Base, CommandResult, Evidence, Input};
use serde::{Deserialize, Serialize};
pub use standing::{Standing, State, WaitingOn};

use crate::{
    dispatch::LastWorker,
    ids::{AttemptId, Commit, StageId, TaskNumber},
    text,
    workflow::{Stage, WaitFor, Workflow},
};

/// All that the rules know of a task. Only [`decide`] changes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub number: TaskNumber,
    pub cursor: Cursor,
    /// Why the cursor last moved.
    pub reason: String,
    pub hint: Option<String>,
    pub target: Target,
    /// The last accepted work. Without it, the task is at its base.
    pub head: Option<Work>,
    pub best: Option<Best>,
    pub stamps: Vec<Stamp>,
    pub spent: BTreeMap<String, u32>,
    /// How many attempts each stage has had.
    pub attempts: BTreeMap<StageId, u32>,
    pub agenda: Vec<Stage>,
    pub last_author: Option<StageId>,
    pub last_worker: Option<LastWorker>,
    pub notes: Notes,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cursor {
    Ready(StageId),
    Leased(StageId, Lease),
    Waiting(StageId, Wait),
    Finished(Outcome),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub attempt: AttemptId,
    pub worker: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// The stage is tried again after this long.
    Delay(Duration),
    /// The stage is tried again once a person has answered, with these budgets whole again.
    Answer { refill: Vec<String> },
    /// The stage's own action is to wait for a verdict from outside.
    Verdict(WaitFor),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Merged,
    Delivered,
    NoChange,
    TargetMet,
    TargetMissed,
    CheckFailed,
    Rejected,
    BudgetExhausted,
    Failed,
    ClosedUnmerged,
    Cancelled,
}

/// Where the work starts and where it goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub base_branch: Option<String>,
    /// Pinned by the first attempt that sees it, unless the submitter chose it.
    pub base: Option<Commit>,
    pub branch: String,
    /// The branch's tip as last recorded: what the next push compares against.
    pub tip: Option<Commit>,
    pub writable: bool,
    pub pull_request: PullRequest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequest {
    /// The repo has no forge.
    Unavailable,
    Wanted,
    Open,
}

/// Commits on top of the base, and the hashes of the artifacts that carry them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub commit: Commit,
    pub bundle: String,
    pub diff: String,
    /// The tree is the base's.
    pub empty: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Best {
    pub work: Option<Work>,
    pub score: f64,
}

/// A judgement, which holds for the commit that was judged and no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub commit: Commit,
    pub judge: Judge,
    pub passed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judge {
    /// An author called it finished.
    Author,
    Check(String),
    Reviewer,
    Person,
}

/// What the next prompt says of the past.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    pub summary: Option<String>,
    pub feedback: Option<String>,
    pub failure: Option<String>,
    /// What an agent asked, until it is answered.
    pub question: Option<String>,
    pub answers: Vec<Exchange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub question: String,
    pub answer: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub cost_usd: Option<f64>,
}

impl Task {
    /// The commit that the next stage starts from, once the base is pinned.
    pub fn commit(&self) -> Option<&Commit> {
        self.head.as_ref().map(|work| &work.commit).or(self.target.base.as_ref())
    }

    /// Of all stages, which is also the index of the latest.
    pub fn attempt_count(&self) -> u32 {
        self.attempts.values().sum()
    }

    pub fn has_changes(&self) -> bool {
        self.head.as_ref().is_some_and(|work| !work.empty)
    }

    /// What was said of the current commit.
    pub fn current_stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.stamps.iter().filter(|stamp| Some(&stamp.commit) == self.commit())
    }

    pub fn passed(&self, judge: &Judge) -> bool {
        self.current_stamps().any(|stamp| stamp.judge == *judge && stamp.passed)
    }

    /// Each check that ran on the current commit, and whether it passed.
    pub fn checks(&self) -> impl Iterator<Item = (&str, bool)> {
        self.current_stamps().filter_map(|stamp| match &stamp.judge {
            Judge::Check(name) => Some((name.as_str(), stamp.passed)),
            _ => None,
        })
    }

    pub fn stage<'a>(&'a self, workflow: &'a Workflow, name: &StageId) -> Option<&'a Stage> {
        workflow.stage(name).or_else(|| self.agenda.iter().find(|stage| stage.name == *name))
    }
}

impl Cursor {
    pub fn stage(&self) -> Option<&StageId> {
        match self {
            Self::Ready(stage) | Self::Leased(stage, _) | Self::Waiting(stage, _) => Some(stage),
            Self::Finished(_) => None,
        }
    }

    pub fn lease(&self) -> Option<&Lease> {
        match self {
            Self::Leased(_, lease) => Some(lease),
            _ => None,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match self {
            Self::Finished(outcome) => Some(*outcome),
            _ => None,
        }
    }
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Merged | Self::Delivered | Self::NoChange | Self::TargetMet)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::variant_name(self))
    }
}

impl Target {
    /// A new branch from the remote's HEAD, in a repo with no forge.
    pub fn new(branch: &str) -> Self {
        let branch = branch.to_owned();
        Self {
            base_branch: None,
            base: None,
            branch,
            tip: None,
            writable: true,
            pull_request: PullRequest::Unavailable,
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(more.cache_write_tokens);
        self.cost_usd = [self.cost_usd, more.cost_usd].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }
}
