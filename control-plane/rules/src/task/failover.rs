//! A stage passes from one agent to another: to a fallback while an account rests, or at a person's word.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    AttemptReport, Cursor, EventKind, Evidence, Fault, FaultKind, Switch, Task, Wait, budget, is_default, turn::Turn,
};
use crate::{
    ids::{CooldownId, StageId},
    refusal::Refusal,
    resource::{Agent, Capability},
    settings::{Performer, Settings},
    text,
    workflow::{AgentAction, Stage},
};

const MAX_LAST_WORDS_BYTES: usize = 2 << 10;
/// The wait on a rate limit or an overload that names none, in multiples of the first backoff.
const UNKNOWN_WAIT: u32 = 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failover {
    /// For an agent of the task's settings: the one that a person has put in its place, and that one's fallbacks.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) switched: BTreeMap<String, Vec<(String, Agent)>>,
    /// It waits for the live attempt to end, which keeps its agent, and so its secrets, until then.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) pending: Option<Box<Switch>>,
    /// The fallback that has taken a stage over. It keeps it, and its conversation, while it can.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stand_ins: BTreeMap<StageId, String>,
    /// Each lasts until an agent has seen its stage through.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) handovers: BTreeMap<StageId, Handover>,
    /// The cooldown that the task's item in the inbox stands for.
    #[serde(skip_serializing_if = "is_default")]
    pub asks_for: Option<CooldownId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Handover {
    /// Who had the stage and why no longer.
    account: Option<String>,
    pub last_words: String,
    pub note: Option<String>,
}

/// What becomes of a task whose fault has paused its account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// Dispatch finds it a fallback or another worker, or holds it with the account's other tasks.
    InQueue,
    /// Nothing can run it, and it is the one that asks a person on behalf of them all.
    InInbox(CooldownId),
}

impl Settings {
    /// Who may run a stage, in the order in which they are tried. Empty for one that runs no agent.
    pub fn line_up<'a>(&'a self, task: &'a Task, stage: &'a Stage) -> Vec<Performer<'a>> {
        let Some(action) = stage.action.agent().filter(|_| !stage.is_shell()) else { return vec![] };
        let mut all: Vec<_> = match task.failover.switched.get(self.performer(action).name) {
            Some(agents) => agents.iter().map(|(name, agent)| (name, agent).into()).collect(),
            None => self.usual_line_up(action),
        };
        let first = all.first().map(|it| it.name);
        all.retain(|it| Some(it.name) == first || self.is_able(it.agent, stage));
        let stand_in = task.failover.stand_ins.get(&stage.name);
        all.sort_by_key(|it| stand_in.is_none_or(|name| name != it.name));
        all
    }

    /// A stage's own agent, and then that one's fallbacks.
    pub(crate) fn usual_line_up<'a>(&'a self, action: &'a AgentAction) -> Vec<Performer<'a>> {
        let usual = self.performer(action);
        let named = usual.agent.fallback.iter().filter(|name| *name != usual.name);
        let fallbacks = named.filter_map(|name| self.others.get_key_value(name)).map(Performer::from);
        std::iter::once(usual).chain(fallbacks).collect()
    }

    /// For the stage that the task is at.
    pub fn line_up_now<'a>(&'a self, task: &'a Task) -> Vec<Performer<'a>> {
        let stage = task.cursor.stage().and_then(|name| task.stage(&self.workflow, name));
        stage.map(|stage| self.line_up(task, stage)).unwrap_or_default()
    }

    pub(crate) fn is_able(&self, agent: &Agent, stage: &Stage) -> bool {
        let asked = self.contract.screenshots.is_some() && stage.action.writes();
        !asked || agent.capabilities.contains(&Capability::Screenshots)
    }
}

impl Task {
    /// The task's own agent, or the one that a person has put in its place.
    pub fn agent_name<'a>(&'a self, settings: &'a Settings) -> &'a str {
        let switched = self.failover.switched.get(&settings.agent_name).and_then(|agents| agents.first());
        switched.map_or(&settings.agent_name, |(name, _)| name)
    }

