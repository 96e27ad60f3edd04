//! Which events people are told of, where, and in what words.

mod destination;
mod endpoint;
pub mod signature;
pub mod slack;

use std::{fmt, time::Duration};

pub use destination::{Destination, Destinations, Medium, references, validate};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    pull::Phase,
    task::{Decision, EventKind, Outcome, Task},
    text,
};

/// With the default delay, the last try is about an hour after the first.
pub const TRIES: u32 = 13;

/// What a destination can choose to be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Enqueued,
    /// Its first attempt begins.
    Started,
    NeedsInput,
    Escalated,
    /// A person replies to an escalation.
    Replied,
    /// Its pull request is opened, or opened again.
    PrOpen,
    Succeeded,
    /// It ends without success, and not because a person cancelled it or closed its pull request.
    Failed,
    Cancelled,
    /// Any of succeeded, failed and cancelled.
    Finished,
    /// A schedule starts nothing at its slot, since its owner or its enqueue is refused.
    ScheduleRefused,
}

/// An event, with its task as it stood then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub event: Occasion,
    pub at: Timestamp,
    /// The event's place in the task's history.
    pub sequence: i32,
    pub actor: String,
    pub message: String,
    pub id: String,
    pub number: i64,
    pub title: String,
    pub project: String,
    pub repo: String,
    pub submitter: String,
    pub state: String,
    pub outcome: Option<String>,
    pub branch: String,
    pub pull_request: Option<String>,
    /// What its item of the inbox asks.
    pub question: Option<String>,
    /// The commands that end that item.
    pub commands: Vec<String>,
}

/// A firing that was refused, and so has no task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleNotice {
    pub event: Occasion,
    pub at: Timestamp,
    pub schedule: String,
    pub message: String,
    pub project: String,
    pub repo: String,
    pub owner: String,
    /// The commands that end its item of the inbox.
    pub commands: Vec<String>,
}

/// As the outbox holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AnyNotice {
    Task(Box<Notice>),
    Schedule(Box<ScheduleNotice>),
}

impl AnyNotice {
    /// As Standard Webhooks lays a payload out.
    pub fn payload(&self) -> Value {
        let (kind, at) = match self {
            Self::Task(notice) => (format!("task.{}", notice.event), notice.at),
            Self::Schedule(notice) => ("schedule.refused".into(), notice.at),
        };
        json!({"type": kind, "timestamp": at, "data": self})
    }

    pub fn project(&self) -> &str {
        match self {
            Self::Task(notice) => &notice.project,
            Self::Schedule(notice) => &notice.project,
        }
    }

    /// The task's submitter, or the schedule's owner.
    pub fn person(&self) -> &str {
        match self {
            Self::Task(notice) => &notice.submitter,
            Self::Schedule(notice) => &notice.owner,
        }
    }
}

/// The events of a decision that may be told of, each by its place among them.
pub fn occasions(before: &Task, decision: &Decision) -> Vec<(usize, Occasion)> {
    let after = &decision.task;
    let is_open = |task: &Task| task.pull.phase() == Some(Phase::Open);
    let mut opened = is_open(after) && !is_open(before) && after.target.theirs.is_none();
    let mut occasion = |kind| match kind {
        EventKind::Enqueued => Some(Occasion::Enqueued),
        EventKind::AttemptStarted => decision.started.as_ref().filter(|it| it.index == 1).map(|_| Occasion::Started),
        EventKind::NeedsInput => Some(Occasion::NeedsInput),
        EventKind::Escalated => Some(Occasion::Escalated),
        EventKind::Replied => Some(Occasion::Replied),
        EventKind::PullRequest => std::mem::take(&mut opened).then_some(Occasion::PrOpen),
        EventKind::Finished => after.cursor.outcome().map(|outcome| match outcome {
            Outcome::Cancelled | Outcome::ClosedUnmerged => Occasion::Cancelled,
            outcome if outcome.is_success() => Occasion::Succeeded,
            _ => Occasion::Failed,
        }),
        _ => None,
    };
    decision.events.iter().enumerate().filter_map(|(place, event)| Some((place, occasion(event.kind)?))).collect()
}

/// The wait after a failed try, which is counted in `tries`. `None` once they are used up.
pub fn backoff(first: Duration, tries: u32) -> Option<Duration> {
    (tries < TRIES).then(|| first.saturating_mul(1 << tries.saturating_sub(1)))
}

impl fmt::Display for Occasion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::variant_name(self))
    }
}
