//! A person gives a task another agent.

use serde::{Deserialize, Serialize};

use super::{Cursor, EventKind, Wait, turn::Turn};
use crate::{ids::StageId, refusal::Refusal, resource::Agent, text, workflow::Stage};

const MAX_NOTE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    pub by: String,
    /// As it is today.
    pub agent: (String, Agent),
    pub fallbacks: Vec<(String, Agent)>,
    pub note: Option<String>,
}

impl Turn<'_> {
    /// Replaces the agent of the stage that the task is at, or else its author's, in every stage that has that agent.
    pub fn switch(&mut self, switch: Switch) -> Result<(), Refusal> {
        let (number, (name, agent)) = (self.task.number, &switch.agent);
        if switch.note.as_ref().is_some_and(|note| note.trim().is_empty() || note.len() > MAX_NOTE_BYTES) {
            return Err(Refusal::invalid("a note must hold some text, and at most 16 KiB"));
        }
        if let Some(outcome) = self.task.cursor.outcome().filter(|_| self.task.resume_at.is_none()) {
            return Err(Refusal::wrong_state(format!(
                "{number} has finished as {outcome}, so no agent will run again"
            ))
            .hint(format!("`longshore enqueue --agent {name}` makes a new task")));
        }
        let stage = self.stage_to_switch()?;
        if !self.facts.settings.is_able(agent, &stage) {
            return Err(Refusal::invalid(format!("the agent {name} lacks the capability screenshots"))
                .hint("the task's brief asks for them, so choose an agent that has it"));
        }
        let note = switch.note.as_ref().map(|note| format!(": {}", text::line(note, 500))).unwrap_or_default();
        let message = format!("{} switched it from {} to {name}{note}", switch.by, self.performer(&stage)?.0);
        self.note(EventKind::Switched, Some(&stage.name), message);
        if matches!(&self.task.cursor, Cursor::Leased(running, _) if *running == stage.name) {
            self.task.failover.pending = Some(Box::new(switch));
            return Ok(());
        }
        self.carry_out(&stage, switch)
    }

    /// Call it once the live attempt, which was of `stage`, has ended.
    pub fn finish_switch(&mut self, stage: &StageId) -> Result<(), Refusal> {
        // A stage of an agenda is gone if its verdict brought a new one.
        let pending = self.task.failover.pending.take().zip(self.stage(stage).ok());
        pending.map_or(Ok(()), |(switch, stage)| self.carry_out(&stage, *switch))
    }

    fn stage_to_switch(&self) -> Result<Stage, Refusal> {
        let any = || self.workflow.stages.iter().find(|it| it.action.agent().is_some()).map(|it| it.name.clone());
        let names = [self.task.stage_to_run().cloned(), self.last_author(), any()];
        let mut stages = names.into_iter().flatten().filter_map(|name| self.stage(&name).ok());
        stages.find(|stage| stage.action.agent().is_some()).ok_or_else(|| {
            Refusal::wrong_state(format!("the workflow of {} has no stage that runs an agent", self.task.number))
        })
    }

    fn carry_out(&mut self, stage: &Stage, Switch { by, agent, fallbacks, note }: Switch) -> Result<(), Refusal> {
        let settings = self.facts.settings;
        let usual = |stage: &Stage| stage.action.agent().map(|action| settings.performer(action).name.to_owned());
        let all = self.workflow.stages.iter().chain(&self.task.agenda).filter(|it| usual(it) == usual(stage));
        let before: Vec<_> = all.map(|it| Ok((it.clone(), self.performer(it)?))).collect::<Result<_, Refusal>>()?;
        let mut agents = fallbacks;
        agents.retain(|(name, _)| *name != agent.0);
        agents.insert(0, agent);
        self.task.failover.switched.extend(usual(stage).map(|name| (name, agents)));
        for (stage, old) in before {
            self.task.failover.stand_ins.remove(&stage.name);
            self.hand_over(&stage, old, &format!("{by} switched agents"))?;
        }
        if let Some(note) = note {
            let note = format!("A note from {by}:\n\n{}", text::clip(&text::normalise(&note), MAX_NOTE_BYTES));
            self.task.failover.handovers.entry(stage.name.clone()).or_default().note = Some(note);
        }
        if self.waits_on_its_agent(&stage.name) {
            self.task.reason = format!("{by} switched agents");
            self.task.refill(&[]);
            self.enter(&stage.name);
        }
        Ok(())
    }

    /// Whether it waits because of a fault, which the new agent may not have. A question still needs its answer.
    fn waits_on_its_agent(&self, stage: &StageId) -> bool {
        match &self.task.cursor {
            Cursor::Waiting(at, Wait::Delay(_)) => at == stage,
            Cursor::Waiting(at, Wait::Answer { refill }) => {
                at == stage && refill.is_empty() && self.task.notes.question.is_none()
            }
            _ => false,
        }
    }
}
