//! The last steps of a pull request that needs no repair: a merge, or the reason why there is none.

use std::collections::BTreeSet;

use super::{
    Act, Details, MergeAnswer, Next, Sight, Trigger, Waiting,
    assess::{Case, logins, wait},
    remarks::Weight,
    view::{Login, MergeMethod, ReviewState},
};
use crate::{task::Task, text};

const MERGERS: &str = "whoever may merge or close it";

impl Case<'_> {
    pub fn finish(&self) -> Next {
        let (merge, base) = (&self.details.merge, &self.sight.pull.base_branch);
        if let Some(waiting) = self.held_by_the_forge().or_else(|| self.held_by_ci()).or_else(|| self.held_by_people())
        {
            return Next::Wait(waiting);
        }
        let told = self.task.pull.tried.as_ref().is_some_and(|tried| tried.answer == MergeAnswer::Behind);
        let must_be_level =
            self.details.protection.up_to_date && !self.details.protection.queue || merge.must_update || told;
        let approved = !self.sight.discussion.standing(self.details, ReviewState::Approved).is_empty();
        let about_to_merge = self.is_merge_wanted() || approved;
        if merge.behind && must_be_level {
            let why = format!("it is behind {base}, which must be merged in first");
            let sync = self.sync(format!("the pull request is behind {base}, and nothing else holds it up"));
            let approver = if self.may_sync() && !about_to_merge { "a reviewer, by approving, or " } else { "" };
            let waiting = wait(why, format!("{approver}{}", self.by_hand("fix-conflicts")));
            return sync.filter(|_| about_to_merge && self.may_sync()).unwrap_or(Next::Wait(waiting));
        }
        if !self.is_merge_wanted() {
            let waiting = match self.joins_its_parent() {
                true => wait(format!("it is green, and goes into {base} once it is approved"), "a reviewer"),
                false if self.details.auto_merge => {
                    wait("CI has passed, and auto-merge does not apply to a supervised task", MERGERS)
                }
                false => wait("CI has passed, and auto-merge is off", MERGERS),
            };
            return Next::Wait(Waiting { on_base: approved && must_be_level, ..waiting });
        }
        if !self.is_proven() && !self.has_fired(&Trigger::Prove) {
            let reason = "Longshore's own checks have yet to pass on the pull request's head".into();
            return Next::Sync { reason, trigger: Trigger::Prove, branch_only: true };
        }
        self.method().map_or_else(Next::Wait, Next::Merge)
    }

    fn is_proven(&self) -> bool {
        self.task.commit() == Some(&self.sight.pull.head) && self.task.unproven_checks(self.settings).is_empty()
    }

    fn is_merge_wanted(&self) -> bool {
        self.details.auto_merge && !self.settings.chosen.supervised
            || self.details.policy.asks_for_merge(&self.sight.pull.labels)
            || self.is_merge_asked()
            || self.joins_its_parent() && self.is_approved()
    }

    /// People decide on the parent's own pull request, so a merge into its branch needs no word of theirs.
    pub fn joins_its_parent(&self) -> bool {
        self.task.ties.joins.as_ref() == Some(&self.sight.pull.base_branch)
    }

    /// By the task's own reviewer, or on the forge.
    fn is_approved(&self) -> bool {
        self.task.review.as_ref().is_some_and(|review| review.approved)
            || !self.sight.discussion.standing(self.details, ReviewState::Approved).is_empty()
    }

    fn is_merge_asked(&self) -> bool {
        self.task.pull.merge_asked.as_ref().is_some_and(|head| self.task.pull.heads.contains(head))
    }

    /// For a wait that a change of the forge's settings can end, of which neither a poll nor a webhook tells.
    pub fn unseen(&self, waiting: Waiting) -> Waiting {
        let again = self.details.pace.unprompted(self.task.pull.still_for(self.details.at));
        Waiting { again: self.is_merge_wanted().then_some(again), ..waiting }
    }

    /// Those who woke the author, and have been asked what they make of its answer.
    fn asked_again(&self) -> BTreeSet<&Login> {
        let is_asked = |login: &&Login| {
            self.task.pull.owed.reviewers.contains(login) || self.sight.pull.requested_reviewers.contains(login)
        };
        let remarks = self.sight.discussion.remarks(&self.task.pull, self.details).into_iter();
        remarks.filter(|remark| remark.weight != Weight::Aside).map(|remark| remark.author).filter(is_asked).collect()
    }

    fn held_by_the_forge(&self) -> Option<Waiting> {
        if self.details.merge.queued {
            return Some(wait("it is in the merge queue", "the forge"));
        }
        let why = format!("it conflicts with {}", self.sight.pull.base_branch);
        let waiting = self.conflicts().then(|| wait(why, self.by_hand("fix-conflicts")))?;
        Some(Waiting { on_base: self.details.policy.fix_conflicts != Some(false), ..waiting })
    }

    fn held_by_people(&self) -> Option<Waiting> {
        let unheard = self.unheard();
        let unanswered: BTreeSet<_> =
            unheard.iter().filter(|remark| remark.weight != Weight::Aside).map(|remark| remark.author).collect();
        let objectors = self.sight.discussion.standing(self.details, ReviewState::ChangesRequested);
        if !unanswered.is_empty() {
            let (who, off) = (logins(unanswered), self.details.policy.address_reviews == Some(false));
            let but = if off { ", and the repo has address_reviews off" } else { " to an earlier commit" };
            Some(wait(
                format!("{who} asked for changes{but}"),
                format!("{who}, by reviewing again, or {}", self.by_hand("address-review")),
            ))
        } else if !objectors.is_empty() {
            let who = logins(objectors);
            Some(wait(format!("{who} requested changes, and has not approved since"), who))
        } else if self.sight.pull.draft {
            Some(wait("it is a draft", "whoever may mark it as ready"))
        } else {
            let blocked = self.details.merge.blocked.as_ref()?;
            let why = format!("the forge will not merge it yet: {blocked}");
            Some(self.unseen(wait(why, "its reviewers, or an admin of the repo")))
        }
    }

    /// The method to merge by, unless something rules the merge out.
    fn method(&self) -> Result<MergeMethod, Waiting> {
        let (task, details) = (self.task, self.details);
        let refuse = |why: &str| wait(format!("Longshore does not merge it, because {why}"), MERGERS);
        let removed = task.removed_tests().count as usize;
        if removed > 0 {
            return Err(refuse(&format!("it removes {}", text::count(removed, "test"))));
        }
        if !self.is_proven() {
            return Err(refuse("its own checks have not passed on the head"));
        }
        if task.unread() > 0 {
            return Err(refuse("the agent has a message to read"));
        }
        let asked = self.asked_again();
        if !asked.is_empty() && !self.is_merge_asked() {
            let who = logins(asked);
            let why = format!("the author has answered {who}, whose review is requested again");
            return Err(wait(why, format!("{who}, by approving, or {}", self.by_hand("merge"))));
        }
        if let Some(by) = &details.queue_paused_by {
            let waiting = wait(format!("{by} paused the queue, so nothing is merged"), "an admin, by resuming it");
            return Err(Waiting { on_base: true, ..waiting });
        }
        let allowed = &details.protection.methods;
        let method = match details.policy.merge_method.or(allowed.first().copied()) {
            Some(method) if allowed.contains(&method) => method,
            Some(method) => {
                return Err(self.unseen(refuse(&format!("the repo does not allow a {}", text::variant_name(&method)))));
            }
            None => return Err(self.unseen(refuse("the repo allows no method that it knows"))),
        };
        let again = format!("{MERGERS}, or {}", self.by_hand("merge"));
        match task.pull.tried.as_ref().filter(|tried| tried.method == method).map(|tried| &tried.answer) {
            Some(MergeAnswer::Never(why)) => return Err(wait(format!("the forge refused to merge it: {why}"), again)),
            Some(MergeAnswer::Queued) => return Err(wait("it was taken out of the merge queue", again)),
            Some(MergeAnswer::NotNow(_) | MergeAnswer::Behind) | None => {}
        }
        // The quickest check can pass before the others have registered.
        let left = details.pace.settling().saturating_sub(task.pull.still_for(details.at));
        if details.expected_checks().next().is_none() && !left.is_zero() {
            let waiting = wait("CI has passed, and further checks have a moment to report", "Longshore");
            return Err(Waiting { again: Some(left), ..waiting });
        }
        if details.merge.conflict.is_none() {
            let again = task.pull.still_for(details.at).clamp(details.pace.soon(), details.pace.0);
            return Err(Waiting {
                again: Some(again),
                ..wait("the forge is working out whether it merges", "the forge")
            });
        }
        Ok(method)
    }
}

/// Those to ask for a review now: who reviewed work that had changed already, or all of them if a person said so.
pub fn reviewers_to_ask(task: &Task, sight: &Sight, details: &Details, next: &Next) -> BTreeSet<Login> {
    let discussion = &sight.discussion;
    let mut logins: BTreeSet<_> = match (next, task.pull.asked) {
        (Next::Sync { .. }, _) => return BTreeSet::new(),
        (_, Some(Act::ReReview)) => discussion.reviews.iter().map(|review| review.author.clone()).collect(),
        (Next::Wait(_), _) => {
            let remarks = discussion.remarks(&task.pull, details).into_iter();
            let late = remarks.filter(|it| it.weight == Weight::Late && !task.pull.heard.contains(&it.key));
            let unasked = |login: &Login| !task.pull.fired.contains(&Trigger::Request(login.clone()));
            late.map(|remark| remark.author.clone()).filter(unasked).collect()
        }
        _ => return BTreeSet::new(),
    };
    logins.retain(|login| details.writers.contains(login) && !login.is_bot());
    logins
}
