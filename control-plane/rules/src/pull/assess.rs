//! From a waiting task, the repo's policy and the pull request's current state to what happens next.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Act, Details, Hold, Sight, Syncing, Trigger,
    ci::{Blame, names},
    feedback,
    remarks::{Remark, Weight},
    view::{Login, MergeMethod},
};
use crate::{ids::Commit, settings::Settings, task::Task, text, workflow::Verdict};

#[derive(Debug)]
pub enum Next {
    Sync { reason: String, trigger: Trigger, branch_only: bool },
    Repair(Repair),
    Merge(MergeMethod),
    Wait(Waiting),
}

#[derive(Debug)]
pub struct Repair {
    pub verdict: Verdict,
    pub reason: String,
    pub feedback: String,
    pub triggers: Vec<Trigger>,
    pub remarks: Vec<String>,
    pub reviewers: BTreeSet<Login>,
}

#[derive(Debug)]
pub struct Waiting {
    pub hold: Hold,
    /// Time alone may end it.
    pub again: Option<Duration>,
    /// A move of the base or of the base's CI may end it, or the end of a pause of the queue.
    pub on_base: bool,
}

pub(super) struct Case<'a> {
    pub task: &'a Task,
    pub settings: &'a Settings,
    pub sight: &'a Sight,
    pub details: &'a Details,
}

pub(super) fn wait(why: impl AsRef<str>, who: impl Into<String>) -> Waiting {
    Waiting { hold: Hold { why: text::line(why.as_ref(), 1000), who: who.into() }, again: None, on_base: false }
}

/// The task has taken the sight in already.
pub fn assess(task: &Task, settings: &Settings, sight: &Sight, details: &Details) -> Next {
    let case = Case { task, settings, sight, details };
    let next = case.drift().or_else(|| case.conflict()).or_else(|| case.repair()).or_else(|| case.behind());
    match next.unwrap_or_else(|| case.finish()) {
        Next::Wait(waiting) if details.policy.sync == Some(Syncing::Always) => {
            Next::Wait(Waiting { on_base: true, ..waiting })
        }
        next => next,
    }
}

impl<'a> Case<'a> {
    pub fn has_fired(&self, trigger: &Trigger) -> bool {
        self.task.pull.fired.contains(trigger)
    }

    pub fn is_asked(&self, act: Act) -> bool {
        self.task.pull.asked == Some(act)
    }

    pub fn by_hand(&self, act: &str) -> String {
        format!("any member, with `longshore pr act {} {act}`", self.task.number)
    }

    fn with_the_base(&self) -> Trigger {
        Trigger::Sync(self.details.merge.base_tip.as_str().into())
    }

    /// Once for each head and tip of the base.
    pub fn sync(&self, reason: String) -> Option<Next> {
        let trigger = self.with_the_base();
        (self.details.merge.behind && !self.has_fired(&trigger)).then_some(Next::Sync {
            reason,
            trigger,
            branch_only: false,
        })
    }

    pub fn may_sync(&self) -> bool {
        self.details.policy.sync != Some(Syncing::Never)
    }

    /// CI and reviews count only once the task and the pull request agree on the head and the base.
    fn drift(&self) -> Option<Next> {
        let (head, tip) = (&self.sight.pull.head, self.task.target.tip.as_ref());
        if let Some(base) = &self.task.drift.next_base {
            let reason = format!("a person changed the pull request's base to {}", text::line(base, 255));
            return Some(Next::Sync { reason, trigger: self.with_the_base(), branch_only: false });
        }
        let actual = self.details.branch_tip.as_ref();
        let trigger = Trigger::Take(actual.map(Commit::as_str).unwrap_or_default().into());
        if actual != tip && !self.has_fired(&trigger) {
            let did = actual.map_or("deleted its branch".into(), |commit| format!("pushed {}", commit.short()));
            return Some(Next::Sync { reason: format!("somebody {did}"), trigger, branch_only: true });
        }
        let again = self.task.pull.still_for(self.details.at).max(self.details.pace.soon());
        let waiting =
            Waiting { again: Some(again), ..wait("the forge has yet to show the last push in it", "the forge") };
        (tip != Some(head) || actual != tip).then_some(Next::Wait(waiting))
    }

