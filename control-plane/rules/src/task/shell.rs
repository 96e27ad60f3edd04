//! A person's shell. It is a stage of no workflow, from which the task goes back to where it stood, or on with the
//! person's edits as if its author had made them.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{
    AttemptEnd, AttemptReport, Cursor, Effect, EventKind, Fault, FaultKind, Item, Judge, Lease, PullRequest, Task,
    Wait, budget, turn::Turn,
};
use crate::{
    dispatch::LastWorker,
    ids::{Commit, StageId},
    judge,
    refusal::Refusal,
    text,
    workflow::{Action, AgentAction, ReportKind, Stage, Verdict, WaitFor},
};

/// No workflow may give a stage this name.
pub const SHELL: &str = "shell";
/// How often a shell is opened anew after losing its worker.
const MOST_MOVES: u32 = 5;

/// Without and with its edits kept.
static STAGES: LazyLock<[Stage; 2]> = LazyLock::new(|| {
    [false, true].map(|writes| Stage {
        name: StageId(SHELL.into()),
        action: Action::Agent(AgentAction {
            prompt: String::new(),
            report: ReportKind::Work,
            writes,
            terminal: true,
            evidence: false,
            instructions: None,
            name: None,
            model: None,
            manager: None,
        }),
        on: Default::default(),
    })
});

/// The task as the shell found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Aside {
    pub cursor: Cursor,
    reason: String,
    hint: Option<String>,
    inbox: Option<Item>,
    head: Option<Commit>,
    edits: Edits,
    moves: u32,
}

/// What becomes of the person's edits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Edits {
    /// With the reason.
    Dropped(String),
    /// The work is not finished, so this stage goes on from them, with every gate still ahead.
    TakenUp(StageId),
    /// They go where this author's finished work does.
    InPlaceOf(StageId),
}

impl Stage {
    pub fn is_shell(&self) -> bool {
        self.name.0 == SHELL
    }
}

impl Task {
    pub fn is_at_shell(&self) -> bool {
        self.cursor.stage().is_some_and(|stage| stage.0 == SHELL)
    }

    pub(super) fn aside(&self) -> Option<&Aside> {
        self.visit.as_ref()?.aside.as_ref()
    }

    pub(super) fn shell_stage(&self, name: &StageId) -> Option<&'static Stage> {
        let keeps = !matches!(self.aside().filter(|_| name.0 == SHELL)?.edits, Edits::Dropped(_));
        Some(&STAGES[usize::from(keeps)])
    }

    /// The first words on the shell's screen.
    pub(crate) fn greeting(&self) -> String {
        let then = match self.aside().map(|aside| &aside.edits) {
            Some(Edits::Dropped(why)) => format!("Your edits are NOT kept, since {why}. `exit` lets the task go on."),
            Some(Edits::InPlaceOf(_)) => "`exit` commits your edits and sends them to the checks.".into(),
            _ => "`exit` commits your edits, and the agent goes on from them.".into(),
        };
        format!("This is a shell in the sandbox of {}. {then}", self.number)
    }

    pub(super) fn busy_with_a_shell(&self) -> Refusal {
        let (number, by) = (self.number, self.visit.as_ref().map_or("a person", |visit| &visit.by));
        Refusal::wrong_state(format!("{number} stands still for {by}'s shell, in which its work may change")).hint(
            format!("try again once that has closed; `longshore task attach {number}` joins it, and `exit` ends it"),
        )
    }

    fn has_moved_since(&self, aside: &Aside) -> bool {
        self.head.as_ref().map(|work| &work.commit) != aside.head.as_ref()
    }
}

