//! Moving the cursor: along an edge, into a stage, to a person or to an outcome.

use super::{Cursor, Effect, EventKind, Judge, Outcome, PullRequest, Stamp, Summary, Wait, budget, turn::Turn};
use crate::{
    ids::StageId,
    judge::{Judgement, saying},
    step, text,
    workflow::{Action, Ask, Commands, Destination, Edge, Git, Spawn, Stage, Verdict, WaitFor},
};

const SUMMARIES_KEPT: usize = 10;
const REMOVALS_KEPT: usize = 100;

impl Turn<'_> {
    /// Records a verdict and takes its edge.
    pub fn follow(&mut self, stage: &Stage, mut judgement: Judgement) {
        let Some((verdict, edge)) = stage.edge(judgement.verdict) else {
            let reason = format!("stage {} has no edge for {}", stage.name, judgement.verdict);
            return self.finish(&stage.name, Outcome::Failed, reason);
        };
        let edge = self.way_out_of_rounds(stage, verdict).unwrap_or(edge);
        let straight_back = self.hear_author(stage, &mut judgement).filter(|_| !self.task.has_steps_after(&stage.name));
        self.note(EventKind::Verdict, Some(&stage.name), format!("{verdict}: {}", judgement.reason));
        self.record(&stage.name, &mut judgement);
        self.record_step(stage, verdict, edge, &judgement.reason);
        self.task.refill(&edge.refill);
        if let Some(wait) = straight_back {
            (self.task.notes.feedback, self.task.reason) = (None, judgement.reason);
            return self.enter(&wait);
        }
        self.end_round(edge, &judgement);

        let reason = judgement.reason;
        if edge.to == Destination::Person {
            self.task.notes.question = judgement.feedback;
            return self.ask(&stage.name, vec![], reason);
        }
        // An author with more to do is still at the same repair.
        let goes_again = edge.to == Destination::Again && stage.listens() && verdict != Verdict::Planned;
        let is_between_turns = matches!(verdict, Verdict::Continue | Verdict::Stalled) || stage.advises();
        let unfinished = self.task.notes.feedback.take().filter(|_| goes_again || is_between_turns);
        self.task.notes.feedback = judgement.feedback.or(unfinished);
        let exhausted = edge.exhausted.unwrap_or(Outcome::BudgetExhausted);
        let next = match (&edge.to, self.destination(stage, edge)) {
            (Destination::Finish(outcome), _) => return self.reach(stage, *outcome, reason),
            (_, None) => {
                return self.finish(&stage.name, exhausted, format!("{reason}, and no stage can change the work"));
            }
            (_, Some(next)) => next,
        };
        if let Some(bar) = self.bar_on_rounds(edge) {
            return self.give_up(&next, edge.spend.clone(), exhausted, format!("{reason}, and {bar}"));
        }
        if let Err(name) = self.task.spend(self.workflow, &edge.spend) {
            let (name, limit) = (name.replace('_', " "), budget::limit(self.workflow, name));
            let reason = format!("{reason}, and the limit on {name} ({limit}) is reached");
            // What follows a plan must not run without it, and an advisor has nothing to do before its author.
            let is_too_far = judgement.agenda.is_some() || self.stage(&next).is_ok_and(|next| next.advises());
            let resume = if is_too_far { &stage.name } else { &next };
            return match edge.ask {
                Some(Ask::Exhausted) => self.ask_on_the_way(stage, resume, edge.spend.clone(), reason),
                _ => self.give_up(resume, edge.spend.clone(), exhausted, reason),
            };
        }
        let next = match judgement.agenda {
            Some(agenda) => self.adopt(&stage.name, agenda, judgement.covers, &next),
            None => next,
        };
        // Its person has left, and an open terminal would hold a slot until they are back.
        let reopens = self.task.attempts.contains_key(&next) && self.stage(&next).is_ok_and(|it| it.is_interactive());
        if edge.ask == Some(Ask::First) || reopens {
            return self.ask_on_the_way(stage, &next, vec![], reason);
        }
        self.task.history.note_verdict(verdict);
        self.task.reason = reason;
        self.enter(&next);
    }

    fn ask_on_the_way(&mut self, from: &Stage, to: &StageId, refill: Vec<String>, reason: String) {
        let advice = self.task.advice.as_ref().filter(|_| from.advises()).map(|advice| advice.text.clone());
        self.task.notes.question = Some(advice.filter(|text| !text.is_empty()).unwrap_or_else(|| reason.clone()));
        self.ask(to, refill, reason);
    }

    fn reach(&mut self, stage: &Stage, outcome: Outcome, reason: String) {
        match self.reader(Some(stage)).filter(|_| outcome.is_success()) {
            Some(reader) => self.send_back_to_read(&reader),
            None if outcome == Outcome::NoChange && self.task.pull.is_open() && !self.task.has_changes() => {
                self.ask_about_empty_work(&stage.name, &reason);
            }
            None if outcome == Outcome::NoChange && self.task.has_delegated() => {
                self.finish(&stage.name, Outcome::Delivered, format!("its child tasks did the work, and {reason}"));
            }
            None => self.finish(&stage.name, outcome, reason),
        }
    }

    fn record(&mut self, stage: &StageId, judgement: &mut Judgement) {
        for (judge, passed) in judgement.stamps.drain(..) {
            self.stamp(judge, passed);
        }
        if judgement.review.as_ref().is_some_and(|review| review.approved) {
            self.agree_to_removals();
        }
        let task = &mut self.task;
        task.hint = None;
        task.notes.failure = judgement.failure.take();
        task.proof = judgement.proof.take().or(task.proof.take());
        task.advice = judgement.advice.take().or(task.advice.take());
        if let Some(text) = judgement.summary.take() {
            task.notes.summaries.retain(|summary| summary.stage != *stage);
            task.notes.summaries.push(Summary { stage: stage.clone(), text });
            task.notes.summaries.drain(..task.notes.summaries.len().saturating_sub(SUMMARIES_KEPT));
        }
        // An account stands through later repairs, which need not repeat it.
        task.notes.removals.retain(|old| judgement.removals.iter().all(|new| new.test != old.test));
        task.notes.removals.splice(..0, judgement.removals.drain(..));
        task.notes.removals.truncate(REMOVALS_KEPT);
        task.review = judgement.review.take().or(task.review.take());
        task.target.tip = judgement.tip.take().or(task.target.tip.take());
    }

    pub(super) fn stamp(&mut self, judge: Judge, passed: bool) {
        let Some(commit) = self.task.commit().cloned() else { return };
        self.task.stamps.retain(|stamp| stamp.commit == commit && stamp.judge != judge);
        self.task.stamps.push(Stamp { commit, judge, passed });
    }

    fn destination(&self, from: &Stage, edge: &Edge) -> Option<StageId> {
        match &edge.to {
            Destination::Stage(name) => Some(name.clone()),
            Destination::Again => Some(from.name.clone()),
            Destination::LastAuthor => self.last_author(),
            Destination::Next | Destination::Person | Destination::Finish(_) => None,
        }
    }

    pub fn last_author(&self) -> Option<StageId> {
        let last = self.task.last_author.as_ref().and_then(|name| self.task.stage(self.workflow, name));
        // A planner can put an author on its agenda. Going straight to one there could pass over the stages before it.
        let planner = || self.workflow.stage(&self.task.plan.as_ref()?.planner);
        let first = |fits: fn(&Action) -> bool| self.workflow.stages.iter().find(|stage| fits(&stage.action));
        let found = last.filter(|stage| stage.action.writes()).or_else(planner);
        found.or_else(|| first(Action::writes)).or_else(|| first(Action::plans)).map(|stage| stage.name.clone())
    }

    pub fn enter(&mut self, name: &StageId) {
        let stage = match self.stage(name) {
            Ok(stage) => stage,
            Err(refusal) => return self.conclude(Outcome::Failed, refusal.message, None),
        };
        if self.hold_back(name) {
            return;
        }
        if let Some(reader) = self.reader_before(&stage) {
            return self.send_back_to_read(&reader);
        }
        if let Some(next) = self.reopen_step(&stage) {
            return self.enter(&next);
        }
        self.task.hint = None;
        if self.fetch_before(&stage) {
            return;
        }
        if let Some(comparison) = self.task.comparison.take().filter(|it| it.stage == stage.name) {
            return self.await_baseline(comparison);
        }
        match stage.action {
            Action::Agent(_) if stage.reviews() && !self.task.blocking_checks().is_empty() => {
                let reason = format!("{} fails, so it is not reviewed", text::list(self.task.blocking_checks()));
                self.finish(&self.last_author().unwrap_or(stage.name), Outcome::CheckFailed, reason);
            }
            Action::Wait(WaitFor::Person) => self.seek_approval(name),
            Action::Command(Commands::Checks)
                if step::commands(&self.task, self.facts.settings, Commands::Checks).is_empty() =>
            {
                self.follow(&stage, Judgement::new(Verdict::Passed, "there are no checks to run"));
            }
            Action::Git(Git::Push) => self.enter_push(&stage),
            Action::Agent(_) | Action::Command(_) | Action::Git(_) => self.task.cursor = Cursor::Ready(stage.name),
            Action::Spawn(Spawn(ref children)) => self.spawn(&stage, children),
            Action::Wait(WaitFor::Children) => self.gather(&stage),
            Action::Wait(what) => {
                self.task.cursor = Cursor::Waiting(stage.name.clone(), Wait::Verdict(what));
                if what == WaitFor::PullRequest {
                    self.await_pull_request();
                }
            }
        }
    }

    /// A push demands that every check has let that very commit through, whatever the workflow says.
    fn enter_push(&mut self, stage: &Stage) {
        if !self.task.has_changes() && stage.on.contains_key(&Verdict::Empty) {
            let said = self.task.notes.summaries.iter().find(|it| Some(&it.stage) == self.task.last_author.as_ref());
            let reason = saying("there is nothing to push", said.map_or("", |it| &it.text));
            return self.follow(stage, Judgement::new(Verdict::Empty, reason));
        }
        let unproven = self.task.unproven_checks(self.facts.settings);
        let refusal = match &self.task.head {
            _ if !self.task.target.writable => "its branch is not Longshore's to write".to_owned(),
            Some(work) if !unproven.is_empty() => {
                format!("{} has not passed {}", work.commit.short(), text::list(unproven))
            }
            _ => {
                if !self.seek_consent_to_removals(&stage.name) {
                    self.task.cursor = Cursor::Ready(stage.name.clone());
                }
                return;
            }
        };
        let resume = self.last_author().unwrap_or_else(|| stage.name.clone());
        self.finish(&resume, Outcome::Rejected, format!("the push was refused, because {refusal}"));
    }

    /// Waits for a person, and then goes to `stage`.
    pub fn ask(&mut self, stage: &StageId, mut refill: Vec<String>, reason: String) {
        let is_interactive = self.task.stage(self.workflow, stage).is_some_and(Stage::is_interactive);
        refill.extend(is_interactive.then(|| budget::TERMINAL.to_owned()));
        self.task.cursor = Cursor::Waiting(stage.clone(), Wait::Answer { refill });
        self.task.reason.clone_from(&reason);
        self.note(EventKind::NeedsInput, Some(stage), reason);
    }

    pub fn finish(&mut self, stage: &StageId, outcome: Outcome, reason: String) {
        self.give_up(stage, vec![], outcome, reason);
    }

    /// Ends the task, unless that would abandon its open pull request: then a person may send it on at `resume`.
    pub(super) fn give_up(&mut self, resume: &StageId, refill: Vec<String>, outcome: Outcome, reason: String) {
        if self.task.target.pull_request == PullRequest::Open {
            self.ask(resume, refill, reason);
        } else {
            self.conclude(outcome, reason, Some(resume));
        }
    }

    pub fn conclude(&mut self, outcome: Outcome, reason: String, resume_at: Option<&StageId>) {
        let (outcome, reason) = self.as_measured(outcome, reason);
        (self.task.cursor, self.task.called_done_by) = (Cursor::Finished(outcome), None);
        self.task.visit = None;
        (self.task.paused_by, self.task.comparison, self.task.journal.closed_by) = (None, None, None);
        self.task.resume_at = resume_at.filter(|_| !outcome.is_success()).cloned();
        if outcome.is_success() {
            self.task.notes.feedback = None;
            self.task.saved.conversations.clear();
        }
        self.note(EventKind::Finished, None, format!("{outcome}: {reason}"));
        self.task.reason = reason;
        if self.task.target.pull_request == PullRequest::Open {
            self.effects.push(Effect::ReconcilePullRequest);
        }
    }
}
