//! A task: one cursor in a workflow, one head commit, and at most one live attempt.

mod advance;
mod attempt;
mod blockers;
pub mod budget;
mod called_done;
mod checks;
mod children;
mod claim;
mod consent;
mod cursor;
mod decide;
mod decision;
mod draft;
mod failover;
mod fault;
mod follow;
mod history;
mod inbox;
mod input;
mod kin;
mod link;
mod mail;
mod notes;
mod observe;
mod people;
mod plan;
mod proof;
mod purge;
mod review;
mod reviewing;
mod rounds;
mod saved;
mod shell;
mod standing;
mod start;
mod steering;
mod suppose;
mod switch;
mod sync;
mod target;
mod terminal;
mod ticket;
mod turn;

use std::collections::{BTreeMap, BTreeSet};

pub use blockers::Hitch;
pub use checks::{Check, CheckResult, Checked, Comparison, Names, Removal, Tests};
pub use claim::{Claim, Escalation, Handling, Pass, Reply};
pub use consent::Consent;
pub use cursor::{Cursor, Lease, Outcome, Wait};
pub use decide::decide;
pub use decision::{AttemptEnd, AttemptStart, Decision, Effect, Event, EventKind};
pub use draft::Edit;
pub use failover::{Failover, Rest};
pub use fault::{Fault, FaultKind};
pub use history::{History, Merge};
pub use inbox::{Item, Need};
pub use input::{AgentEvidence, AttemptReport, Base, CommandResult, Evidence, Input};
pub use kin::{Kin, Relation, Ties};
pub use link::Link;
pub use mail::{Mail, Message};
pub use notes::{Exchange, Notes, Summary};
pub use plan::{Plan, PlanStep};
pub use proof::{Advice, Grounds, GroundsKind, Proof};
pub use purge::Purge;
pub use review::{Criterion, Finding, Review};
pub use rounds::Best;
pub use saved::{Checkpoint, Conversation, MAX_UNSAVED, Saved, Unsaved, Work};
use serde::{Deserialize, Serialize};
pub(crate) use shell::SHELL;
pub use standing::{Standing, State, WaitingOn};
pub use start::{start, tied};
pub(crate) use suppose::suppose;
pub use switch::Switch;
pub use sync::{Conflict, Drift, SyncStep, Synced};
pub use target::{PullRequest, Target};
pub use terminal::{Terminal, Visit};
pub use turn::Facts;

use crate::{
    dispatch::{LastWorker, Permit},
    ids::{Commit, StageId, TaskNumber},
    pull::Followed,
    research::Journal,
    ticket::Origin,
    workflow::{Stage, Workflow},
};

/// All that the rules know of a task. Only [`decide`] changes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub number: TaskNumber,
    pub cursor: Cursor,
    /// Why the cursor last moved.
    pub reason: String,
    // Most tasks have few of the rest, and their rows stay short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hint: Option<String>,
    pub target: Target,
    /// The last accepted work. Without it, the task is at its base.
    #[serde(default, skip_serializing_if = "is_default")]
    pub head: Option<Work>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub best: Option<Best>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stamps: Vec<Stamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent: BTreeMap<String, u32>,
    /// How many attempts each stage has had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: BTreeMap<StageId, u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agenda: Vec<Stage>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_author: Option<StageId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_worker: Option<LastWorker>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Notes,
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved: Saved,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mail: Mail,
    /// What has become of the agenda.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<Plan>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: Option<Proof>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub advice: Option<Advice>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked: Option<Checked>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comparison: Option<Comparison>,
    /// The last, which may be of an earlier commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Review>,
    /// Digests of the protected files and removed tests that have been agreed to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleared: BTreeSet<String>,
    /// The hashes of the documents and images that later stages get, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exhibits: BTreeMap<String, String>,
    /// The last stage that delivered words, unless an author has run since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_reporter: Option<StageId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: Drift,
    #[serde(default, skip_serializing_if = "is_default")]
    pub journal: Journal,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failover: Failover,
    /// Who paused it. The cursor stays where it is, and goes to no worker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused_by: Option<String>,
    /// Who called the live attempt's work done, while its edits are still to be handed in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub called_done_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub visit: Option<Box<Visit>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inbox: Option<Item>,
    /// The stage that goes on, if a person resumes a task that finished without success.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume_at: Option<StageId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull: Followed,
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: History,
    #[serde(default, skip_serializing_if = "is_default")]
    pub permits: BTreeSet<Permit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ties: Ties,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ticket: Option<Box<Origin>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub links: Vec<Link>,
    /// Exempt from retention and deletion.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub predecessor: Option<TaskNumber>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub successor: Option<TaskNumber>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
    Person,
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

    /// Whether it holds work that the remote does not.
    pub fn has_unpushed_work(&self) -> bool {
        self.has_changes() && self.target.tip.as_ref() != self.commit()
    }

    /// What was said of the current commit.
    pub fn current_stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.stamps.iter().filter(|stamp| Some(&stamp.commit) == self.commit())
    }

    pub fn passed(&self, judge: &Judge) -> bool {
        self.current_stamps().any(|stamp| stamp.judge == *judge && stamp.passed)
    }

    pub fn stage<'a>(&'a self, workflow: &'a Workflow, name: &StageId) -> Option<&'a Stage> {
        let planned = || self.agenda.iter().find(|stage| stage.name == *name);
        workflow.stage(name).or_else(planned).or_else(|| self.shell_stage(name))
    }
}
