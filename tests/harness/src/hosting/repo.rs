//! A repo's settings, checks and pull requests, and whether one of those may merge.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Bare, Method, Pull, Verdict};

pub struct Repo {
    pub id: u64,
    /// `owner/name`
    pub name: String,
    pub bare: Bare,
    pub default_branch: String,
    /// The repo that it is a fork of.
    pub parent: Option<String>,
    pub members: BTreeMap<String, Access>,
    pub methods: Vec<Method>,
    /// By branch.
    pub protections: BTreeMap<String, Protection>,
    /// Each branch's tip.
    pub branches: BTreeMap<String, String>,
    pub pulls: BTreeMap<u64, Pull>,
    /// Every report, oldest first.
    pub checks: Vec<Check>,
    /// The pull requests in the merge queue, first in first.
    pub queue: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
    Admin,
}

#[derive(Clone, Debug, Default)]
pub struct Protection {
    pub checks: Vec<String>,
    pub approvals: usize,
    /// The head must hold the base's tip.
    pub up_to_date: bool,
    /// Merges go through a queue.
    pub queue: bool,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub id: u64,
    pub commit: String,
    pub name: String,
    pub state: CheckState,
    /// A job of the forge's own CI has one. A status that an outside service posted has none.
    pub log: Option<String>,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    Cancelled,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unmergeable {
    NotOpen,
    Draft,
    Conflict,
    Behind,
    /// This required check has not passed.
    Check(String),
    ChangesRequested,
    /// This many are needed.
    Approvals(usize),
}

impl Repo {
    /// Everyone may read.
    pub fn access(&self, login: &str) -> Access {
        self.members.get(login).copied().unwrap_or(Access::Read)
    }

    /// The last report of each name.
    pub fn latest_checks(&self, commit: &str) -> Vec<&Check> {
        let reports = self.checks.iter().filter(|check| check.commit == commit);
        reports.map(|check| (&check.name, check)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub fn base_tip<'a>(&'a self, pull: &'a Pull) -> &'a str {
        self.branches.get(&pull.base).unwrap_or(&pull.base_commit)
    }

    pub fn conflicts(&self, pull: &Pull) -> bool {
        self.base_tip(pull) != pull.head && self.bare.conflicts(self.base_tip(pull), &pull.head)
    }

    pub fn is_behind(&self, pull: &Pull) -> bool {
        !self.bare.between(&pull.head, self.base_tip(pull)).is_empty()
    }

    /// The first thing that keeps it from merging.
    pub fn obstacle(&self, pull: &Pull) -> Option<Unmergeable> {
        if !pull.is_open() {
            return Some(Unmergeable::NotOpen);
        }
        if self.conflicts(pull) {
            return Some(Unmergeable::Conflict);
        }
        if pull.draft {
            return Some(Unmergeable::Draft);
        }
        let protection = self.protections.get(&pull.base)?;
        let checks = self.latest_checks(&pull.head);
        let passes = |name: &String| {
            checks.iter().any(|it| it.name == *name && matches!(it.state, CheckState::Passed | CheckState::Skipped))
        };
        let writers = |verdict| pull.standing(verdict).iter().filter(|it| self.access(it) >= Access::Write).count();
        if protection.up_to_date && !protection.queue && self.is_behind(pull) {
            Some(Unmergeable::Behind)
        } else if let Some(name) = protection.checks.iter().find(|name| !passes(name)) {
            Some(Unmergeable::Check(name.clone()))
        } else if protection.approvals > 0 && writers(Verdict::RequestChanges) > 0 {
            Some(Unmergeable::ChangesRequested)
        } else {
            (writers(Verdict::Approve) < protection.approvals).then_some(Unmergeable::Approvals(protection.approvals))
        }
    }
}
