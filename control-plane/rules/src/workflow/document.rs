//! Workflows as people write them, and the presets that they use.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::{
    Action, AgentAction, Commands, Destination, Edge, Git, MAX_STAGES, Spawn, Stage, Verdict, WaitFor, Workflow,
    validate,
};
use crate::{ids::StageId, refusal::Refusal, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkflowDocument {
    name: String,
    #[serde(default)]
    budgets: BTreeMap<String, u32>,
    stages: Vec<StageDocument>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StageDocument {
    /// Default: the preset's.
    name: Option<String>,
    #[serde(rename = "use")]
    preset: Option<String>,
    agent: Option<AgentAction>,
    command: Option<Commands>,
    git: Option<Git>,
    spawn: Option<Spawn>,
    wait: Option<WaitFor>,
    on: BTreeMap<Verdict, EdgeDocument>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a stage, an outcome, or a map with `to` and any of spend, exhausted, refill and reset")]
enum EdgeDocument {
    Short(Destination),
    Long(Edge),
}

/// A stage that a planner proposes. It has a preset's edges and no others, so it adds no unbounded cycle.
#[derive(Clone, Debug, Deserialize)]
pub struct PlannedStage {
    pub name: String,
    #[serde(rename = "use")]
    pub preset: String,
    pub instructions: Option<String>,
}

const PLANNABLE: [&str; 5] = ["author", "review", "check", "approval", "fan_out"];

#[derive(Deserialize)]
struct Presets {
    budgets: BTreeMap<String, u32>,
    presets: BTreeMap<String, Vec<StageDocument>>,
}

static PRESETS: LazyLock<Presets> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("presets.yaml")).expect("the tests parse presets.yaml"));

impl Workflow {
    /// Reads a YAML document, and refuses one that could get stuck or run for ever.
    pub fn parse(yaml: &str) -> Result<Self, Refusal> {
        let document: WorkflowDocument = serde_saphyr::from_str(&text::normalise(yaml))
            .map_err(|error| Refusal::invalid(format!("the workflow is invalid: {error}")))?;
        let mut budgets = PRESETS.budgets.clone();
        budgets.extend(document.budgets);
        let workflow = Self { name: document.name, budgets, stages: expand(document.stages)? };
        validate::workflow(&workflow)?;
        Ok(workflow)
    }
}

/// The stages of a plan, admitted whole or not at all. The last ones still lead to `next`.
pub fn agenda(plan: Vec<PlannedStage>, workflow: &Workflow) -> Result<Vec<Stage>, Refusal> {
    if let Some(stage) = plan.iter().find(|stage| !PLANNABLE.contains(&stage.preset.as_str())) {
        let allowed = text::list(PLANNABLE);
        return Err(Refusal::invalid(format!("a plan may use {allowed}, but not {:?}", stage.preset)));
    }
    let documents = plan.iter().map(|stage| StageDocument {
        name: Some(stage.name.clone()),
        preset: Some(stage.preset.clone()),
        ..StageDocument::default()
    });
    let mut stages = expand(documents.collect())?;
    validate::names(workflow.stages.iter().chain(&stages))?;
    for stage in &mut stages {
        let planned = plan.iter().find(|planned| planned.name == stage.name.0);
        if let (Action::Agent(agent), Some(planned)) = (&mut stage.action, planned) {
            agent.instructions = planned.instructions.as_deref().map(|text| text::clip(text, 16 << 10));
        }
    }
    Ok(stages)
}

/// Replaces presets by their stages, and `next` by the name of the stage below where there is one.
fn expand(documents: Vec<StageDocument>) -> Result<Vec<Stage>, Refusal> {
    if documents.is_empty() || documents.len() > MAX_STAGES {
        return Err(Refusal::invalid(format!("there must be 1 to {MAX_STAGES} stages, not {}", documents.len())));
    }
    let groups = documents.into_iter().map(group).collect::<Result<Vec<_>, _>>()?;
    let below: Vec<_> = groups.iter().skip(1).map(|group| group[0].name.clone()).collect();
    let mut stages = Vec::new();
    for (index, mut group) in groups.into_iter().enumerate() {
        if let Some(below) = below.get(index) {
            redirect(&mut group, &Destination::Next, below);
        }
        stages.append(&mut group);
    }
    Ok(stages)
}

/// A stage, followed by any that its preset brings with it. Those are named `stage.part`.
fn group(document: StageDocument) -> Result<Vec<Stage>, Refusal> {
    let Some(preset) = &document.preset else { return Ok(vec![document.into_stage()?]) };
    let parts = PRESETS.presets.get(preset).ok_or_else(|| {
        Refusal::invalid(format!("there is no preset named {preset:?}"))
            .hint(format!("the presets are {}", text::list(PRESETS.presets.keys())))
    })?;
    let name = document.name.as_ref().unwrap_or(preset);
    if !document.actions().is_empty() {
        return Err(Refusal::invalid(format!("stage {name} has both a preset and an action")));
    }
    let mut stages = parts.iter().cloned().map(StageDocument::into_stage).collect::<Result<Vec<_>, _>>()?;
    for index in 0..stages.len() {
        let renamed = StageId(if index == 0 { name.clone() } else { format!("{name}.{}", stages[index].name) });
        let original = std::mem::replace(&mut stages[index].name, renamed.clone());
        redirect(&mut stages, &Destination::Stage(original), &renamed);
    }
    stages[0].on.extend(edges(document.on));
    Ok(stages)
}

fn redirect(stages: &mut [Stage], from: &Destination, to: &StageId) {
    for edge in stages.iter_mut().flat_map(|stage| stage.on.values_mut()).filter(|edge| edge.to == *from) {
        edge.to = Destination::Stage(to.clone());
    }
}

fn edges(on: BTreeMap<Verdict, EdgeDocument>) -> impl Iterator<Item = (Verdict, Edge)> {
    on.into_iter().map(|(verdict, edge)| match edge {
        EdgeDocument::Short(to) => (verdict, to.into()),
        EdgeDocument::Long(edge) => (verdict, edge),
    })
}

impl StageDocument {
    fn actions(&self) -> Vec<Action> {
        let actions = [
            self.agent.clone().map(Action::Agent),
            self.command.map(Action::Command),
            self.git.map(Action::Git),
            self.spawn.map(Action::Spawn),
            self.wait.map(Action::Wait),
        ];
        actions.into_iter().flatten().collect()
    }

    fn into_stage(self) -> Result<Stage, Refusal> {
        let actions = <[Action; 1]>::try_from(self.actions());
        let name = self.name.ok_or_else(|| Refusal::invalid("a stage that uses no preset needs a name"))?;
        let [action] = actions.map_err(|_| {
            Refusal::invalid(format!("stage {name} needs exactly one of use, agent, command, git, spawn and wait"))
        })?;
        Ok(Stage { name: StageId(name), action, on: edges(self.on).collect() })
    }
}
