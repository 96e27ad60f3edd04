//! Everything that can happen to a task.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Conversation, Fault, Lease, Unsaved, Work};
use crate::{
    ids::{Commit, TaskNumber},
    judge::Compared,
    paths::Hit,
    pull::{Act, Observation},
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
    /// Dispatch is about to give the ready stage to one of its fallbacks.
    StandIn {
        agent: String,
        cause: String,
    },
    Switch(Box<super::Switch>),
    /// The cooldown that it asks a person about is over.
    AccountResumed(crate::ids::CooldownId),
    /// Its settings take its agents' credentials and fallbacks as they are today.
    AccessRenewed,
    DelayElapsed,
    /// No other task is running the baseline that this one waits for.
    RunBaseline,
    /// The task's results, and what came of comparing them with the baseline.
    Compared(Vec<CommandResult>, Box<Compared>),
    Approve {
        by: String,
        /// The start of the id of the commit that the person has seen.
        commit: Option<String>,
    },
    Reject {
        by: String,
        reason: String,
    },
    Answer {
        text: String,
    },
    /// Ends a `wait` or `spawn` stage outright. Tests of workflows use it in place of the news that would.
    Verdict {
        verdict: Verdict,
        note: String,
    },
    /// Another task is to be told what becomes of this one.
    Watch,
    /// A new task counts as this manager's.
    File,
    /// News of the tasks that it is tied to, oldest first.
    Heard(Vec<super::Kin>),
    Adopt(Box<super::Kin>),
    /// The children of that round are made, apart from those that were refused for these reasons.
    Spawned {
        round: u32,
        refused: Vec<String>,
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
    /// An answer, an approval, a rejection or a dismissal, with what gets it past a claim.
    With(super::Pass, Box<Input>),
    Inbox(super::Handling),
    /// Its outcome needs nobody any more.
    Dismiss {
        by: String,
    },
    Start {
        by: String,
    },
    Edit(Box<super::Edit>),
    /// The author's work is done as it stands.
    CallDone {
        by: String,
    },
    /// A person wants a terminal. It changes nothing where one is open or on its way.
    Attach {
        by: String,
        /// For the edits that they make in a shell.
        credit: crate::settings::Credit,
    },
    /// Whether it is exempt from retention.
    Keep(bool),
    Purge(super::Purge),
    AddLink(super::Link),
    /// By its URL or its label.
    RemoveLink(String),
    Ticket(crate::ticket::News),
    /// Another task is made from its brief.
    Supersede {
        by: String,
        successor: TaskNumber,
        retargeted: bool,
    },
    PullRequest(Box<Observation>),
    CancelAndClose {
        by: String,
    },
    /// A person sets off what the pull request's state would, or might not.
    Act {
        by: String,
        act: Act,
    },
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
#[expect(clippy::large_enum_variant, reason = "it travels in a boxed report")]
pub enum Evidence {
    Agent(AgentEvidence),
    Commands {
        commit: Commit,
        results: Vec<CommandResult>,
    },
    Pushed {
        commit: Commit,
    },
    /// Nothing was pushed, because of these.
    Held {
        hits: Vec<Hit>,
    },
    /// The base, and any commits that others added to the branch, are merged in.
    Synced(Box<super::Synced>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentEvidence {
    /// Set when the tree differs from the one that the attempt started with.
    pub work: Option<Work>,
    pub report: Option<Vec<u8>>,
    pub final_message: String,
    pub conversation: Option<Conversation>,
    pub not_saved: Vec<Unsaved>,
    /// The number of the last message that reached it while it ran.
    pub heard: u32,
    /// What `work` is on, where the remote has lost the task's base.
    pub new_base: Option<Base>,
    /// Why the conflicts that it started with are not resolved.
    #[serde(skip)]
    pub unresolved: Option<String>,
    #[serde(skip)]
    pub hits: Vec<Hit>,
    /// The hash of the document that it wrote.
    #[serde(skip)]
    pub document: Option<String>,
    /// Their hashes, by name.
    #[serde(skip)]
    pub images: BTreeMap<String, String>,
    /// The files among its report's evidence that are kept, by their place in that list.
    #[serde(skip)]
    pub cited: BTreeMap<u32, super::Grounds>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandResult {
    pub name: String,
    pub exit_code: i32,
    pub timed_out: bool,
    pub output: String,
    /// 0 if it was skipped.
    pub runs: u32,
    /// The hash of its list of tests, or else why it has none.
    pub tests: Option<String>,
    pub no_tests: Option<String>,
}

impl CommandResult {
    pub fn passed(&self) -> bool {
        self.runs > 0 && self.exit_code == 0 && !self.timed_out
    }

    /// A shell exits with 126 or 127 for a program that it cannot start, and with 128 plus the signal for a killed one.
    pub fn ran_to_its_end(&self) -> bool {
        self.runs > 0 && !self.timed_out && !(126..=192).contains(&self.exit_code)
    }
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
