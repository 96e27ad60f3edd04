//! Before a task's first stage: the wait for its blockers, its parent and its time, and the base that they leave it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Cursor, EventKind, Kin, Outcome, PullRequest, Standing, Task, Ties, Wait, WaitingOn,
    kin::{ends, names},
    turn::Turn,
};
use crate::{
    ids::StageId,
    settings::Settings,
    text,
    workflow::{Stage, Verdict},
};

/// What a task's ties keep it waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hitch {
    Tasks,
    Time(Timestamp),
    /// A person, since it cannot start with all of its blockers' work.
    Blockers,
    /// A person, since it lacks some of its children's work.
    Children,
}

impl Hitch {
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Blockers | Self::Children)
    }
}

impl Ties {
    fn hold_it_back(&self) -> bool {
        !self.released && (!self.blockers.is_empty() || self.not_before.is_some() || self.parent.is_some())
    }

    fn failed_blockers(&self) -> impl Iterator<Item = &Kin> {
        self.blockers.iter().filter(|it| it.has_failed())
    }

    /// Its unfinished blockers, and a parent that is not ready for it.
    fn awaited(&self) -> impl Iterator<Item = &Kin> {
        self.blockers.iter().filter(|it| it.outcome.is_none()).chain(self.parent.as_deref().filter(|it| !it.opened))
    }
}

impl Turn<'_> {
    /// True if the task may not go to `stage` yet. Every way into a first stage leads through here.
    pub(super) fn hold_back(&mut self, stage: &StageId) -> bool {
        let ties = &self.task.ties;
        if !ties.hold_it_back() {
            return false;
        }
        if ties.failed_blockers().next().is_some() {
            let reason = format!("it was to start after other work, but {}", ends(ties.failed_blockers()));
            self.hitch(stage, Hitch::Blockers, reason);
        } else if ties.awaited().next().is_some() {
            self.hitch(stage, Hitch::Tasks, "it waits for other tasks".into());
        } else if let Some(time) = ties.not_before.filter(|time| *time > self.facts.now) {
            self.hitch(stage, Hitch::Time(time), format!("it is not to start before {time:.0}"));
        } else {
            self.lay_base();
            let others = &self.task.drift.to_merge;
            if others.is_empty() || self.sync_stage(stage).is_some() {
                self.unblock();
                return false;
            }
            let (others, base) = (text::some(others, others.len(), 5), self.task.target.base_branch.as_deref());
            let reason = format!(
                "its blockers' work is on {} and also on {others}, and its workflow has no stage that merges",
                base.unwrap_or_default()
            );
            self.hitch(stage, Hitch::Blockers, reason);
        }
        true
    }

    pub(super) fn hitch(&mut self, stage: &StageId, hitch: Hitch, reason: String) {
        let cursor = Cursor::Waiting(stage.clone(), Wait::Ties(hitch));
        if hitch.needs_a_person() && self.task.cursor != cursor {
            self.note(EventKind::NeedsInput, Some(stage), reason.clone());
        }
        (self.task.cursor, self.task.reason, self.task.notes.question) = (cursor, reason, None);
    }

    fn unblock(&mut self) {
        let Task { ties, target, drift, .. } = &mut self.task;
        ties.released = true;
        let base = target.base_branch.as_ref().filter(|_| ties.trunk.is_some());
        let mut reason = format!("it may start, from {}", base.map_or("the tip of its base", String::as_str));
        if !drift.to_merge.is_empty() {
            reason += &format!(" with {} merged in", text::some(&drift.to_merge, drift.to_merge.len(), 5));
        }
        self.task.reason.clone_from(&reason);
        self.note(EventKind::Unblocked, None, reason);
    }

    /// Has the task start where all of its blockers' work is. A base that its submitter chose apart from theirs stands.
    pub(super) fn lay_base(&mut self) {
        let Settings { repo_name, chosen, .. } = self.facts.settings;
        let follows = |kin: &&Kin| {
            let same_trunk = chosen.base_branch.as_ref().is_none_or(|own| *own == kin.trunk);
            kin.repo == *repo_name && same_trunk && (chosen.base_commit.is_none() || chosen.base_commit == kin.origin)
        };
        let Task { ties, target, drift, .. } = &mut self.task;
        let parent = ties.parent.as_deref().filter(follows).filter(|parent| parent.feature.is_some());
        let joins = parent.and_then(|parent| parent.feature.clone());
        // The latest is likely to hold the others.
        let mut blockers: Vec<_> = ties.blockers.iter().filter(follows).collect();
        blockers.sort_by_key(|kin| std::cmp::Reverse(kin.number));
        let latest = blockers.iter().copied().find(|kin| kin.branch.is_some() && kin.branch != joins);
        // A child's pull request goes into its parent's branch, whatever else it builds on.
        let latest = latest.filter(|_| parent.is_none() || target.pull_request == PullRequest::Unavailable);
        let Some(first) = latest.or(parent) else { return };
        let base = latest.map_or(joins.clone(), |kin| kin.branch.clone());
        let mut others = Vec::new();
        for kin in blockers {
            let merged = (kin.outcome == Some(Outcome::Merged)).then(|| kin.trunk.clone());
            let branch = kin.branch.clone().or(merged);
            others.extend(branch.filter(|it| Some(it) != base.as_ref() && !others.contains(it)));
        }
        let trunk = Some(parent.unwrap_or(first).trunk.clone());
        (ties.trunk, ties.joins, target.base_branch, drift.to_merge) = (trunk, joins, base, others);
        target.base = None;
    }

    /// Takes in news of other tasks, whatever this one is doing.
    pub(super) fn hear_of(&mut self, news: Vec<Kin>) {
        for kin in news {
            if kin.deleted {
                let Ties { blockers, children, .. } = &mut self.task.ties;
                blockers
                    .iter_mut()
                    .chain(children)
                    .filter(|it| it.number == kin.number)
                    .for_each(|it| it.deleted = true);
                continue;
            }
            let is_older = |known: &Kin| known.number == kin.number && known.version < kin.version;
            // Nothing takes a blocker's success back.
            if let Some(known) = self.task.ties.blockers.iter_mut().find(|it| is_older(it) && !it.has_succeeded()) {
                *known = Kin { deleted: known.deleted, ..kin.bare() };
                if let Some(successor) = kin.successor.filter(|_| !kin.has_succeeded()) {
                    *known = Kin { number: successor, ..Kin::default() };
                    self.note(EventKind::Tied, None, format!("its blocker is {successor} in place of {}", kin.number));
                }
            }
            if self.task.ties.parent.as_deref().is_some_and(is_older) {
                self.hear_of_parent(&kin);
            }
            if let Some(known) = self.task.ties.children.iter_mut().find(|it| is_older(it)) {
                let settled = known.settled && kin.outcome == known.outcome;
                *known = Kin { settled, deleted: known.deleted, ..kin.clone() };
            }
        }
        self.reconsider_ties();
    }

    pub(super) fn reconsider_ties(&mut self) {
        if let Cursor::Waiting(stage, wait) = self.task.cursor.clone()
            && (matches!(wait, Wait::Ties(_)) || self.task.gathers())
        {
            self.enter(&stage);
        }
    }

    /// A person has the task go on without the work that it lacks.
    pub(super) fn go_without(&mut self, stage: &Stage, hitch: Hitch, by: &str) {
        let reason = format!("{by} let it go on, though {}", self.task.reason);
        self.note(EventKind::Approved, Some(&stage.name), reason.clone());
        if hitch == Hitch::Children {
            return self.leave_children(stage, Verdict::Passed, reason);
        }
        if self.task.ties.failed_blockers().next().is_none() {
            self.task.drift.to_merge.clear();
            self.unblock();
        }
        self.task.ties.blockers.retain(|it| !it.has_failed());
        // A wait that follows is a new one.
        self.task.cursor = Cursor::Ready(stage.name.clone());
        self.enter(&stage.name);
    }
}

