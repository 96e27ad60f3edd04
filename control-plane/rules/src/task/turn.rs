//! A decision in the making. The other files add the steps that it can take.

use std::time::Duration;

use jiff::Timestamp;

use super::{AttemptEnd, AttemptStart, Cursor, Decision, Effect, Event, EventKind, Lease, Task};
use crate::{
    dispatch::LastWorker,
    ids::StageId,
    judge::Case,
    refusal::Refusal,
    settings::Settings,
    workflow::{Action, Git, Stage, Workflow},
};

/// What is true around a task.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub settings: &'a Settings,
    /// The first wait after an outage. It doubles with each one in a row.
    pub retry_delay: Duration,
    /// By the database's clock.
    pub now: Timestamp,
}

pub(super) struct Turn<'a> {
    pub workflow: &'a Workflow,
    pub facts: Facts<'a>,
    pub task: Task,
    pub events: Vec<Event>,
    pub started: Option<AttemptStart>,
    pub ended: Option<AttemptEnd>,
    pub effects: Vec<Effect>,
}

impl<'a> Turn<'a> {
    pub(super) fn new(task: Task, workflow: &'a Workflow, facts: Facts<'a>) -> Self {
        Self { workflow, facts, task, events: vec![], started: None, ended: None, effects: vec![] }
    }

    pub(super) fn into_decision(mut self) -> Decision {
        self.admit_visitor();
        self.stop_asking_for_account();
        self.task.ties.spawning.take_if(|stage| self.task.cursor.stage() != Some(&*stage));
        self.update_inbox();
        self.task.return_permits();
        let Self { task, events, started, ended, effects, .. } = self;
        Decision { task, events, started, ended, effects }
    }

    pub fn stage(&self, name: &StageId) -> Result<Stage, Refusal> {
        let stage = self.task.stage(self.workflow, name).cloned();
        stage.ok_or_else(|| Refusal::wrong_state(format!("the workflow has no stage {name}")))
    }

    pub(super) fn case(&self, changed: bool) -> Case<'_> {
        Case { task: &self.task, workflow: self.workflow, settings: self.facts.settings, changed }
    }

    pub fn note(&mut self, kind: EventKind, stage: Option<&StageId>, message: String) {
        self.events.push(Event { kind, stage: stage.cloned(), message });
    }

    pub(super) fn lease(&mut self, stage: &Stage, lease: Lease) {
        self.task.permits.append(&mut self.task.lacking_permits());
        if stage.listens() {
            self.task.mail.put_in_prompt();
            self.task.last_reporter = (!stage.action.writes()).then(|| stage.name.clone());
        }
        if stage.action.writes() && !stage.is_shell() {
            self.task.last_author = Some(stage.name.clone());
            self.task.journal.unconfirmed = None;
        }
        if stage.action == Action::Git(Git::Push) {
            self.task.target.in_doubt = self.task.commit().cloned();
        }
        self.task.cursor = Cursor::Leased(stage.name.clone(), lease.clone());
        let stage = &self.task.comparison.as_ref().map_or(stage.name.clone(), |_| StageId("baseline".into()));
        let count = self.task.attempts.entry(stage.clone()).or_default();
        *count += 1;
        let (number, index) = (*count, self.task.attempt_count());
        self.note(EventKind::AttemptStarted, Some(stage), format!("attempt {index} on worker {}", lease.worker));
        self.task.last_worker = Some(LastWorker::Warm(lease.worker.clone()));
        self.started = Some(AttemptStart { lease, stage: stage.clone(), number, index });
    }
}