    /// A head that holds the base's tip cannot conflict with it, whatever the forge last worked out.
    pub fn conflicts(&self) -> bool {
        self.details.merge.conflict == Some(true) && self.details.merge.behind
    }

    fn conflict(&self) -> Option<Next> {
        let base = &self.sight.pull.base_branch;
        if self.is_asked(Act::FixConflicts) && self.details.merge.behind {
            let reason = format!("a person asked to have {base} merged in");
            return Some(Next::Sync { reason, trigger: self.with_the_base(), branch_only: false });
        }
        let wanted = self.conflicts() && self.details.policy.fix_conflicts != Some(false);
        self.sync(format!("the pull request conflicts with {base}")).filter(|_| wanted)
    }

    fn behind(&self) -> Option<Next> {
        let base = &self.sight.pull.base_branch;
        if self.conflicts() || !self.may_sync() {
            None
        } else if self.details.failed_checks().iter().any(|check| self.blame(check) == Blame::OldBase) {
            self.sync(format!("{base} has mended a check that the pull request fails"))
        } else {
            let always = self.details.policy.sync == Some(Syncing::Always);
            self.sync(format!("the pull request is behind {base}")).filter(|_| always)
        }
    }

    pub fn unheard(&self) -> Vec<Remark<'a>> {
        let mut remarks = self.sight.discussion.remarks(&self.task.pull, self.details);
        remarks.retain(|remark| !self.task.pull.heard.contains(&remark.key));
        remarks
    }

    fn remarks_to_address(&self) -> Vec<Remark<'a>> {
        let mut unheard = self.unheard();
        // What wakes the author comes first, so that asides cannot crowd it out.
        unheard.sort_by_key(|remark| remark.weight == Weight::Aside);
        let wakes = unheard.iter().any(|remark| remark.weight == Weight::Wakes);
        match self.is_asked(Act::AddressReview) {
            true if unheard.is_empty() => self.sight.discussion.remarks(&self.task.pull, self.details),
            false if !wakes || self.details.policy.address_reviews == Some(false) => vec![],
            _ => unheard,
        }
    }

    /// Failed CI and reviews that are there together make one trip.
    fn repair(&self) -> Option<Next> {
        let (checks, mut remarks) = (self.checks_to_fix(), self.remarks_to_address());
        let (said, count) = feedback::of_remarks(&remarks);
        remarks.truncate(count);
        let asides_only = remarks.iter().all(|remark| remark.weight == Weight::Aside);
        let speakers = remarks.iter().filter(|it| asides_only || it.weight != Weight::Aside).map(|it| it.author);
        let mut reviewers: BTreeSet<_> = speakers.cloned().collect();
        let failed = (!checks.is_empty()).then(|| format!("CI failed {}", names(&checks)));
        let asked = (count > 0).then(|| format!("{} asked for changes", logins(&reviewers)));
        let reason = text::list(failed.into_iter().chain(asked));
        reviewers.retain(|login| !login.is_bot() && !self.details.policy.names_bot(login));
        (!reason.is_empty()).then(|| {
            Next::Repair(Repair {
                verdict: if count > 0 { Verdict::ChangesRequested } else { Verdict::CiFailed },
                reason: text::line(&reason, 500),
                feedback: format!("{}{}{said}", feedback::LEAD, feedback::of_checks(&checks, self.details)),
                triggers: checks.iter().map(|check| Trigger::Check(check.name.clone())).collect(),
                remarks: remarks.into_iter().map(|remark| remark.key).collect(),
                reviewers,
            })
        })
    }
}

pub(super) fn logins<'a>(logins: impl IntoIterator<Item = &'a Login>) -> String {
    text::list(logins.into_iter().map(Login::as_str))
}
