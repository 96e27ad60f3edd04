//! A workflow is a state machine with one cursor: stages, each with one action, joined by verdicts.

mod action;
mod advisor;
pub mod builtin;
mod child;
mod document;
mod edge;
mod expand;
mod offer;
mod plan;
mod preset;
mod validate;
mod walk;

use std::collections::BTreeMap;

pub use action::{Action, AgentAction, Commands, Git, ReportKind, Verdict, WaitFor};
pub use child::{Child, Spawn};
pub use document::WorkflowDocument;
pub use edge::{Ask, Destination, Edge, Reset};
pub(crate) use plan::stand_in_plan;
pub use plan::{PlannedStage, agenda};
use serde::{Deserialize, Serialize};

use crate::{ids::StageId, task::budget};

pub const MAX_STAGES: usize = 200;

/// A workflow that [`WorkflowDocument::compile`] admitted, with its presets expanded. It starts at its first stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub name: String,
    pub budgets: BTreeMap<String, u32>,
    pub stages: Vec<Stage>,
    /// What the stages of its plans may ask of agents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crew: Vec<AgentAction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: StageId,
    pub action: Action,
    pub on: BTreeMap<Verdict, Edge>,
}

impl Workflow {
    pub fn stage(&self, name: &StageId) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.name == *name)
    }

    /// The stage at which a task waits on its pull request.
    pub fn pull_request_wait(&self) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.action == Action::Wait(WaitFor::PullRequest))
    }

    pub(crate) fn pushes(&self) -> bool {
        self.stages.iter().any(|stage| stage.action == Action::Git(Git::Push))
    }

    pub fn waits_for_children(&self) -> bool {
        self.stages.iter().any(|stage| stage.action == Action::Wait(WaitFor::Children))
    }

    /// What its stages ask of agents, and those of its plans may.
    pub fn agent_actions(&self) -> impl Iterator<Item = &AgentAction> {
        self.stages.iter().filter_map(|stage| stage.action.agent()).chain(&self.crew)
    }

    /// Whether one of its edges spends this budget, or one of a plan's could.
    pub fn spends(&self, budget: &str) -> bool {
        let own = self.stages.iter().flat_map(|stage| stage.on.values()).flat_map(|edge| &edge.spend);
        let planned = [budget::TURNS, budget::STALLS, budget::REPAIRS, budget::NUDGES].into_iter();
        own.map(String::as_str).chain(planned.filter(|_| self.has_planner())).any(|name| name == budget)
    }
}

impl Stage {
    pub fn advises(&self) -> bool {
        self.action.agent().is_some_and(|agent| agent.report == ReportKind::Advice)
    }

    /// Whether it is a planner that is asked again after each of its agendas.
    pub fn leads(&self) -> bool {
        let is_own = |to: &Destination| *to == Destination::Again || *to == Destination::Stage(self.name.clone());
        self.on.get(&Verdict::Planned).is_some_and(|edge| is_own(&edge.to))
    }

    pub fn seeks_approval(&self) -> bool {
        self.action == Action::Wait(WaitFor::Person)
    }

    /// Whether work must pass it.
    pub fn is_gate(&self) -> bool {
        self.reviews() || self.seeks_approval() || self.action == Action::Command(Commands::Checks)
    }

    /// The edge for `verdict`, or for the coarser verdict that stands in for it, with the one that applied.
    pub fn edge(&self, verdict: Verdict) -> Option<(Verdict, &Edge)> {
        [Some(verdict), verdict.coarser()]
            .into_iter()
            .flatten()
            .find_map(|verdict| Some((verdict, self.on.get(&verdict)?)))
    }
}
