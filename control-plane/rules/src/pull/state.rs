//! What a task remembers of its pull request: enough for each trigger to fire once, and little that the forge knows.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::view::{CheckState, Login, MergeMethod, PullNumber};
use crate::ids::Commit;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Followed {
    /// A task has one pull request for life.
    pub opened: Option<Opened>,
    /// Somebody else opened it, so its text is theirs.
    pub adopted: bool,
    pub wish: Option<Wish>,
    /// What a person asked for, until the next look.
    pub asked: Option<Act>,
    /// Why it is not merged, as of the last look.
    pub hold: Option<Hold>,
    /// Why the last look failed.
    pub trouble: Option<String>,
    pub owed: Owed,
    /// The number of the last look that was taken in.
    pub(crate) look: i64,
    pub(crate) round: Option<Round>,
    /// The last heads, which differ only by merges of the base. What is said of one holds for all.
    pub(crate) heads: Vec<Commit>,
    /// An author has made commits that are not the pull request's head yet.
    pub(crate) reworked: bool,
    /// For the last of `heads`.
    pub(crate) fired: BTreeSet<Trigger>,
    /// Reviews that were seen while they were of the current work.
    pub(crate) timely: BTreeSet<String>,
    /// Remarks that an author has had.
    pub(crate) heard: BTreeSet<String>,
    pub(crate) still: Option<Still>,
    /// The head that a person asked to have merged.
    pub(crate) merge_asked: Option<Commit>,
    pub(crate) tried: Option<Tried>,
    /// As of the last look, for decisions that are made between looks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) labels: Vec<String>,
    /// For a task that reviews: the commit of each review that it has posted, and its attempts up to the last.
    pub(crate) posted: Vec<Commit>,
    pub(crate) posted_after: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    pub number: PullNumber,
    pub url: String,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Open,
    Closed,
    Merged,
}

/// It stands until the forge shows it fulfilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    Close,
    Reopen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    FixChecks,
    FixConflicts,
    AddressReview,
    ReReview,
    Merge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub why: String,
    /// Who can end it.
    pub who: String,
}

/// What the pull request's reviewers have yet to get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Owed {
    pub reviewers: BTreeSet<Login>,
    pub reply: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Check(String),
    /// This check was seen to fail on the base too.
    RedBase(String),
    /// With this tip of the base.
    Sync(String),
    /// This tip of the branch, which is somebody else's.
    Take(String),
    /// Longshore's own checks, on a head that came without them.
    Prove,
    Request(Login),
}

/// An author's answer to CI or to reviewers, from the trigger until the task is back at its wait.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Round {
    pub from: Option<Commit>,
    pub reviewers: BTreeSet<Login>,
    pub answer: Option<String>,
}

/// Since when the head and its checks have been as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Still {
    pub tip: Option<Commit>,
    pub checks: Vec<(String, CheckState)>,
    pub since: Timestamp,
}

/// The last merge of the current head that Longshore asked the forge for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tried {
    pub method: MergeMethod,
    pub answer: MergeAnswer,
    pub times: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeAnswer {
    Queued,
    NotNow(String),
    /// The head must hold the base's tip.
    Behind,
    Never(String),
}

impl Followed {
    pub fn adopt(number: PullNumber, url: String) -> Self {
        Self { opened: Some(Opened { number, url, phase: Phase::Open }), adopted: true, ..Self::default() }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.opened.as_ref().map(|opened| opened.phase)
    }

    pub fn is_open(&self) -> bool {
        self.phase() == Some(Phase::Open)
    }

    /// How often the forge has been asked to merge the current head.
    pub fn merge_tries(&self) -> u32 {
        self.tried.as_ref().map_or(0, |tried| tried.times)
    }

    pub(crate) fn still_for(&self, now: Timestamp) -> Duration {
        let since = self.still.as_ref().map_or(now, |still| still.since);
        now.duration_since(since).try_into().unwrap_or_default()
    }
}
