//! What people do to a task, whatever it is doing.

use super::{AttemptEnd, Cursor, Effect, EventKind, Exchange, Outcome, Task, Wait, Work, budget, turn::Turn};
use crate::{
    ids::{StageId, TaskNumber},
    refusal::Refusal,
    text,
    workflow::{Action, Commands, Git, Workflow},
};

const MAX_ANSWER_BYTES: usize = 64 << 10;
const ANSWERS_KEPT: usize = 8;

impl Wait {
    /// `task resume` ends it, since only that can bring new caps.
    pub(super) fn is_at_a_cap(&self) -> bool {
        matches!(self, Self::Answer { refill } if refill.iter().any(|it| it == budget::CAPS))
    }
}

impl Task {
    pub fn check_deletable(&self) -> Result<(), Refusal> {
        let number = self.number;
        self.check_finished()?;
        self.check_nothing_is_owed()?;
        if self.kept {
            return Err(Refusal::wrong_state(format!("{number} is marked to be kept"))
                .hint(format!("`longshore task keep --undo {number}` ends that")));
        }
        Ok(())
    }

    /// Whether it has stopped, and would go on with an agent.
    pub fn stands_before_an_agent(&self, workflow: &Workflow) -> bool {
        let has_stopped = matches!(self.cursor, Cursor::Finished(_) | Cursor::Waiting(_, Wait::Answer { .. }));
        let stage = self.stage_to_run().and_then(|name| self.stage(workflow, name));
        has_stopped && stage.is_some_and(|stage| stage.action.agent().is_some())
    }

    pub(super) fn check_finished(&self) -> Result<(), Refusal> {
        self.cursor.outcome().map(drop).ok_or_else(|| {
            Refusal::wrong_state(format!("{} has not finished: its state is {}", self.number, self.state()))
                .hint(format!("wait for it, or end it with `longshore task cancel {}`", self.number))
        })
    }
}