impl Task {
    /// The first of the tasks whose work it lacks that can still be resumed or retried.
    fn mendable(&self, hitch: Hitch) -> Option<&Kin> {
        match hitch {
            Hitch::Children => self.ties.failed_children().find(|it| !it.deleted),
            _ => self.ties.failed_blockers().find(|it| !it.deleted),
        }
    }

    /// The commands that end a wait for a person over its ties.
    pub(super) fn ways_past(&self, hitch: Hitch) -> Vec<String> {
        let failed = self.mendable(hitch);
        let again = failed.iter().flat_map(|it| ["resume", "retry"].map(|verb| format!("task {verb} {}", it.number)));
        again.chain([format!("approve {}", self.number), format!("task cancel {}", self.number)]).collect()
    }

    pub(super) fn standing_of_ties(&self, hitch: Hitch) -> Standing {
        let (number, ties) = (self.number, &self.ties);
        let edit = |what| format!("a member, with `longshore task edit {number} --unset {what}`");
        let (reason, hint, kind, what, who) = match hitch {
            Hitch::Tasks if ties.blockers.iter().any(|it| it.outcome.is_none()) => {
                let open = names(ties.blockers.iter().filter(|it| it.outcome.is_none()));
                let who = format!("{open}, by succeeding, or {}", edit("after"));
                (format!("it starts after {open}"), None, "tasks", open, who)
            }
            Hitch::Tasks => {
                let parent = names(ties.parent.as_deref());
                let hint = format!("`longshore task explain {parent}` says what that is waiting for");
                let (reason, who) =
                    (format!("its parent {parent} is not ready for it"), format!("{parent}, by going on"));
                (reason, Some(hint), "tasks", parent, who)
            }
            Hitch::Time(time) => {
                let who = format!("Longshore at that time, or {}", edit("not_before"));
                (format!("it is not to start before {time:.0}"), None, "time", format!("{time:.0}"), who)
            }
            Hitch::Blockers | Hitch::Children => {
                let ways = format!("`longshore {}`", self.ways_past(hitch).join("` or `longshore "));
                let first = if self.mendable(hitch).is_some() { "have that work done after all" } else { "cancel it" };
                let hint = format!("{first}, or go on without that work with `longshore approve {number}`");
                let what = "a decision on the work that it lacks".to_owned();
                (self.reason.clone(), Some(hint), "person", what, format!("any member, with {ways}"))
            }
        };
        Standing { reason, hint, waiting_on: Some(WaitingOn { kind, what, who }) }
    }
}
