//! The end of a round of research: its work becomes the best, or the head goes back to the best.

use serde::{Deserialize, Serialize};

use super::{Judge, Outcome, Work, budget, turn::Turn};
use crate::{
    judge::{Judgement, Measured},
    research::{Round, RoundResult},
    text,
    workflow::{Action, Commands, Edge, Reset, Stage, Verdict},
};

const MAX_IDEA_BYTES: usize = 300;
const MAX_REASON_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Best {
    /// Without it, the base is the best.
    pub work: Option<Work>,
    pub score: f64,
}

impl Best {
    /// Whether `head` has the same files, whatever its commits.
    pub(crate) fn is(&self, head: Option<&Work>) -> bool {
        let change = |work: Option<&Work>| work.filter(|work| !work.empty).map(|work| work.diff.clone());
        change(self.work.as_ref()) == change(head)
    }
}

impl Turn<'_> {
    /// Does to the best, the head and the journal what this verdict and its edge call for.
    pub(super) fn end_round(&mut self, edge: &Edge, judgement: &Judgement) {
        let mut score = None;
        match judgement.measured {
            Some(Measured::Baseline { score, noise }) => {
                self.task.journal.noise = noise;
                self.keep_round(RoundResult::Baseline, score, &judgement.reason);
            }
            Some(Measured::Kept(score)) => self.keep_round(RoundResult::Kept, score, &judgement.reason),
            Some(Measured::Candidate(score)) => self.task.journal.unconfirmed = Some(score),
            Some(Measured::Lost(lost)) => score = Some(lost),
            None => {}
        }
        if let (Some(Reset::Best), Some(best)) = (edge.reset, self.task.best.clone()) {
            let looked_good = self.task.journal.unconfirmed.is_some();
            let result = if looked_good { RoundResult::Unconfirmed } else { RoundResult::Dropped };
            self.write_down(result, score, &judgement.reason);
            (self.task.head, self.task.saved.hits) = (best.work, vec![]);
            self.stamp(Judge::Author, true);
        }
    }

    fn keep_round(&mut self, result: RoundResult, score: f64, reason: &str) {
        self.task.best = Some(Best { work: self.task.head.clone(), score });
        self.write_down(result, Some(score), reason);
    }

    /// The author's summary moves to the journal, since it describes one round and not the work.
    fn write_down(&mut self, result: RoundResult, score: Option<f64>, reason: &str) {
        let task = &mut self.task;
        let said = task.notes.summaries.iter().position(|it| Some(&it.stage) == task.last_author.as_ref());
        let idea = said.map(|index| text::line(&task.notes.summaries.remove(index).text, MAX_IDEA_BYTES));
        task.journal.unconfirmed = None;
        task.journal.add(Round {
            number: task.journal.next_number(),
            result,
            score,
            commit: task.commit().cloned(),
            idea: idea.unwrap_or_default(),
            reason: text::line(reason, MAX_REASON_BYTES),
        });
    }

    /// Confirmed work that a person has called done goes the way of work that meets the target.
    pub(super) fn way_out_of_rounds<'s>(&self, stage: &'s Stage, verdict: Verdict) -> Option<&'s Edge> {
        let is_confirmed = stage.action == Action::Command(Commands::Confirm) && verdict == Verdict::Improved;
        stage.on.get(&Verdict::TargetReached).filter(|_| is_confirmed && self.task.journal.closed_by.is_some())
    }

    /// The round that a task resumes with is the first of its new limits, and no edge pays for that one.
    pub(super) fn restart_rounds(&mut self) {
        if self.task.best.is_some() && self.task.spend(self.workflow, &[budget::ROUNDS, budget::STREAK]).is_ok() {
            self.task.journal.since = Some(self.facts.now);
        }
    }

    /// Why `edge` may not start another round, whatever its budgets. The clock starts with the budget of rounds.
    pub(super) fn bar_on_rounds(&mut self, edge: &Edge) -> Option<String> {
        edge.spend.iter().find(|name| *name == budget::ROUNDS)?;
        if let Some(by) = &self.task.journal.closed_by {
            return Some(format!("{by} made this round the last"));
        }
        let limit = self.facts.settings.contract.research.as_ref()?.time?;
        if self.task.spent(budget::ROUNDS) == 0 {
            self.task.journal.since = Some(self.facts.now);
        }
        let passed = self.facts.now.duration_since(self.task.journal.since?).unsigned_abs();
        (passed >= limit).then(|| format!("the limit on time ({}) is reached", humantime::format_duration(limit)))
    }

    /// No workflow can claim a target that its head was not measured to meet.
    pub(super) fn as_measured(&self, outcome: Outcome, reason: String) -> (Outcome, String) {
        let (research, best) = (self.facts.settings.contract.research.as_ref(), self.task.best.as_ref());
        let is_met = research
            .zip(best)
            .is_some_and(|(research, best)| research.reaches_target(best.score) && best.is(self.task.head.as_ref()));
        let standing = self.task.journal.standing().map(|standing| format!("; {standing}"));
        let outcome = if outcome == Outcome::TargetMet && !is_met { Outcome::Delivered } else { outcome };
        (outcome, reason + standing.as_deref().unwrap_or_default())
    }
}
