//! The agent and the model of each role. A model that is set for one agent never reaches another.

use serde_json::Value;

use super::{Catalogue, catalogue::find};
use crate::{
    config::Config,
    refusal::Refusal,
    resource::Agent,
    settings::Choices,
    text,
    workflow::{Action, AgentAction, ReportKind, Workflow, builtin},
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

fn reviewers_model(chosen: &Choices, layers: &[&Value]) -> Option<String> {
    chosen.reviewer_model.clone().or_else(|| configured_model("reviewer", chosen.reviewer.as_ref(), chosen, layers))
}

/// A role without an agent of its own goes to the author's. `named` is the one that the task gives it.
fn configured_model(role: &str, named: Option<&String>, chosen: &Choices, layers: &[&Value]) -> Option<String> {
    let has_agent = named.is_some() || layers.iter().any(|layer| is_set(layer, role));
    let (named, key) = if has_agent { (named, role) } else { (chosen.agent.as_ref(), "agent") };
    named.is_none().then(|| setting(layers, &format!("{role}_model"), key)).flatten()
}

/// One role beside the author's, as the task chose it and as its settings have it.
struct Role<'a> {
    name: &'static str,
    report: ReportKind,
    /// What it does, and a workflow in which it would.
    part: (&'static str, &'static str),
    chosen: [&'a Option<String>; 2],
    agent: Option<String>,
    model: Option<String>,
}

/// Gives the stages that name no agent those of their roles. Returns the reviewer, which reviews do not name.
pub fn cast(
    workflow: &mut Workflow,
    chosen: &Choices,
    reviewer_model: Option<String>,
    config: &Config,
    layers: &[&Value],
    catalogue: &Catalogue,
) -> Result<Option<String>, Refusal> {
    if chosen.advisor.is_some() || chosen.advisor_model.is_some() {
        workflow.advise_all()?;
    }
    if workflow.has_planner() {
        workflow.enlist(&chosen.crew)?;
    } else if !chosen.crew.is_empty() {
        return Err(Refusal::invalid(format!("the workflow {} has no planner to lead a crew", workflow.name))
            .hint("leave out the crew, or use --workflow team"));
    }
    let planner = Role {
        name: "planner",
        report: ReportKind::Plan,
        part: ("plan", "planned"),
        chosen: [&chosen.planner, &chosen.planner_model],
        agent: config.planner.clone(),
        model: configured_model("planner", chosen.planner.as_ref(), chosen, layers),
    };
    let advisor = Role {
        name: "advisor",
        report: ReportKind::Advice,
        part: ("advice", "goal"),
        chosen: [&chosen.advisor, &chosen.advisor_model],
        agent: None,
        model: None,
    };
    for role in [planner, advisor] {
        let agent = role.fill(workflow, catalogue)?;
        open_parts(workflow, role.report).for_each(|action| action.name.clone_from(&agent));
    }
    let reviewer = Role {
        name: "reviewer",
        report: ReportKind::Review,
        part: ("review", builtin::DEFAULT),
        chosen: [&chosen.reviewer, &chosen.reviewer_model],
        agent: config.reviewer.clone(),
        model: reviewer_model,
    };
    reviewer.fill(workflow, catalogue)
}

impl Role<'_> {
    /// Gives its model to its stages that have none. Returns its agent, if it has a part.
    fn fill(&self, workflow: &mut Workflow, catalogue: &Catalogue) -> Result<Option<String>, Refusal> {
        let Self { name, report, part: (part, other), chosen: [agent, model], .. } = *self;
        agent.iter().try_for_each(|agent| find::<Agent>(catalogue, agent).map(drop))?;
        model.iter().try_for_each(|model| text::check_value(&format!("{name}'s model"), model, 200))?;
        if open_parts(workflow, report).next().is_none() {
            let Some(idle) = agent.as_ref().or(model.as_ref()) else { return Ok(None) };
            let what = if agent.is_some() { "" } else { "'s model" };
            return Err(Refusal::invalid(format!("the workflow {} leaves no {part} to {idle}", workflow.name))
                .hint(format!("leave out the {name}{what}, or use --workflow {other}")));
        }
        let model = model.as_ref().or(self.model.as_ref());
        open_parts(workflow, report).for_each(|action| action.model = action.model.take().or(model.cloned()));
        Ok(agent.clone().or_else(|| self.agent.clone()))
    }
}

/// Whether it leaves a review to the task's reviewer. Any plan may have one.
pub fn has_review(workflow: &mut Workflow) -> bool {
    workflow.has_planner() || open_parts(workflow, ReportKind::Review).next().is_some()
}

/// The stages of this kind that name no agent, those of plans included.
fn open_parts(workflow: &mut Workflow, report: ReportKind) -> impl Iterator<Item = &mut AgentAction> {
    let own = workflow.stages.iter_mut().filter_map(|stage| match &mut stage.action {
        Action::Agent(action) => Some(action),
        _ => None,
    });
    own.chain(&mut workflow.crew).filter(move |action| action.report == report && action.name.is_none())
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
