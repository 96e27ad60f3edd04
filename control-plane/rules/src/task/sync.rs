//! Keeping a task level with a branch and a base that people change too.

use serde::{Deserialize, Serialize};

use super::{Base, Cursor, EventKind, Fault, FaultKind, Judge, Task, Work, budget, turn::Turn};
use crate::{
    ids::{Commit, StageId},
    judge::Judgement,
    settings::Settings,
    workflow::{Action, Git, Stage, Verdict},
};

/// How the task and the remote stand apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    /// The head is a merge with these conflicts, until an author has resolved them.
    pub conflict: Option<Conflict>,
    /// The base branch that a person has chosen, until a sync has moved the task to it.
    pub next_base: Option<String>,
    /// The next sync leaves the base unmerged.
    pub branch_only: bool,
    /// The work is someone else's pull request, and has yet to be fetched.
    pub(crate) unfetched: bool,
    /// Other tasks' branches, which the head is to hold before any stage works on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_merge: Vec<String>,
    /// The stage that the fetch was put before.
    then: Option<StageId>,
    /// A person has been told that the branch was rewritten, so the next sync takes it as it is.
    told: bool,
    /// The base that the branch on the remote still has, after the head was rebased.
    left_base: Option<Commit>,
    pub(crate) had_conflicts: bool,
}

/// A sync's evidence.
#[derive(Clone, Debug)]
pub struct Synced {
    /// `None` where the head is the base.
    pub work: Option<Work>,
    pub base: Base,
    /// `None` where the remote has no such branch.
    pub tip: Option<Commit>,
    pub conflict: Option<Conflict>,
    /// The branch held only Longshore's commits, and they are now one on a base that lacks the old one.
    pub rebased: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// What was merged in, in words.
    pub with: String,
    pub commit: Commit,
    pub count: u32,
    /// What git said of the first few.
    pub messages: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SyncStep {
    pub take: bool,
    pub merge_base: bool,
    pub may_rebase: bool,
    pub may_outgrow_base: bool,
    pub left_base: Option<Commit>,
}

impl Drift {
    /// Whether the head is still without commits that the task is to start from.
    pub(super) fn lacks_work(&self) -> bool {
        self.unfetched || !self.to_merge.is_empty() && self.conflict.is_none()
    }
}

impl Task {
    pub(crate) fn sync_step(&self, settings: &Settings) -> SyncStep {
        let drift = &self.drift;
        // A base that the submitter chose by its commit need not be on the base branch at all.
        let chosen = settings.chosen.base_commit.as_deref().and_then(|commit| Commit::parse(commit).ok());
        let on_chosen_base = chosen.is_some() && chosen == self.target.base;
        SyncStep {
            take: drift.unfetched || drift.told,
            merge_base: self.target.writable && !drift.branch_only && drift.then.is_none(),
            may_rebase: !on_chosen_base,
            may_outgrow_base: on_chosen_base || drift.next_base.is_some(),
            left_base: drift.left_base.clone(),
        }
    }

    /// Whether the next push replaces the branch's commits, which a sync has found to be Longshore's own.
    pub(crate) fn replaces_branch(&self) -> bool {
        self.drift.left_base.is_some()
    }
}

impl Turn<'_> {
    pub(super) fn take_in_sync(&mut self, synced: &Synced) {
        let Task { target, drift, head, .. } = &mut self.task;
        drift.left_base.take_if(|_| target.tip != synced.tip);
        if synced.rebased && synced.tip.is_some() {
            drift.left_base = drift.left_base.take().or(target.base.take());
        }
        drift.next_base.take_if(|next| Some(&*next) == synced.base.branch.as_ref());
        drift.conflict.clone_from(&synced.conflict);
        // A conflict ends a sync, and the next passes over the branches that the head has by then.
        drift.to_merge.retain(|_| synced.conflict.is_some());
        drift.had_conflicts |= synced.conflict.is_some();
        (drift.branch_only, drift.unfetched, drift.told) = (false, false, false);
        (target.base, target.base_branch) = (Some(synced.base.commit.clone()), synced.base.branch.clone());
        (target.tip, target.in_doubt) = (synced.tip.clone(), None);
        head.clone_from(&synced.work);
    }

    /// Records what a verdict means for the drift, and takes its edge.
    pub(super) fn settle(&mut self, stage: &Stage, judgement: Judgement) {
        let drift = &mut self.task.drift;
        drift.left_base.take_if(|_| judgement.tip.is_some());
        drift
            .conflict
            .take_if(|_| stage.action.writes() && matches!(judgement.verdict, Verdict::Done | Verdict::NoChange));
        match drift.then.take() {
            Some(then) if judgement.verdict == Verdict::Synced => {
                self.note(
                    EventKind::Verdict,
                    Some(&stage.name),
                    format!("{}: {}", judgement.verdict, judgement.reason),
                );
                self.stamp(Judge::Author, true);
                self.task.refill(&[]);
                self.enter(&then);
            }
            _ => self.follow(stage, judgement),
        }
    }

    /// Neither an adopted pull request nor another task's branch is fetched until a stage needs its commits. True if
    /// they must be fetched first.
    pub(super) fn fetch_before(&mut self, stage: &Stage) -> bool {
        let needs_them = matches!(stage.action, Action::Agent(_) | Action::Command(_) | Action::Git(Git::Push));
        needs_them && self.task.drift.lacks_work() && self.fetch_and_then(&stage.name)
    }

    /// False if the workflow has no stage that fetches.
    pub(super) fn fetch_and_then(&mut self, stage: &StageId) -> bool {
        let Some(sync) = self.sync_stage(stage) else { return false };
        self.task.drift.then = Some(stage.clone());
        self.task.cursor = Cursor::Ready(sync);
        true
    }

    /// The remote is not as the task last saw it.
    pub(super) fn recover_from_drift(&mut self, stage: &StageId, fault: &Fault, reason: String) {
        self.task.drift.told |= fault.kind == FaultKind::BranchRewritten;
        let Some(sync) = self.sync_stage(stage).filter(|_| fault.kind == FaultKind::BranchMoved) else {
            return self.ask(stage, vec![], reason);
        };
        self.task.target.in_doubt = None;
        if self.task.spend(self.workflow, &[budget::SYNCS]).is_err() {
            return self.ask(&sync, vec![budget::SYNCS.into()], format!("{reason}, and the limit on syncs is reached"));
        }
        self.task.reason = reason;
        self.enter(&sync);
    }

    /// The first after `stage`, or else the first of all.
    pub(super) fn sync_stage(&self, stage: &StageId) -> Option<StageId> {
        let stages = &self.workflow.stages;
        let mut from_here = stages.iter().skip_while(|it| it.name != *stage).chain(stages);
        from_here.find(|it| it.action == Action::Git(Git::Sync)).map(|it| it.name.clone())
    }
}

impl Conflict {
    /// For the author's prompt.
    pub(crate) fn instructions(&self) -> String {
        let (with, commit) = (&self.with, self.commit.short());
        format!(
            "Longshore has merged {with} ({commit}) with this task's work, and git could not do it all:\n\n{}\n\n\
             HEAD is that merge, with the conflicts left in the files: `longshore/ours` marks the task's side, and \
             `longshore/theirs` the other, which `git show {commit}:PATH` has whole. A file that cannot hold markers \
             is there in one of its versions. Edit the files so that the purpose of both sides is kept and no marker \
             is left, and report done. Your edits become a part of the merge, so do not reset, rebase or merge again.",
            crate::text::fenced(&self.messages)
        )
    }
}
