//! Workflows as people write them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AgentAction, Child, Commands, Destination, Edge, Git, Spawn, Verdict, WaitFor, Workflow,
    advisor::{self, AdvisorDocument},
    expand, offer, preset, validate,
};
use crate::{
    ids::StageId,
    manager::Manager,
    refusal::{At, Refusal},
    resource::{Document, Kind, Reference},
    text,
};

/// The stages that a task goes through.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Workflow")]
pub struct WorkflowDocument {
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// How often edges may spend each, such as `repairs: 5`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub budgets: BTreeMap<String, u32>,
    /// In their order. A task that gets past the last is delivered.
    pub(super) stages: Vec<StageDocument>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map such as {use: check}")]
#[schemars(rename = "Stage")]
pub(super) struct StageDocument {
    /// Default: the preset's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The preset: `author`, `report`, `check`, `review`, `approval`, `plan`, `fan_out`, `baseline`, `measure`, `confirm` or `publish`.
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// The name of its agent. Default: the task's, or its reviewer or planner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentDocument>,
    /// Default: the agent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The name of a prompt. Default: the preset's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// What its agent is to do, beside the brief.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The tasks that `fan_out` makes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Child>,
    /// Whether an author's `done` counts only with evidence that passes an audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<bool>,
    /// A second agent that reads the work after each of an author's turns. A planner's is for its plans' authors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advisor: Option<AdvisorDocument>,
    /// The agents that a planner may name, beside the task's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crew: Vec<String>,
    /// Gives an author or a reporter Longshore's own tools, with which it files and steers tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Commands>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<Git>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawn: Option<Spawn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<WaitFor>,
    /// Where each verdict leads, in place of the preset's edge.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub on: BTreeMap<Verdict, EdgeDocument>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of an agent, or a map with `prompt` and `report`")]
pub(super) enum AgentDocument {
    Name(String),
    Action(AgentAction),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a stage, an outcome, or a map such as {to: author, spend: [repairs]}")]
pub(super) enum EdgeDocument {
    Short(#[schemars(with = "String")] Destination),
    Long(Edge),
}

impl Workflow {
    /// Reads a YAML document, and refuses one that could get stuck or run for ever.
    pub fn parse(yaml: &str) -> Result<Self, Refusal> {
        let (name, document) = WorkflowDocument::parse(yaml)?;
        document.compile(&name)
    }
}

impl WorkflowDocument {
    /// With its name.
    pub(super) fn parse(yaml: &str) -> Result<(String, Self), Refusal> {
        let mut fields: serde_json::Map<_, _> = serde_saphyr::from_str(yaml)
            .map_err(|error| Refusal::invalid(format!("the workflow is invalid: {error}")))?;
        let name = fields.shift_remove("name").and_then(|name| Some(name.as_str()?.to_owned()));
        Ok((name.unwrap_or_default(), Self::from_json(&fields.into())?))
    }

    /// Expands its presets, and refuses it if it could get stuck or run for ever.
    pub fn compile(&self, name: &str) -> Result<Workflow, Refusal> {
        let mut workflow = self.without_advisors(name)?;
        for (index, stage) in self.stages.iter().enumerate() {
            let Some((advisor, own)) = stage.advisor.as_ref().zip(stage.called()) else { continue };
            let advisor = advisor.full().stage().at(["stages", &index.to_string(), "advisor"])?;
            let own = StageId(own.clone());
            match workflow.stage(&own).is_some_and(|stage| stage.action.plans()) {
                true => workflow.crew.extend(advisor.action.agent().cloned()),
                false => advisor::attach(&mut workflow.stages, &own, &advisor),
            }
        }
        if self.stages.iter().any(|stage| stage.advisor.is_some()) {
            validate::workflow(&workflow).map_err(|refusal| self.place(refusal))?;
        }
        Ok(workflow)
    }

    /// An advisor changes nothing about the work, or where it can end up.
    fn without_advisors(&self, name: &str) -> Result<Workflow, Refusal> {
        let mut budgets = preset::budgets().clone();
        budgets.extend(self.budgets.clone());
        let mut workflow =
            Workflow { name: name.into(), budgets, stages: expand::workflow(&self.stages)?, crew: vec![] };
        if workflow.has_planner() {
            workflow.enlist(&self.stages.iter().flat_map(|stage| stage.crew.clone()).collect::<Vec<_>>())?;
        }
        validate::workflow(&workflow).map_err(|refusal| self.place(refusal))?;
        Ok(workflow)
    }

    /// Moves a refusal from under the name of a stage to that stage's place in the document.
    fn place(&self, mut refusal: Refusal) -> Refusal {
        let named = |stage: &StageDocument| stage.called().is_some() && stage.called() == refusal.field.first();
        if let Some(index) = self.stages.iter().rposition(named) {
            refusal.field.splice(..1, ["stages".to_owned(), index.to_string()]);
        }
        refusal
    }
}

impl StageDocument {
    pub fn called(&self) -> Option<&String> {
        self.name.as_ref().or(self.preset.as_ref())
    }
}

impl Document for WorkflowDocument {
    const KIND: Kind = Kind::Workflow;

    fn validate(&self) -> Result<(), Refusal> {
        self.description.iter().try_for_each(|it| text::check_value("description", it, 500)).at(["description"])?;
        offer::presets(&self.stages)?;
        let workflow = self.without_advisors("")?;
        offer::budgets(&workflow, self.budgets.keys())?;
        let written = self.stages.iter().filter_map(|stage| {
            let name = stage.called()?;
            Some((stage, workflow.stages.iter().find(|expanded| expanded.name.0 == *name)?))
        });
        offer::stages(&written.collect::<Vec<_>>()).map_err(|refusal| self.place(refusal))?;
        self.compile("").map(drop)
    }

    fn references(&self) -> Vec<Reference> {
        let mut references = Vec::new();
        for (index, stage) in self.stages.iter().enumerate() {
            let (agent, prompt) = match &stage.agent {
                Some(AgentDocument::Name(name)) => (Some(name), None),
                Some(AgentDocument::Action(action)) => (action.name.as_ref(), Some(&action.prompt)),
                None => (None, None),
            };
            let advisor = stage.advisor.as_ref().map(AdvisorDocument::full).unwrap_or_default();
            let named = [
                (Kind::Agent, "agent", agent),
                (Kind::Prompt, "prompt", stage.prompt.as_ref().or(prompt)),
                (Kind::Agent, "advisor", advisor.agent.as_ref()),
                (Kind::Prompt, "advisor", advisor.prompt.as_ref()),
            ];
            for (kind, field, name) in
                named.into_iter().chain(stage.crew.iter().map(|it| (Kind::Agent, "crew", Some(it))))
            {
                let field = ["stages", &index.to_string(), field];
                references.extend(name.map(|name| Reference::resource(kind, name, field)));
            }
        }
        references
    }
}
