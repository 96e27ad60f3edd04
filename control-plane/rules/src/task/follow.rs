//! A task's own side of its pull request: arriving at the wait, coming back to it, and what people ask for there.

use super::{Cursor, Effect, EventKind, Outcome, PullRequest, Standing, Summary, Task, Wait, WaitingOn, turn::Turn};
use crate::{
    ids::StageId,
    judge::Judgement,
    pull::{Act, Details, Phase, Round, Sight, Trigger, Wish},
    refusal::Refusal,
    text,
    workflow::{Action, Stage, Verdict, WaitFor, Workflow},
};

impl Task {
    /// The stage, while the task has nothing to do but wait on its pull request.
    pub fn awaits_pull_request(&self) -> Option<&StageId> {
        match &self.cursor {
            Cursor::Waiting(stage, Wait::Verdict(WaitFor::PullRequest)) => Some(stage),
            _ => None,
        }
    }

    /// As [`Self::awaits_pull_request`], or else a person has been told that the forge cannot be read.
    pub fn follows(&self, workflow: &Workflow) -> bool {
        let stage = self.cursor.stage().and_then(|name| self.stage(workflow, name));
        stage.is_some_and(|stage| stage.action == Action::Wait(WaitFor::PullRequest))
    }

    /// None for a task that is paused or at work, so nothing fires then, and nothing is merged.
    pub fn details_to_act_on<'a>(&self, sight: &'a Sight) -> Option<&'a Details> {
        let waits = self.awaits_pull_request().is_some() && self.paused_by.is_none() && self.pull.is_open();
        sight.details.as_ref().filter(|_| waits)
    }

    /// Whether an author has left the work just as the pull request has it.
    pub(crate) fn is_as_proposed(&self) -> bool {
        let from = self.pull.round.as_ref().and_then(|round| round.from.as_ref());
        from.is_some() && from == self.commit() && from == self.target.tip.as_ref()
    }

    /// While its repo cannot be polled, what the last look found may no longer be what it waits for.
    pub fn standing_unpolled(&self, cause: &str) -> Option<Standing> {
        (self.state() == super::State::PrOpen).then(|| self.standing_with(Some(cause)))
    }

    pub(super) fn standing_of_pull_request(&self) -> Standing {
        self.standing_with(self.pull.trouble.as_deref())
    }

    fn standing_with(&self, trouble: Option<&str>) -> Standing {
        let followed = &self.pull;
        let hold = self.hold_of_review().or_else(|| followed.hold.clone());
        let (lead, what, who) = match (trouble, &hold, followed.phase()) {
            (Some(cause), ..) => {
                ("Longshore keeps trying the forge", cause, "the forge, or whoever may mend its connection")
            }
            (_, _, None) => ("its branch is pushed", "its pull request is being opened", "Longshore"),
            (_, _, Some(Phase::Closed)) => ("it is resumed", "its pull request is being reopened", "Longshore"),
            (_, Some(hold), _) => ("its pull request is open", hold.why.as_str(), hold.who.as_str()),
            _ => ("its pull request is open", "it awaits CI, reviews and the merge", "whoever may merge or close it"),
        };
        let waiting_on = Some(WaitingOn { kind: "pull_request", what: what.into(), who: who.into() });
        Standing { reason: format!("{lead}: {what}"), hint: None, waiting_on }
    }

    /// The task is all that remembers what is owed to its pull request.
    pub(super) fn check_nothing_is_owed(&self) -> Result<(), Refusal> {
        if self.pull.wish == Some(Wish::Close) && self.pull.trouble.is_none() {
            return Err(Refusal::wrong_state(format!("{} has yet to close its pull request", self.number))
                .hint("try again in a moment; `longshore outbox list` shows what is owed"));
        }
        Ok(())
    }
}

