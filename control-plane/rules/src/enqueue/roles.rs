//! The model of each role. A model that is set for one agent never reaches another.

use serde_json::Value;

use crate::{
    settings::Choices,
    workflow::{Action, ReportKind, Workflow},
};

/// The model of the task's own agent, and that of its reviews. `layers` are the documents of the settings, the nearest
/// to the task first. Where the task only `reviews` somebody's pull request, its own agent is the reviewer.
pub fn models(chosen: &Choices, layers: &[&Value], reviews: bool) -> (Option<String>, Option<String>) {
    if !reviews {
        return (authors_model(chosen, layers), reviewers_model(chosen, layers));
    }
    let reviewer_model = chosen.model.clone().or_else(|| chosen.reviewer_model.clone());
    let chosen = Choices { reviewer: chosen.agent.clone(), reviewer_model, ..Choices::default() };
    let authors = || (!has_reviewer(&chosen, layers)).then(|| authors_model(&chosen, layers)).flatten();
    (reviewers_model(&chosen, layers).or_else(authors), None)
}

fn has_reviewer(chosen: &Choices, layers: &[&Value]) -> bool {
    chosen.reviewer.is_some() || layers.iter().any(|layer| is_set(layer, "reviewer"))
}

fn authors_model(chosen: &Choices, layers: &[&Value]) -> Option<String> {
    let configured = || chosen.agent.is_none().then(|| setting(layers, "model", "agent")).flatten();
    chosen.model.clone().or_else(configured)
}

/// Without a reviewer of its own, a task's reviews go to its author's agent.
fn reviewers_model(chosen: &Choices, layers: &[&Value]) -> Option<String> {
    let (named, key) =
        if has_reviewer(chosen, layers) { (&chosen.reviewer, "reviewer") } else { (&chosen.agent, "agent") };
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_review_of_a_pull_request_has_the_reviewers_model() {
        let model = |chosen: Choices, repo: Value| models(&chosen, &[&repo], true).0;
        let both = json!({"model": "large", "reviewer": "codex", "reviewer_model": "keen"});
        assert_eq!(model(Choices::default(), both.clone()).as_deref(), Some("keen"));
        assert_eq!(
            model(Choices { model: Some("own".into()), ..Choices::default() }, both.clone()).as_deref(),
            Some("own")
        );
        assert_eq!(model(Choices { agent: Some("gemini".into()), ..Choices::default() }, both), None);
        assert_eq!(model(Choices::default(), json!({"model": "large", "reviewer": "codex"})), None);
        assert_eq!(model(Choices::default(), json!({"model": "large"})).as_deref(), Some("large"));
    }
}
