//! A person calls an author's work done as it stands. That takes the place of the author's word, and of no gate.

use super::{AttemptReport, Cursor, EventKind, FaultKind, Judge, Lease, Task, Wait, turn::Turn};
use crate::{
    ids::StageId,
    judge::{self, Judgement},
    refusal::Refusal,
    workflow::{Destination, Stage, Verdict},
};

impl Task {
    /// Why its worker is to end the live attempt and hand its edits in.
    pub fn halt(&self) -> Option<String> {
        let done = self.called_done_by.as_ref().map(|by| format!("{by} called the work done"));
        let switched =
            self.failover.pending.as_ref().map(|it| format!("{} switched it to agent {}", it.by, it.agent.0));
        done.or(switched)
            .or_else(|| self.paused_by.as_ref().map(|by| format!("{by} paused the task")))
            .or_else(|| self.halt_for_a_visit())
            .filter(|_| self.cursor.lease().is_some() && !self.is_at_shell())
    }

    /// The stage that runs, or that would if the task went on.
    pub(super) fn stage_to_run(&self) -> Option<&StageId> {
        match self.aside().map_or(&self.cursor, |aside| &aside.cursor) {
            Cursor::Ready(stage) | Cursor::Leased(stage, _) => Some(stage),
            Cursor::Waiting(stage, Wait::Answer { .. } | Wait::Delay(_)) => Some(stage),
            Cursor::Waiting(..) => None,
            Cursor::Finished(_) => self.resume_at.as_ref(),
        }
    }
}

impl Turn<'_> {
    pub fn call_done(&mut self, by: String) -> Result<(), Refusal> {
        if self.task.visit.is_some() {
            return Err(self.task.busy_with_a_shell());
        }
        let stage = self.task.stage_to_run().map(|name| self.stage(name)).transpose()?;
        let stage = stage.filter(|stage| stage.action.writes()).ok_or_else(|| self.no_author_at_work())?;
        let is_running = self.task.cursor.lease().is_some();
        if !is_running {
            self.check_can_go_on()?;
        } else if self.task.called_done_by.is_some() {
            return Ok(());
        }
        self.note(EventKind::CalledDone, Some(&stage.name), format!("{by} called the work done as it stands"));
        self.task.paused_by = None;
        if self.task.cursor.outcome().is_some() {
            self.reopen_pull_request();
        }
        match is_running {
            true => self.task.called_done_by = Some(by),
            false => self.go_on_without_the_author(&stage, &by),
        }
        Ok(())
    }

    /// Ends an attempt. If its work was called done meanwhile, its stage is not run again unless a person says so.
    pub fn end_or_hand_in(&mut self, stage: &Stage, lease: Lease, report: AttemptReport) {
        let lost = report.fault.clone().filter(|fault| fault.kind != FaultKind::Interrupted);
        self.end_attempt(stage, lease, report);
        let Some(by) = self.task.called_done_by.take().filter(|_| self.task.cursor.stage() == Some(&stage.name)) else {
            return;
        };
        let number = self.task.number;
        let whole = lost.map_or(Ok(()), |fault| {
            Err(Refusal::wrong_state(format!("{number} may lack its last edits: {}", fault.message)).hint(format!(
                "`longshore task finish {number}` again takes what `longshore task diff {number}` shows"
            )))
        });
        match whole.and_then(|()| self.check_can_go_on()) {
            Ok(()) => self.go_on_without_the_author(stage, &by),
            Err(Refusal { message, hint, .. }) => {
                self.ask(&stage.name, vec![], format!("{by} called the work done, but {message}"));
                self.task.hint = hint;
            }
        }
    }

    /// What an author's own `done` must meet.
    fn check_can_go_on(&self) -> Result<(), Refusal> {
        let number = self.task.number;
        if !self.task.has_changes() {
            return Err(Refusal::wrong_state(format!("{number} has no changes"))
                .hint(format!("`longshore task cancel {number}` ends it, if nothing is to be done")));
        }
        judge::breach_of_author(&self.case(true), Verdict::Done, &self.task.saved.hits).map_or(Ok(()), |fault| {
            Err(Refusal::wrong_state(format!("{number} cannot go on as it stands: {}", fault.message))
                .hint("its agent can put that right"))
        })
    }

    fn go_on_without_the_author(&mut self, stage: &Stage, by: &str) {
        let task = &mut self.task;
        task.journal.closed_by = task.best.is_some().then(|| by.to_owned());
        // No agent is left to read them. A later prompt repeats them all the same.
        task.mail.mark_read(u32::MAX);
        self.pass_over_the_author(stage, format!("{by} called the work done"));
    }

    /// The head goes where the finished work of this author does.
    pub(super) fn pass_over_the_author(&mut self, stage: &Stage, reason: String) {
        let task = &mut self.task;
        (task.resume_at, task.notes.question, task.saved.inherited) = (None, None, false);
        // An advisor is no gate. It would only send the work back to the author whose place the person has taken.
        task.advice = None;
        let advisor = match stage.on.get(&Verdict::Done).map(|edge| &edge.to) {
            Some(Destination::Stage(next)) => self.stage(next).ok().filter(Stage::advises),
            _ => None,
        };
        let (stage, verdict) = advisor.as_ref().map_or((stage, Verdict::Done), |advisor| (advisor, Verdict::Clear));
        if advisor.is_some() {
            self.task.notes.feedback = None;
        }
        self.follow(stage, Judgement::new(verdict, reason).stamp(Judge::Author, true));
    }

    fn no_author_at_work(&self) -> Refusal {
        let number = self.task.number;
        let why = match &self.task.cursor {
            Cursor::Finished(outcome) => format!("it has finished as {outcome}"),
            Cursor::Waiting(_, wait) if wait.is_for_approval() => "it waits for an approval".into(),
            cursor => format!(
                "it is {}{}",
                self.task.state(),
                cursor.stage().map(|it| format!(" at stage {it}")).unwrap_or_default()
            ),
        };
        Refusal::wrong_state(format!("{number} has no author whose work could be called done: {why}"))
            .hint(format!("`longshore task get {number}` says what moves it on"))
    }
}