impl Turn<'_> {
    pub fn await_pull_request(&mut self) {
        self.task.target.pull_request = PullRequest::Open;
        self.effects.push(Effect::ReconcilePullRequest);
        let unchanged = self.task.is_as_proposed();
        let (attempt, tip, followed) = (self.task.attempt_count(), &self.task.target.tip, &mut self.task.pull);
        followed.hold = None;
        let Some(Round { reviewers, answer, .. }) = followed.round.take().filter(|it| !it.reviewers.is_empty()) else {
            return;
        };
        let did = match tip {
            Some(tip) if !unchanged => format!("The agent has answered with commit {}", tip.short()),
            _ => "The agent has changed nothing".to_owned(),
        };
        followed.owed.reply = Some(format!("{did} (attempt {attempt}).\n\n{}", answer.unwrap_or_default()));
        followed.owed.reviewers.extend(reviewers);
    }

    /// Takes an author's verdict on work that is in a pull request. Returns the wait, if the task goes straight back
    /// to it: what has not changed needs no checks, review or push.
    pub fn hear_author(&mut self, stage: &Stage, judgement: &mut Judgement) -> Option<StageId> {
        let finished = matches!(judgement.verdict, Verdict::Done | Verdict::NoChange);
        if !stage.action.writes() || !finished || self.task.pull.opened.is_none() {
            return None;
        }
        let unchanged = self.task.is_as_proposed();
        let followed = &mut self.task.pull;
        // An account of one repair goes beside that of the whole change, and not in its place.
        if let Some(text) = judgement.summary.take() {
            followed.round.iter_mut().for_each(|round| round.answer = Some(text.clone()));
            let stage = StageId("last repair".into());
            self.task.notes.summaries.retain(|summary| summary.stage != stage);
            self.task.notes.summaries.push(Summary { stage, text });
        }
        followed.reworked |= followed.round.is_some() && !unchanged;
        if !unchanged {
            // A person's word was for the work as it stood.
            followed.merge_asked = None;
            return None;
        }
        judgement.reason = "the agent found nothing to change".into();
        // A message can have turned the task from a sync, which is then still to do.
        followed
            .fired
            .retain(|trigger| matches!(trigger, Trigger::Check(_) | Trigger::RedBase(_) | Trigger::Request(_)));
        self.workflow.pull_request_wait().map(|stage| stage.name.clone())
    }

    /// No push can empty a pull request, and only the author can make use of an answer.
    pub fn ask_about_empty_work(&mut self, stage: &StageId, reason: &str) {
        let author = self.last_author().unwrap_or_else(|| stage.clone());
        self.ask(&author, vec![], format!("{reason}; its pull request is open, but its work adds nothing to the base"));
        self.task.hint = Some(format!(
            "end it with `longshore task cancel {} --close-pr`, or decide what the author is to do instead",
            self.task.number
        ));
    }

    /// Nothing else would wake the author of a task that waits on its pull request.
    pub fn wake_for_message(&mut self) {
        if let Some(author) = self.last_author().filter(|_| self.task.awaits_pull_request().is_some()) {
            self.task.pull.round = Some(Round { from: self.task.target.tip.clone(), ..Round::default() });
            self.task.notes.feedback = None;
            self.send_back_to_read(&author);
        }
    }

    pub fn act(&mut self, by: &str, act: Act) -> Result<(), Refusal> {
        let (number, state) = (self.task.number, self.task.state());
        if state != super::State::PrOpen {
            return Err(Refusal::wrong_state(format!(
                "{number} is not waiting on a pull request: its state is {state}"
            ))
            .hint(format!("`longshore task explain {number}` says what it is waiting for")));
        }
        if self.task.reviewed().is_some() {
            return self.act_on_review(by, act);
        }
        self.note(
            EventKind::PullRequest,
            None,
            format!("{by} asked for {}", text::variant_name(&act).replace('_', "-")),
        );
        let followed = &mut self.task.pull;
        match act {
            Act::Merge => (followed.merge_asked, followed.tried) = (self.task.target.tip.clone(), None),
            _ => followed.asked = Some(act),
        }
        self.effects.push(Effect::ReconcilePullRequest);
        Ok(())
    }

    /// It also serves a task that was cancelled before, and left its pull request open.
    pub fn cancel_and_close(&mut self, by: &str) -> Result<(), Refusal> {
        let number = self.task.number;
        if !self.task.target.writable && self.task.pull.opened.is_some() {
            return Err(Refusal::wrong_state(format!("{number} only reviews its pull request, and may not close it"))
                .hint("leave out --close-pr"));
        }
        match self.task.cursor.outcome() {
            None => self.end_now(Outcome::Cancelled, format!("{by} cancelled it")),
            Some(outcome) if outcome == Outcome::Cancelled || self.task.pull.is_open() => {}
            Some(outcome) => return Err(Refusal::wrong_state(format!("{number} has already finished as {outcome}"))),
        }
        self.close_pull_request(format!("{by} asked to have its pull request closed"));
        Ok(())
    }

    /// Also one that is being opened, and that the task has yet to hear of.
    pub fn close_pull_request(&mut self, why: String) {
        let followed = &mut self.task.pull;
        let may_be_open = followed.opened.is_none() || followed.is_open() || followed.wish == Some(Wish::Reopen);
        if may_be_open && self.task.target.pull_request == PullRequest::Open {
            followed.wish = Some(Wish::Close);
            self.note(EventKind::PullRequest, None, why);
            self.effects.push(Effect::ReconcilePullRequest);
        }
    }

    /// The task goes on with the pull request that it had, whatever has become of that since.
    pub fn reopen_pull_request(&mut self) {
        if self.task.target.pull_request == PullRequest::Open {
            self.task.pull.wish = self.task.target.writable.then_some(Wish::Reopen);
            self.effects.push(Effect::ReconcilePullRequest);
        }
    }
}
