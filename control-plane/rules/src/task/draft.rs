//! Drafts, and edits: what people change about a task before it has cost anything.

use super::{Cursor, EventKind, PullRequest, State, Target, Task, Ties, Wait, turn::Turn};
use crate::refusal::Refusal;

/// The facts of the turn already have the new settings.
#[derive(Clone, Debug)]
pub struct Edit {
    /// Such as `its title and its tags`.
    pub what: String,
    /// Set where it is admitted anew.
    pub target: Option<Target>,
    /// The job is another one, so no approval of the old one counts.
    pub starts_over: bool,
    /// Its blockers and its time, where they change.
    pub waits: Option<Ties>,
}

impl Task {
    /// Whether anything was done or pushed on the strength of its brief and its settings.
    pub fn has_begun(&self) -> bool {
        let has_work = self.head.is_some() || self.target.pull_request == PullRequest::Open || !self.target.writable;
        self.attempt_count() > 0 || has_work || self.ties.opened || self.cursor.outcome().is_some()
    }
}

impl Turn<'_> {
    pub fn start_draft(&mut self, by: &str) -> Result<(), Refusal> {
        let (number, state) = (self.task.number, self.task.state());
        let Cursor::Waiting(first, Wait::Draft) = self.task.cursor.clone() else {
            return Err(Refusal::wrong_state(format!("{number} is not a draft: its state is {state}")));
        };
        self.task.reason = format!("{by} started it");
        self.note(EventKind::Started, None, self.task.reason.clone());
        self.enter(&first);
        Ok(())
    }

    pub fn edit(&mut self, Edit { what, target, starts_over, waits }: Edit) -> Result<(), Refusal> {
        let number = self.task.number;
        if self.task.has_begun() && (starts_over || target.is_some()) {
            let message = format!("{number} has begun, so only its title, its priority and its tags can change");
            return Err(Refusal::wrong_state(message).hint(format!(
                "`longshore task send {number} TEXT` tells its agent more, and `longshore task resume` takes new limits"
            )));
        }
        self.note(EventKind::Edited, None, format!("changed {what}"));
        if !self.task.ties.children.is_empty() && target.is_some() && !self.workflow.waits_for_children() {
            return Err(Refusal::invalid(format!("{number} has children, so its workflow must wait for them")));
        }
        let Task { ties, drift, .. } = &mut self.task;
        if let Some(waits) = waits {
            (ties.blockers, ties.not_before) = (waits.blockers, waits.not_before);
        }
        ties.released &= !starts_over;
        if let Some(target) = target {
            (ties.trunk, ties.joins, drift.to_merge) = Default::default();
            self.task.target = target;
            if self.task.ties.released {
                self.lay_base();
            }
        }
        if starts_over {
            self.task.drift = Default::default();
            let first = self.workflow.stages[0].name.clone();
            (self.task.stamps, self.task.spent, self.task.notes, self.task.failover) = Default::default();
            match self.task.state() {
                State::Draft => self.task.cursor = Cursor::Waiting(first, Wait::Draft),
                _ => self.enter(&first),
            }
        }
        Ok(())
    }
}
