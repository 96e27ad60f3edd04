//! A person attaches: to the agent's own interface where a stage has one, and else to a shell, for which the task steps
//! aside.

use serde::{Deserialize, Serialize};

use super::{
    Cursor, EventKind, Hitch, Lease, Outcome, Standing, State, Task, Wait, WaitingOn, budget, shell, turn::Turn,
};
use crate::{
    ids::StageId,
    pull::Round,
    refusal::Refusal,
    settings::{Credit, Settings},
    workflow::{Stage, Workflow},
};

/// From a person's request for a shell until that shell has closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub by: String,
    pub credit: Credit,
    /// Set once the cursor is at the shell.
    pub(super) aside: Option<shell::Aside>,
}

/// One that is open, or on its way.
#[derive(Clone, Debug, PartialEq)]
pub struct Terminal {
    /// Who asked for it, if it is a shell and not the agent's own interface.
    pub shell_of: Option<String>,
    /// Unset until a worker has it.
    pub lease: Option<Lease>,
}

impl Stage {
    /// Whether a person drives its agent.
    pub fn is_interactive(&self) -> bool {
        self.action.agent().is_some_and(|agent| agent.terminal) && !self.is_shell()
    }
}

impl Wait {
    pub(super) fn is_for_a_terminal(&self) -> bool {
        matches!(self, Self::Answer { refill } if refill.iter().any(|it| it == budget::TERMINAL))
    }
}

impl Task {
    pub fn terminal(&self, workflow: &Workflow) -> Option<Terminal> {
        let lease = self.cursor.lease().cloned();
        if let Some(visit) = &self.visit {
            return Some(Terminal { shell_of: Some(visit.by.clone()), lease: lease.filter(|_| self.is_at_shell()) });
        }
        let is_coming = matches!(self.cursor, Cursor::Ready(_) | Cursor::Waiting(_, Wait::Delay(_)));
        let is_due = lease.is_some() || is_coming && self.paused_by.is_none();
        let stage = self.stage(workflow, self.cursor.stage()?)?;
        (is_due && stage.is_interactive()).then_some(Terminal { shell_of: None, lease })
    }

    /// Why the live attempt is to make way for a shell. A fetch of the work that the shell is to show goes on.
    pub(super) fn halt_for_a_visit(&self) -> Option<String> {
        let visit = self.visit.as_ref().filter(|visit| visit.aside.is_none() && !self.drift.lacks_work())?;
        Some(format!("{} asked for a shell", visit.by))
    }

    pub(super) fn standing_of_terminal(&self, settings: &Settings) -> Option<Standing> {
        let Terminal { shell_of, lease } = self.terminal(&settings.workflow)?;
        let (worker, attach) = (lease?.worker, format!("`longshore task attach {}`", self.number));
        let idle = humantime::format_duration(settings.limits_of_terminal(shell_of.is_some()).idle);
        let (reason, what) = match shell_of {
            Some(by) => (format!("{by} has a shell open on worker {worker}"), "a person to exit the shell"),
            None => (format!("its agent's terminal is open on worker {worker}"), "a person to quit the agent"),
        };
        let who = format!("any member, with {attach}, or Longshore once it has been idle for {idle}");
        let waiting_on = Some(WaitingOn { kind: "terminal", what: what.into(), who });
        Some(Standing { reason, hint: Some(format!("{attach} joins it")), waiting_on })
    }

    /// What a conversation that is resumed on a terminal has yet to be told. Mostly that is nothing.
    pub(crate) fn news_for_terminal(&self) -> String {
        let notes = &self.notes;
        let messages = self.mail.messages.iter().filter(|message| self.mail.is_new(message));
        let parts = (notes.feedback.iter().map(|it| format!("The work has come back:\n\n{it}")))
            .chain(self.drift.conflict.iter().map(|conflict| conflict.instructions()))
            .chain(notes.failure.iter().map(|it| format!("The last session failed: {it}")))
            .chain(notes.answers.iter().map(|it| format!("A person says:\n\n{}", it.answer)))
            .chain(messages.map(|it| format!("A message from {}:\n\n{}", it.from, it.text)));
        parts.collect::<Vec<_>>().join("\n\n")
    }

