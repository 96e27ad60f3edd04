//! What becomes of a task when an admin deletes its artifacts.

use super::{EventKind, Work, turn::Turn};
use crate::refusal::Refusal;

#[derive(Clone, Debug)]
pub struct Purge {
    /// Such as `2 artifacts and 1 log`.
    pub what: String,
    /// The hashes that the task no longer has.
    pub gone: Vec<String>,
    /// Also what it remembers of agents' words and checks' output.
    pub notes: bool,
}

impl Turn<'_> {
    /// A task that has lost its work is not resumed as though it had it.
    pub fn purge(&mut self, Purge { what, gone, notes }: Purge) -> Result<(), Refusal> {
        self.task.check_finished()?;
        let task = &mut self.task;
        let is_gone = |hash: &str| gone.iter().any(|it| it == hash);
        let is_lost = |work: &Work| work.artifacts().any(is_gone);
        task.saved.conversations.retain(|_, conversation| !conversation.parts.iter().any(|part| is_gone(part)));
        task.saved.checkpoint.take_if(|(_, checkpoint)| checkpoint.state.artifacts().any(is_gone));
        task.exhibits.retain(|_, hash| !is_gone(hash));
        if notes {
            (task.pull.round, task.pull.owed.reply) = (None, None);
            (task.review, task.notes.feedback, task.notes.failure) = (None, None, None);
            task.notes.question = None;
            task.notes.answers.iter_mut().for_each(|exchange| exchange.question.clear());
            task.notes.summaries.clear();
            task.notes.removals.clear();
            task.failover.handovers.values_mut().for_each(|handover| handover.last_words.clear());
            task.journal.rounds.iter_mut().for_each(|round| round.idea.clear());
            (task.proof, task.advice) = (None, None);
            task.plan.iter_mut().flat_map(|plan| &mut plan.steps).for_each(|step| step.result = None);
        }
        let lost_best = task.best.take_if(|best| best.work.as_ref().is_some_and(is_lost)).is_some();
        let lost = lost_best || task.head.as_ref().is_some_and(is_lost);
        // What was pushed is still on the remote.
        task.head.take_if(|work| is_lost(work) && task.target.tip.as_ref() != Some(&work.commit));
        let mut message = format!("purged {what}");
        if task.resume_at.take_if(|_| lost).is_some() {
            message += "; its work is gone, so it cannot be resumed";
            task.hint = Some(format!("its work was purged; `longshore task retry {}` starts anew", task.number));
        }
        self.note(EventKind::Purged, None, message);
        Ok(())
    }
}
