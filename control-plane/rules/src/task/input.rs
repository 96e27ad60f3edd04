//! Everything that can happen to a task.

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Conversation, Fault, Lease, Unsaved, Usage, Work};
use crate::{
    ids::{Commit, TaskNumber},
    workflow::Verdict,
};

#[derive(Clone, Debug)]
pub enum Input {
    /// Dispatch gives the ready stage to a worker.
    Lease(Lease),
    /// The attempt is over, by the worker's word or because its lease ran out.
    AttemptEnded(Lease, Box<AttemptReport>),
    Checkpoint(Lease, Box<Checkpoint>),
    /// The ready stage cannot be turned into a step.
    Unrunnable {
        cause: String,
    },
    DelayElapsed,
    Answer {
        text: String,
    },
    /// The verdict that a `wait` or `spawn` stage is waiting for.
    Verdict {
        verdict: Verdict,
        note: String,
    },
    Cancel {
        by: String,
    },
    Send {
        by: String,
        text: String,
    },
    Pause {
        by: String,
    },
    Resume {
        by: String,
        message: Option<String>,
        /// A person's own commits, in place of the head.
        from: Option<Work>,
    },
    /// Whether it is exempt from retention.
    Keep(bool),
    Purge(super::Purge),
    /// Another task is made from its brief.
    Supersede {
        by: String,
        successor: TaskNumber,
        retargeted: bool,
    },
    PullRequestMerged,
    PullRequestClosed,
}

/// Evidence, a fault, or both where an agent started and then failed.
#[derive(Clone, Debug, Default)]
pub struct AttemptReport {
    pub base: Option<Base>,
    pub fault: Option<Fault>,
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub branch: Option<String>,
    pub commit: Commit,
}

#[derive(Clone, Debug)]
pub enum Evidence {
    Agent(AgentEvidence),
    Commands {
        commit: Commit,
        results: Vec<CommandResult>,
    },
    Pushed {
        commit: Commit,
    },
    /// The base, and any commits that others added to the branch, are merged in.
    Synced {
        work: Option<Work>,
        tip: Option<Commit>,
    },
    Conflict {
        paths: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentEvidence {
    /// Set when the tree differs from the one that the attempt started with.
    pub work: Option<Work>,
    pub report: Option<Vec<u8>>,
    pub final_message: String,
    pub usage: Usage,
    pub conversation: Option<Conversation>,
    pub not_saved: Vec<Unsaved>,
    /// The number of the last message that reached it while it ran.
    pub heard: u32,
    /// What `work` is on, where the remote has lost the task's base.
    pub new_base: Option<Base>,
}

#[derive(Clone, Debug)]
pub struct CommandResult {
    pub name: String,
    pub exit_code: i32,
    pub timed_out: bool,
    pub output: Vec<u8>,
}

impl From<Fault> for AttemptReport {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

impl From<Evidence> for AttemptReport {
    fn from(evidence: Evidence) -> Self {
        Self { evidence: Some(evidence), ..Self::default() }
    }
}