    /// Those of its settings and those that people have brought in, by name.
    pub fn agents<'a>(&'a self, settings: &'a Settings) -> BTreeMap<&'a String, &'a Agent> {
        let switched = self.failover.switched.values().flatten().map(|(name, agent)| (name, agent));
        settings.others.iter().chain([(&settings.agent_name, &settings.agent)]).chain(switched).collect()
    }

    /// Those that people have brought in, also by a switch that waits for the live attempt to end.
    pub fn brought_in(&self) -> impl Iterator<Item = &Agent> {
        let pending = self.failover.pending.iter().flat_map(|it| std::iter::once(&it.agent).chain(&it.fallbacks));
        self.failover.switched.values().flatten().chain(pending).map(|(_, agent)| agent)
    }

    /// For the prompt of an agent that takes `stage` over.
    pub(crate) fn handover(&self, stage: &StageId) -> String {
        let Some(Handover { account, last_words, note }) = self.failover.handovers.get(stage) else {
            return String::new();
        };
        let work = match self.has_changes() {
            true => {
                "The work so far is in your worktree, and may be half done. Read it with `git log` and \
                 `git diff $LONGSHORE_BASE`, keep what is good, and go on from there."
            }
            false => "Nothing has been changed yet.",
        };
        let said = Some(last_words).filter(|words| account.is_some() && !words.is_empty());
        let said = said.map(|words| format!("Its last words:\n\n{}", text::fenced(words)));
        let account = account.as_ref().map(|account| format!("{account} {work}"));
        account.into_iter().chain(said).chain(note.clone()).collect::<Vec<_>>().join("\n\n")
    }

    /// How long the account rests after this fault of the live attempt. `None`: until a person has put it right.
    pub fn cooldown_after(&self, fault: &Fault, retry_delay: Duration) -> Option<Duration> {
        let needs_a_person = matches!(fault.kind, FaultKind::BadCredentials | FaultKind::NoCredit);
        (!needs_a_person).then(|| self.wait_after(fault, retry_delay * UNKNOWN_WAIT, retry_delay))
    }
}

impl Turn<'_> {
    /// Dispatch gives the ready stage to one of its fallbacks.
    pub fn stand_in(&mut self, stage: &Stage, agent: String, cause: &str) -> Result<(), Refusal> {
        let before = self.performer(stage)?;
        if self.facts.settings.line_up(&self.task, stage).iter().all(|it| it.name != agent) {
            return Err(Refusal::wrong_state(format!("{agent} is no fallback for stage {}", stage.name)));
        }
        let message = format!("{agent} takes over from {}, since {cause}", before.0);
        self.note(EventKind::Switched, Some(&stage.name), message);
        self.task.failover.stand_ins.insert(stage.name.clone(), agent);
        self.hand_over(stage, before, cause)
    }

    pub(super) fn performer(&self, stage: &Stage) -> Result<(String, Agent), Refusal> {
        let first = self.facts.settings.line_up(&self.task, stage).first().map(|it| (it.name.into(), it.agent.clone()));
        first.ok_or_else(|| Refusal::wrong_state(format!("stage {} runs no agent", stage.name)))
    }

    /// Call it once the stage has its new agent. The same program can go on with the conversation.
    pub(super) fn hand_over(
        &mut self,
        stage: &Stage,
        (name, old): (String, Agent),
        cause: &str,
    ) -> Result<(), Refusal> {
        let (_, new) = self.performer(stage)?;
        if (new.kind, &new.command) != (old.kind, &old.command) {
            self.task.saved.conversations.remove(&stage.name);
        }
        if self.task.attempts.contains_key(&stage.name) {
            let account = format!("You take this stage over from the agent {name}, since {cause}.");
            self.task.failover.handovers.entry(stage.name.clone()).or_default().account = Some(account);
        }
        Ok(())
    }

    /// Keeps what a successor may want to know of an attempt, and drops a note that has served.
    pub fn prepare_handover(&mut self, stage: &StageId, report: &AttemptReport) {
        let failover = &mut self.task.failover;
        match (&report.fault, &report.evidence) {
            (None, _) => drop(failover.handovers.remove(stage)),
            (Some(fault), Some(Evidence::Agent(agent))) if fault.rest.is_some() || failover.pending.is_some() => {
                let words = text::clip(&agent.final_message, MAX_LAST_WORDS_BYTES);
                failover.handovers.entry(stage.clone()).or_default().last_words = words;
            }
            _ => {}
        }
    }

    /// The account's cooldown does the waiting. Only an account that refuses the task time after time reaches a person.
    pub fn rest(&mut self, stage: &StageId, rest: Rest, reason: String) {
        match rest {
            Rest::InQueue => self.wait_out(stage, budget::OUTAGES, None, reason),
            Rest::InInbox(cooldown) => {
                self.ask(stage, vec![], reason);
                self.task.failover.asks_for = Some(cooldown);
            }
        }
    }

    pub fn hear_of_resumed_account(&mut self, stage: &StageId) {
        self.task.reason = "its account is in use again".into();
        self.note(EventKind::Resumed, Some(stage), self.task.reason.clone());
        self.task.refill(&[]);
        self.enter(stage);
    }

    /// However its wait has ended.
    pub fn stop_asking_for_account(&mut self) {
        self.task.failover.asks_for.take_if(|_| !matches!(self.task.cursor, Cursor::Waiting(_, Wait::Answer { .. })));
    }
}
