//! The model of each role. A model that is set for one agent never reaches another.

use serde_json::Value;

use crate::{
    settings::Choices,
    workflow::{Action, ReportKind, Workflow},
};

/// `layers` are the documents of the settings, the nearest to the task first.
pub fn authors_model(chosen: &Choices, layers: &[&Value]) -> Option<String> {
    let configured = || chosen.agent.is_none().then(|| setting(layers, "model", "agent")).flatten();
    chosen.model.clone().or_else(configured)
}

/// Without a reviewer of its own, a task's reviews go to its author's agent.
pub fn reviewers_model(chosen: &Choices, layers: &[&Value]) -> Option<String> {
    let has_reviewer = chosen.reviewer.is_some() || layers.iter().any(|layer| is_set(layer, "reviewer"));
    let (named, key) = if has_reviewer { (&chosen.reviewer, "reviewer") } else { (&chosen.agent, "agent") };
    let configured = || named.is_none().then(|| setting(layers, "reviewer_model", key)).flatten();
    chosen.reviewer_model.clone().or_else(configured)
}

/// Gives it to the reviews that name neither an agent nor a model.
pub fn give_to_reviews(workflow: &mut Workflow, model: &str) {
    for stage in &mut workflow.stages {
        if let Action::Agent(action) = &mut stage.action
            && action.report == ReportKind::Review
            && action.name.is_none()
        {
            action.model.get_or_insert_with(|| model.to_owned());
        }
    }
}

/// The nearest value of `model`, unless a nearer layer sets `agent`.
fn setting(layers: &[&Value], model: &str, agent: &str) -> Option<String> {
    let nearest = layers.iter().find(|layer| is_set(layer, model) || is_set(layer, agent))?;
    nearest[model].as_str().filter(|model| !model.is_empty()).map(str::to_owned)
}

fn is_set(layer: &Value, key: &str) -> bool {
    layer[key].as_str().is_some_and(|value| !value.is_empty())
}