impl Turn<'_> {
    /// Finishes whatever the task is doing, takes back any lease, and keeps that attempt's last checkpoint.
    pub fn end_now(&mut self, outcome: Outcome, mut reason: String) {
        let cursor = self.task.cursor.clone();
        let stage = cursor.stage().and_then(|name| self.stage(name).ok());
        let running = stage.as_ref().zip(cursor.lease());
        if running.is_some_and(|(stage, _)| stage.action == Action::Git(Git::Push)) {
            reason += " during its push, so the branch may exist on the remote";
        }
        let first = self.events.len();
        self.revoke_lease("cancelled", &reason);
        self.task.hint = None;
        let resume_at = self.end_visit();
        self.conclude(outcome, reason, resume_at.as_ref().or(cursor.stage()));
        // The first event is the actor's own.
        self.events[first..].rotate_right(1);
    }

    /// Ends the live attempt, if there is one. The caller moves the cursor.
    pub(super) fn revoke_lease(&mut self, result: &str, reason: &str) {
        let Cursor::Leased(stage, lease) = self.task.cursor.clone() else { return };
        let Ok(stage) = self.stage(&stage) else { return };
        let saved = self.fall_back_on_checkpoint(&stage, None).unwrap_or_default();
        self.task.saved.inherited |= self.keep(&stage, &saved);
        let (result, detail) = (result.into(), reason.into());
        self.ended = Some(AttemptEnd { lease, result, detail, revoked: true, document: None });
    }

    pub fn answer(&mut self, stage: &StageId, refill: &[String], answer: &str) -> Result<(), Refusal> {
        if answer.trim().is_empty() || answer.len() > MAX_ANSWER_BYTES {
            return Err(Refusal::invalid("an answer must hold some text, and at most 64 KiB"));
        }
        let answer = text::clip(answer, MAX_ANSWER_BYTES);
        self.note(EventKind::Answered, Some(stage), answer.clone());
        let notes = &mut self.task.notes;
        let question = notes.question.take().unwrap_or_else(|| self.task.reason.clone());
        notes.answers.push(Exchange { question, answer });
        notes.answers.drain(..notes.answers.len().saturating_sub(ANSWERS_KEPT));
        self.task.refill(refill);
        self.enter(stage);
        Ok(())
    }

    /// A live attempt keeps its lease, so that its worker can hand its edits in.
    pub fn pause(&mut self, by: String) {
        if self.task.paused_by.is_none() {
            self.note(EventKind::Paused, None, format!("{by} paused it"));
            self.task.paused_by = Some(by);
        }
    }

    pub fn resume(&mut self, by: String, message: Option<String>, from: Option<Work>) -> Result<(), Refusal> {
        let (number, state) = (self.task.number, self.task.state());
        let stage = match (&self.task.cursor, self.task.paused_by.take()) {
            (Cursor::Finished(outcome), _) => Some(self.task.resume_at.take().ok_or_else(|| {
                Refusal::wrong_state(format!("{number} has finished as {outcome}, so there is nothing to resume"))
                    .hint(format!("`longshore task retry {number}` makes a new task from its brief"))
            })?),
            (Cursor::Waiting(stage, Wait::Delay(_) | Wait::Ties(_)), Some(_)) => Some(stage.clone()),
            // Only a resume brings new caps, and its children spend from them.
            (Cursor::Waiting(stage, _), _) if self.task.gathers() => Some(stage.clone()),
            (Cursor::Waiting(stage, wait), _) if wait.is_at_a_cap() => Some(stage.clone()),
            (Cursor::Waiting(_, Wait::Answer { .. }), None) => {
                return Err(Refusal::wrong_state(format!("{number} is not paused, but waits for an answer"))
                    .hint(format!("give one with `longshore answer {number} TEXT`")));
            }
            (_, Some(_)) => None,
            (_, None) => {
                let refusal = Refusal::wrong_state(format!("{number} is not paused: its state is {state}"));
                return Err(self.task.with_ways_out(refusal));
            }
        };
        let at = from.as_ref().map(|work| format!(" from {}", work.commit.short())).unwrap_or_default();
        self.task.reason = format!("{by} resumed it{at}");
        self.note(EventKind::Resumed, stage.as_ref(), self.task.reason.clone());
        if self.task.cursor.outcome().is_some() {
            self.revive();
        } else if self.task.awaits_pull_request().is_some() {
            self.effects.push(Effect::ReconcilePullRequest);
        }
        if let Some(message) = message {
            self.post(by, &message)?;
        }
        let stage = from.map(|work| self.adopt_commits(&work)).transpose()?.or(stage);
        stage.inspect(|stage| self.enter(stage));
        Ok(())
    }

    /// For a finished task that goes on.
    pub(super) fn revive(&mut self) {
        self.task.spent.clear();
        self.restart_rounds();
        self.task.notes.question = None;
        self.reopen_pull_request();
    }

    /// Nothing has judged a person's commits, so they go the whole way from the author that this returns.
    fn adopt_commits(&mut self, work: &Work) -> Result<StageId, Refusal> {
        let number = self.task.number;
        if self.task.visit.is_some() {
            return Err(self.task.busy_with_a_shell());
        }
        if self.task.cursor.lease().is_some() {
            return Err(Refusal::wrong_state(format!("{number} is still handing in its edits"))
                .hint(format!("try again after `longshore task wait {number} --for paused`")));
        }
        let starts_by_measuring =
            self.workflow.stages.first().is_some_and(|it| it.action == Action::Command(Commands::Measure));
        if starts_by_measuring && self.task.best.is_none() {
            return Err(Refusal::wrong_state(format!("{number} has no baseline to measure those commits against"))
                .hint("enqueue a new task with those commits as its base"));
        }
        self.task.journal.unconfirmed = None;
        let author = self.last_author().filter(|_| self.move_head(Some(work)));
        (self.task.saved.inherited, self.task.drift.conflict) = (true, None);
        self.task.notes.question = None;
        author.ok_or_else(|| {
            Refusal::wrong_state(format!("{number} has no base to put commits on, or no stage that writes"))
                .hint("enqueue a new task with those commits as its base")
        })
    }

    pub fn set_kept(&mut self, kept: bool) {
        if std::mem::replace(&mut self.task.kept, kept) != kept {
            let message = if kept { "it is exempt from retention" } else { "retention applies to it again" };
            self.note(EventKind::Kept, None, message.into());
        }
    }

    /// Only a retarget cancels the task. A retry must not start the same work twice.
    pub fn supersede(&mut self, by: &str, successor: TaskNumber, retargeted: bool) -> Result<(), Refusal> {
        self.task.check_has_no_open_children()?;
        if !retargeted {
            self.task.check_finished()?;
        }
        let reason = format!("{by} {} it as {successor}", if retargeted { "retargeted" } else { "retried" });
        self.task.successor = Some(successor);
        if self.task.cursor.outcome().is_none() {
            self.end_now(Outcome::Cancelled, reason);
        } else {
            self.note(EventKind::Superseded, None, reason);
        }
        if !self.task.pull.adopted {
            self.close_pull_request(format!("its pull request makes way for that of {successor}"));
        }
        Ok(())
    }
}
