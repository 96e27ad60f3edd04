//! What one look at the forge found. It is always the current state, and never an event.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    Act, MergeAnswer, Pace, Policy,
    view::{Check, Discussion, Login, MergeMethod, MergePolicy, MergeState, Pull},
};
use crate::{ids::Commit, task::Task};

#[derive(Clone, Debug)]
pub struct Observation {
    /// Looks at one task are numbered as they begin, so that a slow one cannot undo a later one.
    pub look: i64,
    pub news: News,
}

#[derive(Clone, Debug)]
pub enum News {
    Seen(Box<Sight>),
    /// The task has no pull request, and gets none, since it has finished.
    Absent,
    /// The reviewers have what they were owed.
    Paid(super::Owed),
    /// The review that the task had after this many attempts is on the forge.
    Posted {
        commit: Commit,
        attempts: u32,
    },
    MergeTried {
        head: Commit,
        method: MergeMethod,
        answer: MergeAnswer,
    },
    /// A look has gone through, after one that did not.
    Recovered,
    Trouble {
        cause: String,
        /// Set where it will not pass without a person: what that person should do.
        remedy: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Sight {
    pub pull: Pull,
    pub discussion: Discussion,
    /// Gathered only for a task that waits on its pull request.
    pub details: Option<Details>,
}

#[derive(Clone, Debug)]
pub struct Details {
    pub basis: Basis,
    pub at: Timestamp,
    pub pace: Pace,
    pub policy: Policy,
    pub auto_merge: bool,
    /// Who has paused the task's part of the queue.
    pub queue_paused_by: Option<String>,
    /// The branch itself, which the pull request's head can lag.
    pub branch_tip: Option<Commit>,
    pub merge: MergeState,
    pub protection: MergePolicy,
    pub checks: Vec<Check>,
    /// Those of the base's tip, and of the base commit that the branch is on. Gathered only where one fails.
    pub base_checks: Vec<Check>,
    pub start_checks: Vec<Check>,
    /// Excerpts, by the check's name.
    pub logs: BTreeMap<String, String>,
    /// Those in the discussion who have write access.
    pub writers: BTreeSet<Login>,
}

/// How the task stood before the forge was read. Details count only while it stands so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Basis {
    pub attempts: u32,
    asked: Option<Act>,
}

impl Basis {
    pub fn of(task: &Task) -> Self {
        Self { attempts: task.attempt_count(), asked: task.pull.asked }
    }
}

impl Details {
    pub(super) fn trusts(&self, login: &Login) -> bool {
        self.writers.contains(login) || self.policy.names_bot(login)
    }
}
