//! Taking in what a look at the task's pull request found, in any state of the task.

use super::{Cursor, EventKind, Outcome, Wait, turn::Turn};
use crate::{
    judge::Judgement,
    pull::{
        self, Act, Basis, Details, Hold, MergeAnswer, News, Next, Observation, Opened, Phase, Round, Sight, Still,
        Tried, Trigger, Wish,
        view::{Pull, PullState},
    },
    refusal::Refusal,
    text,
    workflow::{Stage, Verdict},
};

const HEADS_KEPT: usize = 20;

impl Turn<'_> {
    pub fn observe(&mut self, Observation { look, news }: Observation) -> Result<(), Refusal> {
        let followed = &mut self.task.pull;
        if look < followed.look {
            return Err(Refusal::wrong_state("a later look at the pull request has been taken in"));
        }
        followed.look = look;
        match news {
            News::Seen(sight) => self.see(&sight),
            News::Absent => drop(followed.wish.take_if(|wish| *wish == Wish::Close)),
            News::Paid(paid) => {
                followed.owed.reviewers.retain(|login| !paid.reviewers.contains(login));
                followed.owed.reply.take_if(|reply| Some(&*reply) == paid.reply.as_ref());
            }
            News::Posted { commit, attempts } => self.note_posted(commit, attempts),
            News::MergeTried { head, method, answer } if followed.heads.last() == Some(&head) => {
                let before = followed.tried.take();
                let said = match &answer {
                    MergeAnswer::Queued => "it is in the merge queue".to_owned(),
                    MergeAnswer::NotNow(why) => format!("the forge will not merge it yet: {why}"),
                    MergeAnswer::Behind => "the forge will not merge it while it is behind its base".to_owned(),
                    MergeAnswer::Never(why) => format!("the forge refused to merge it: {why}"),
                };
                let is_news = before.as_ref().is_none_or(|before| before.answer != answer);
                followed.hold = Some(Hold { why: said.clone(), who: "the forge, or whoever may merge it".into() });
                followed.tried = Some(Tried { method, answer, times: before.map_or(1, |before| before.times + 1) });
                if is_news {
                    self.note(EventKind::PullRequest, None, said);
                }
            }
            News::MergeTried { .. } => {}
            News::Trouble { cause, remedy } => self.meet_trouble(text::line(&cause, 1000), remedy),
            News::Recovered => self.leave_trouble(),
        }
        Ok(())
    }

    fn see(&mut self, sight: &Sight) {
        let pull = &sight.pull;
        let phase = match pull.state {
            PullState::Open => Phase::Open,
            PullState::Closed => Phase::Closed,
            PullState::Merged { .. } => Phase::Merged,
        };
        let followed = &mut self.task.pull;
        // Nothing undoes a merge, so word of anything else is old.
        if followed.phase() == Some(Phase::Merged) {
            return;
        }
        self.task.history.note_pull(pull, followed.opened.is_none(), self.facts.now);
        let opened = Opened { number: pull.number, url: text::line(&pull.url, 2048), phase };
        let did = match (followed.phase(), phase) {
            (None, Phase::Open) => Some("is open"),
            (Some(Phase::Closed), Phase::Open) => Some("is open again"),
            (None | Some(Phase::Open), Phase::Closed) => Some("is closed"),
            (_, Phase::Merged) => Some("is merged"),
            _ => None,
        };
        let message = did.map(|did| format!("{} {did}", opened.url));
        followed.opened = Some(opened);
        followed.wish.take_if(|wish| phase == Phase::Merged || (*wish == Wish::Reopen) == (phase == Phase::Open));
        message.into_iter().for_each(|message| self.note(EventKind::PullRequest, None, message));
        match (&pull.state, self.task.cursor.outcome()) {
            (PullState::Merged { by, .. }, None | Some(Outcome::ClosedUnmerged)) => {
                let by = by.as_ref().map(|by| format!(" by {}", text::line(by.as_str(), 100))).unwrap_or_default();
                // A push can reach the branch after the merge, and before Longshore hears of that.
                let too_late = self.task.pull.reworked && self.task.pull.heads.contains(&pull.head);
                let left_out = self.task.target.writable && (self.task.has_unpushed_work() || too_late);
                let without = if left_out { ", without the task's last commits" } else { "" };
                self.end_now(Outcome::Merged, format!("its pull request was merged{by}{without}"));
            }
            (PullState::Merged { .. }, Some(_)) => self.task.resume_at = None,
            (PullState::Closed, None) if self.task.pull.wish.is_none() => {
                self.end_now(Outcome::ClosedUnmerged, "its pull request was closed".into());
            }
            (PullState::Open, Some(Outcome::ClosedUnmerged)) if self.task.successor.is_none() => {
                self.follow_again();
                self.see_reviewed(pull);
            }
            (PullState::Open, None) => self.see_open(sight),
            _ => {}
        }
    }

    fn follow_again(&mut self) {
        let Some(stage) = self.task.resume_at.take() else { return };
        self.task.reason = "its pull request was reopened".into();
        self.note(EventKind::Resumed, Some(&stage), self.task.reason.clone());
        self.enter(&stage);
    }

    fn see_open(&mut self, sight: &Sight) {
        if !self.task.target.writable {
            return self.see_reviewed(&sight.pull);
        }
        let base = Some(sight.pull.base_branch.clone());
        self.task.drift.next_base = base.filter(|base| Some(base) != self.task.target.base_branch.as_ref());
        self.see_head(&sight.pull);
        let followed = &mut self.task.pull;
        followed.labels = sight.pull.labels.iter().map(|label| text::line(label, 200)).collect();
        let of_this_work = |review: &&pull::view::Review| {
            followed.timely.contains(&review.id) || review.commit.as_ref().is_some_and(|it| followed.heads.contains(it))
        };
        followed.timely = sight.discussion.reviews.iter().filter(of_this_work).map(|it| it.id.clone()).collect();
        if let Some(details) = self.task.details_to_act_on(sight).filter(|it| it.basis == Basis::of(&self.task))
            && let Some(stage) = self.task.cursor.stage().and_then(|name| self.stage(name).ok())
        {
            self.act_on(&stage, sight, details);
        }
    }

    fn see_head(&mut self, pull: &Pull) {
        let target = &self.task.target;
        let (head, is_ours) = (&pull.head, [&target.tip, &target.in_doubt].contains(&&Some(pull.head.clone())));
        let followed = &mut self.task.pull;
        if followed.heads.last() == Some(head) {
            return;
        }
        if !is_ours || std::mem::take(&mut followed.reworked) {
            followed.heads.clear();
        }
        followed.heads.push(head.clone());
        followed.heads.drain(..followed.heads.len().saturating_sub(HEADS_KEPT));
        followed.fired.clear();
        (followed.still, followed.tried) = (None, None);
    }

    fn act_on(&mut self, stage: &Stage, sight: &Sight, details: &Details) {
        let (tip, followed) = (self.task.target.tip.clone(), &mut self.task.pull);
        let mut checks: Vec<_> = details.checks.iter().map(|it| (text::line(&it.name, 200), it.state)).collect();
        checks.sort_by(|one, other| one.0.cmp(&other.0));
        let same = followed.still.take().filter(|still| still.tip == tip && still.checks == checks);
        followed.still = same.or(Some(Still { tip: tip.clone(), checks, since: details.at }));

        followed.fired.extend(details.red_on_the_base());

        let next = pull::assess(&self.task, self.facts.settings, sight, details);
        for login in pull::reviewers_to_ask(&self.task, sight, details, &next) {
            self.task.pull.fired.insert(Trigger::Request(login.clone()));
            self.task.pull.owed.reviewers.insert(login);
        }
        let followed = &mut self.task.pull;
        // What was asked for may have to wait for a sync, and is not lost to it.
        followed.asked.take_if(|act| *act == Act::FixConflicts || !matches!(next, Next::Sync { .. }));
        match next {
            Next::Sync { reason, trigger, branch_only } => {
                followed.fired.insert(trigger);
                self.task.drift.branch_only = branch_only;
                self.follow(stage, Judgement::new(Verdict::Behind, reason));
            }
            Next::Repair(repair) => {
                followed.fired.extend(repair.triggers);
                followed.heard.extend(repair.remarks);
                followed.round = Some(Round { from: tip, reviewers: repair.reviewers, answer: None });
                self.follow(stage, Judgement::new(repair.verdict, repair.reason).feedback(&repair.feedback));
            }
            Next::Merge(_) if followed.tried.is_some() => {}
            Next::Merge(_) => followed.hold = Some(Hold { why: "it is being merged".into(), who: "Longshore".into() }),
            Next::Wait(waiting) => followed.hold = Some(waiting.hold),
        }
    }

    /// A task that is at work goes on, and hears of the trouble again when it is back at its wait.
    fn meet_trouble(&mut self, cause: String, remedy: Option<String>) {
        if self.task.pull.trouble.replace(cause.clone()).is_none() {
            self.note(EventKind::PullRequest, None, cause.clone());
        }
        if let (Some(stage), Some(remedy)) = (self.task.awaits_pull_request().cloned(), remedy) {
            (self.task.hint, self.task.notes.question) = (Some(remedy), None);
            self.ask(&stage, vec![], format!("Longshore cannot follow its pull request: {cause}"));
        }
    }

    fn leave_trouble(&mut self) {
        let asked = self.task.follows(self.workflow);
        if self.task.pull.trouble.take().is_some() {
            self.note(EventKind::PullRequest, None, "the forge answers again".into());
            if let (true, Cursor::Waiting(stage, Wait::Answer { .. })) = (asked, self.task.cursor.clone()) {
                self.enter(&stage);
            }
        }
    }
}