impl Turn<'_> {
    pub(super) fn step_aside(&mut self) {
        let task = &mut self.task;
        // Others wait for a baseline, and for the inbox item of a paused account, so it keeps neither to itself.
        let gives_way = task.comparison.take().is_some() | task.failover.asks_for.take().is_some();
        if let Some(stage) = task.cursor.stage().filter(|_| gives_way) {
            (task.cursor, task.inbox) = (Cursor::Ready(stage.clone()), None);
        }
        let (edits, task) = (self.fate_of_edits(), &mut self.task);
        let Some(visit) = &mut task.visit else { return };
        visit.aside = Some(Aside {
            cursor: std::mem::replace(&mut task.cursor, Cursor::Ready(StageId(SHELL.into()))),
            reason: std::mem::replace(&mut task.reason, format!("{} asked for a shell", visit.by)),
            hint: task.hint.take(),
            inbox: task.inbox.take(),
            head: task.head.as_ref().map(|work| work.commit.clone()),
            edits,
            moves: 0,
        });
    }

    fn fate_of_edits(&self) -> Edits {
        let task = &self.task;
        let here = task.cursor.stage().or(task.resume_at.as_ref()).and_then(|name| task.stage(self.workflow, name));
        let author = self.last_author().and_then(|name| task.stage(self.workflow, &name));
        let Some((here, author)) = here.zip(author).filter(|_| task.target.writable) else {
            return Edits::Dropped("the task changes no code".into());
        };
        let is_at_work = here.action.writes() || here.action.plans() || here.advises();
        let has_stopped = match &task.cursor {
            Cursor::Finished(_) => true,
            Cursor::Waiting(_, wait) if wait.is_for_a_terminal() => true,
            Cursor::Waiting(_, Wait::Answer { .. }) => task.notes.question.is_none() && task.passed(&Judge::Author),
            _ => false,
        };
        let place = |stage: &Stage| self.workflow.stages.iter().position(|it| it.name == stage.name);
        let has_begun = task.last_author.is_some() || task.target.pull_request == PullRequest::Open;
        if matches!(here.action, Action::Wait(WaitFor::Children)) {
            Edits::Dropped("its child tasks do the work".into())
        } else if is_at_work && !has_stopped || author.action.plans() && task.step_of(&here.name).is_some() {
            Edits::TakenUp(here.name.clone())
        } else if !has_begun && !is_at_work && place(here) < place(author) {
            Edits::Dropped(format!("the task has yet to reach stage {}", author.name))
        } else {
            Edits::InPlaceOf(author.name.clone())
        }
    }

    pub(super) fn close_shell(&mut self, stage: &Stage, lease: Lease, report: AttemptReport) {
        let AttemptReport { base, fault, evidence } = report;
        base.into_iter().for_each(|base| self.pin(base));
        let (_, moved) = self.take_in(stage, evidence, fault.is_some());
        let Some(mut visit) = self.task.visit.take() else { return };
        let Some(mut aside) = visit.aside.take() else { return };
        if moved && !self.task.notes.edited_by.contains(&visit.by) {
            self.task.notes.edited_by.push(visit.by.clone());
        }
        let edited = self.task.has_moved_since(&aside);
        let at = self.task.commit().filter(|_| edited).map(|commit| format!("edits at {}", commit.short()));
        let closed = format!("{}'s shell closed with {}", visit.by, at.as_deref().unwrap_or("no edits"));
        let (result, detail) = match &fault {
            Some(fault) => (text::variant_name(&fault.kind), format!("{closed}: {}", text::line(&fault.message, 500))),
            None => (if edited { "edited" } else { "unchanged" }.into(), closed),
        };
        self.note(EventKind::ShellClosed, Some(&stage.name), detail.clone());
        let kind = fault.as_ref().map(|Fault { kind, .. }| *kind);
        if kind.is_some_and(|kind| kind.may_be_the_workers() && kind != FaultKind::Idle) {
            self.task.last_worker = Some(LastWorker::Suspect(lease.worker.clone()));
        }
        let revoked = kind == Some(FaultKind::LeaseLost);
        self.ended = Some(AttemptEnd { lease, result, detail: detail.clone(), revoked, document: None });

        if matches!(kind, Some(FaultKind::Interrupted | FaultKind::LeaseLost)) && aside.moves < MOST_MOVES {
            aside.moves += 1;
            visit.aside = Some(aside);
            (self.task.visit, self.task.cursor, self.task.reason) =
                (Some(visit), Cursor::Ready(stage.name.clone()), detail);
            return;
        }
        let Aside { cursor, reason, hint, inbox, edits, .. } = aside;
        let were_left = matches!(&cursor, Cursor::Waiting(_, wait) if wait.is_for_a_terminal());
        (self.task.cursor, self.task.reason, self.task.hint, self.task.inbox) = (cursor, reason, hint, inbox);
        match edits {
            Edits::InPlaceOf(author) if edited || were_left && fault.is_none() => {
                self.take_edits(&author, &visit.by, fault.map(|_| detail));
            }
            Edits::TakenUp(stage) if edited => self.take_up_edits(&stage),
            _ => self.go_on_as_before(),
        }
    }

    /// For a task that ends while it is at a shell. Returns the stage at which it could be resumed.
    pub(super) fn end_visit(&mut self) -> Option<StageId> {
        let aside = self.task.visit.take()?.aside?;
        match &aside.edits {
            Edits::TakenUp(stage) | Edits::InPlaceOf(stage) if self.task.has_moved_since(&aside) => Some(stage.clone()),
            _ => aside.cursor.stage().or(self.task.resume_at.as_ref()).cloned(),
        }
    }

    /// Catches up with the messages and the news that came meanwhile.
    fn go_on_as_before(&mut self) {
        if let Cursor::Ready(stage) = self.task.cursor.clone() {
            return self.enter(&stage);
        }
        self.reconsider_ties();
        if self.task.target.pull_request == PullRequest::Open {
            self.effects.push(Effect::ReconcilePullRequest);
        }
        if self.task.unread() > 0 {
            self.wake_for_message();
        }
    }

    /// An agent's question still needs its answer. Any other wait was about the commit before.
    fn take_up_edits(&mut self, stage: &StageId) {
        self.task.saved.inherited = true;
        if !matches!(self.task.cursor, Cursor::Waiting(_, Wait::Answer { .. } | Wait::Delay(_))) {
            self.take_up_again();
            self.task.notes.question = None;
            self.enter(stage);
        }
    }

    /// `cut_short` says why the person did not call them done, who is then asked.
    fn take_edits(&mut self, author: &StageId, by: &str, cut_short: Option<String>) {
        let Ok(author) = self.stage(author) else { return self.go_on_as_before() };
        self.take_up_again();
        let task = &mut self.task;
        (task.saved.inherited, task.notes.question, task.hint, task.journal.unconfirmed) = (true, None, None, None);
        if author.action.writes() {
            (task.last_author, task.last_reporter) = (Some(author.name.clone()), None);
        }
        if let Some(reason) = cut_short {
            return self.ask(&author.name, vec![budget::TERMINAL.into()], reason);
        }
        let case = self.case(true);
        let breach = judge::breach_of_author(&case, Verdict::Done, &self.task.saved.hits).map(|fault| fault.message);
        match breach.or_else(|| {
            self.task.drift.conflict.as_ref().map(|_| "a conflict is still to be confirmed as resolved".into())
        }) {
            Some(cause) => {
                self.task.reason = format!("{by}'s edits go back to the agent, since {cause}");
                self.note(EventKind::Returned, Some(&author.name), self.task.reason.clone());
                self.task.notes.failure = Some(cause);
                self.enter(&author.name);
            }
            None => self.pass_over_the_author(&author, format!("{by} edited the work by hand")),
        }
    }
}