    fn check_can_be_visited(&self) -> Result<(), Refusal> {
        let number = self.number;
        let refuse = |why: String, hint: String| {
            Err(Refusal::wrong_state(format!("{number} has no sandbox to attach to: {why}")).hint(hint))
        };
        let checkout = format!("`longshore task checkout {number}` fetches its work");
        let explain = format!("`longshore task explain {number}` says what it is waiting for");
        let can_fetch =
            matches!(self.cursor, Cursor::Ready(_) | Cursor::Leased(..)) || self.awaits_pull_request().is_some();
        match &self.cursor {
            Cursor::Finished(_) if let Some(next) = self.successor => {
                refuse(format!("{next} has taken its place"), checkout)
            }
            Cursor::Finished(outcome) if self.resume_at.is_none() => {
                refuse(format!("it has finished as {outcome}"), checkout)
            }
            Cursor::Finished(outcome @ (Outcome::Cancelled | Outcome::ClosedUnmerged)) => refuse(
                format!("it has finished as {outcome}"),
                format!("attach after `longshore task resume {number}`; or {checkout}"),
            ),
            Cursor::Waiting(_, Wait::Draft) => {
                refuse("it is a draft".into(), format!("`longshore task start {number}` starts it"))
            }
            Cursor::Waiting(_, Wait::Ties(hitch)) if *hitch != Hitch::Children => {
                refuse("it may not start yet".into(), explain)
            }
            _ if self.drift.lacks_work() && (!can_fetch || self.paused_by.is_some()) => {
                refuse("the work that it starts from has not been fetched".into(), explain)
            }
            _ => Ok(()),
        }
    }
}

impl Turn<'_> {
    /// Whoever comes second joins the first.
    pub(super) fn attach(&mut self, by: String, credit: Credit) -> Result<(), Refusal> {
        if self.task.terminal(self.workflow).is_some() {
            return Ok(());
        }
        self.task.check_can_be_visited()?;
        self.note(EventKind::Attached, None, format!("{by} asked for a terminal"));
        self.task.visit = Some(Box::new(Visit { by, credit, aside: None }));
        if let Some(wait) = self.task.awaits_pull_request().cloned().filter(|_| self.task.drift.lacks_work()) {
            self.fetch_and_then(&wait);
        }
        Ok(())
    }

    /// A step of every turn: gives a person who waits a terminal, as soon as nothing is under way.
    pub(super) fn admit_visitor(&mut self) {
        let Some(visit) = self.task.visit.as_deref() else { return };
        let (task, by) = (&self.task, visit.by.clone());
        if visit.aside.is_some() {
            // The task has started over, as a review does when its pull request moves.
            if !task.is_at_shell() {
                self.task.visit = None;
            }
            return;
        }
        if task.cursor.lease().is_some() || task.ties.spawning.is_some() {
            return;
        }
        if task.drift.lacks_work() {
            if task.state() != State::Queued {
                self.task.visit = None;
                self.note(EventKind::ShellClosed, None, format!("{by} gets no shell, since the work was not fetched"));
            }
        } else if let Some(stage) = self.session_to_reopen() {
            self.task.visit = None;
            self.task.reason = format!("{by} reopened the agent's terminal");
            self.take_up_again();
            (self.task.paused_by, self.task.notes.question) = (None, None);
            self.enter(&stage);
        } else {
            self.step_aside();
        }
    }

    fn session_to_reopen(&self) -> Option<StageId> {
        let author = || self.last_author().filter(|_| self.task.awaits_pull_request().is_some());
        let name = self.task.stage_to_run().cloned().or_else(author)?;
        self.task.stage(self.workflow, &name)?.is_interactive().then_some(name)
    }

    /// A person's own work ends the wait or the outcome at the cursor, which the caller then moves.
    pub(super) fn take_up_again(&mut self) {
        match self.task.cursor.clone() {
            Cursor::Finished(_) => {
                self.task.resume_at = None;
                self.revive();
            }
            Cursor::Waiting(_, Wait::Answer { refill }) => self.task.refill(&refill),
            _ => {}
        }
        if self.task.pull.is_open() && self.task.pull.round.is_none() {
            self.task.pull.round = Some(Round { from: self.task.target.tip.clone(), ..Round::default() });
        }
    }

    /// A conversation keeps what it was told, and is not told it again when its terminal is reopened.
    pub(super) fn close_session(&mut self, stage: &Stage, heard: u32) {
        if stage.is_interactive() && self.task.saved.conversations.contains_key(&stage.name) {
            let notes = &mut self.task.notes;
            (notes.feedback, notes.failure, notes.answers) = Default::default();
            self.task.mail.mark_read(heard);
        }
    }
}
