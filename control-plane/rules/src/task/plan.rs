//! How far a task has got with its planner's agenda, which is what the next plan is held to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Kin, Outcome, Task, is_default, turn::Turn};
use crate::{
    ids::StageId,
    text,
    workflow::{Action, Destination, Edge, Stage, Verdict},
};

/// Stands, in the counts of attempts, for the stages of agendas that are gone. No stage can have this name.
const EARLIER: &str = "earlier stages";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// 1, 2, … within the task.
    pub number: u32,
    pub planner: StageId,
    /// What follows the last step. For a leader, that is itself.
    pub then: StageId,
    pub steps: Vec<PlanStep>,
    /// The criteria of the steps that got through, in any plan, unless a reviewer has found them unmet since.
    pub covered: BTreeSet<u32>,
    /// The number of the last message that the planner has had.
    pub heard: u32,
}

/// A stage of the agenda, together with the parts that it brings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanStep {
    pub name: StageId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub criteria: Vec<u32>,
    pub done: bool,
    /// Its last verdict, with the reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<String>,
}

impl Task {
    /// Each with its own stage.
    pub fn steps(&self) -> impl Iterator<Item = (&PlanStep, &Stage)> {
        self.plan.iter().flat_map(|plan| plan.steps.iter().zip(self.agenda.iter().filter(|stage| is_whole(stage))))
    }

    pub(crate) fn unfinished_steps(&self) -> impl Iterator<Item = (&PlanStep, &Stage)> {
        self.steps().filter(|(step, _)| !step.done)
    }

    /// The place of the step that `stage` is, or is a part of.
    pub fn step_of(&self, stage: &StageId) -> Option<usize> {
        let index = self.agenda.iter().position(|it| it.name == *stage)?;
        self.agenda[..=index].iter().filter(|it| is_whole(it)).count().checked_sub(1)
    }

    pub(super) fn has_steps_after(&self, stage: &StageId) -> bool {
        self.step_of(stage).is_some_and(|index| index + 1 < self.steps().count())
    }

    /// The planner, if it is asked again after each agenda.
    pub(super) fn leader(&self) -> Option<&StageId> {
        self.plan.as_ref().filter(|plan| plan.then == plan.planner).map(|plan| &plan.planner)
    }

    /// Whether a child task that a plan asked for has delivered something.
    pub(crate) fn has_delegated(&self) -> bool {
        let delivered = |child: &Kin| child.has_succeeded() && child.outcome != Some(Outcome::NoChange);
        self.plan.is_some() && self.ties.children.iter().any(delivered)
    }
}

fn is_whole(stage: &Stage) -> bool {
    !stage.name.0.contains('.')
}

impl Turn<'_> {
    /// Puts an agenda before `then`, and returns its first stage. `covers` has its stages' criteria.
    pub(super) fn adopt(
        &mut self,
        planner: &StageId,
        mut agenda: Vec<Stage>,
        mut covers: BTreeMap<StageId, Vec<u32>>,
        then: &StageId,
    ) -> StageId {
        let edges = agenda.iter_mut().flat_map(|stage| stage.on.values_mut());
        edges.filter(|edge| edge.to == Destination::Next).for_each(|edge| edge.to = Destination::Stage(then.clone()));
        let step = |stage: &Stage| {
            let criteria = covers.remove(&stage.name).unwrap_or_default();
            PlanStep { name: stage.name.clone(), criteria, done: false, result: None }
        };
        let steps = agenda.iter().filter(|stage| is_whole(stage)).map(step).collect();
        let (number, covered) = self.task.plan.take().map(|last| (last.number, last.covered)).unwrap_or_default();
        let (planner, then, heard) = (planner.clone(), then.clone(), self.task.mail.read);
        let first = agenda.first().map_or(&then, |stage| &stage.name).clone();
        for old in std::mem::replace(&mut self.task.agenda, agenda) {
            self.retire(&old, &planner);
        }
        self.task.plan = Some(Plan { number: number + 1, planner, then, steps, covered, heard });
        first
    }

    /// A stage that runs again with the same agent keeps its conversation. Of any other, nothing stays in the task.
    fn retire(&mut self, old: &Stage, planner: &StageId) {
        let task = &mut self.task;
        // Work that came back to it could pass over stages that the new plan has put before it.
        if task.last_author.as_ref() == Some(&old.name) {
            task.last_author = Some(planner.clone());
        }
        let cast = |stage: &Stage| (stage.action.word(), stage.action.agent().map(|action| action.name.clone()));
        let new = task.agenda.iter().find(|stage| stage.name == old.name);
        if new.is_none_or(|new| cast(new) != cast(old)) {
            task.saved.conversations.remove(&old.name);
            task.failover.stand_ins.remove(&old.name);
            task.failover.handovers.remove(&old.name);
        }
        if new.is_none()
            && let Some(count) = task.attempts.remove(&old.name)
        {
            *task.attempts.entry(StageId(EARLIER.into())).or_default() += count;
        }
    }

    /// Notes what a verdict means for the plan.
    pub(super) fn record_step(&mut self, stage: &Stage, verdict: Verdict, edge: &Edge, reason: &str) {
        let task = &mut self.task;
        let index = task.step_of(&stage.name);
        let leaves = matches!(&edge.to, Destination::Stage(next) if task.step_of(next) != index);
        let Some(plan) = &mut task.plan else { return };
        if stage.action.plans() {
            plan.heard = task.mail.read;
        }
        if stage.reviews() {
            let answers = task.review.iter().flat_map(|review| &review.criteria);
            plan.covered.retain(|number| answers.clone().all(|answer| answer.met || answer.number != *number));
        }
        let Some(step) = index.and_then(|index| plan.steps.get_mut(index)) else { return };
        if verdict != Verdict::Clear {
            step.result = Some(text::line(&format!("{verdict}: {reason}"), 400));
        }
        if leaves
            && matches!(
                verdict,
                Verdict::Done | Verdict::NoChange | Verdict::Passed | Verdict::Approved | Verdict::Clear
            )
        {
            step.done = true;
            plan.covered.extend(&step.criteria);
        }
    }

    /// Work that comes back to a step goes through all that follow it again, except that no children are made
    /// twice. For such a step, returns the stage to go on with.
    pub(super) fn reopen_step(&mut self, stage: &Stage) -> Option<StageId> {
        let index = self.task.step_of(&stage.name).filter(|_| is_whole(stage))?;
        let stands: Vec<_> =
            self.task.steps().map(|(step, stage)| step.done && matches!(stage.action, Action::Spawn(_))).collect();
        let plan = self.task.plan.as_mut()?;
        plan.steps.iter_mut().zip(stands).skip(index).for_each(|(step, stands)| step.done = stands);
        let next = plan.steps.get(index + 1).map_or(&plan.then, |step| &step.name);
        plan.steps.get(index)?.done.then(|| next.clone())
    }
}
