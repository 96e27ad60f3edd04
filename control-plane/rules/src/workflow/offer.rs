//! What people's own workflows may use: the presets and actions open to them, and the outcomes that they can earn.

use super::{
    Action, Commands, Destination, Edge, ReportKind, Stage, WaitFor, Workflow, document::StageDocument, preset, walk,
};
use crate::{
    refusal::{At, Refusal},
    task::{Outcome, budget},
    text,
};

pub(super) const PRESETS: [&str; 11] =
    ["author", "report", "check", "review", "approval", "plan", "publish", "baseline", "measure", "confirm", "fan_out"];

/// The others record what a person or a forge did.
const OUTCOMES: [Outcome; 8] = [
    Outcome::Delivered,
    Outcome::NoChange,
    Outcome::TargetMet,
    Outcome::TargetMissed,
    Outcome::CheckFailed,
    Outcome::Rejected,
    Outcome::BudgetExhausted,
    Outcome::Failed,
];

pub(super) fn presets(stages: &[StageDocument]) -> Result<(), Refusal> {
    for (index, stage) in stages.iter().enumerate() {
        let withheld = |name: &&String| !PRESETS.contains(&name.as_str()) && preset::named(name).is_ok();
        if let Some(preset) = stage.preset.as_ref().filter(withheld) {
            let refusal = unavailable(stage.called().unwrap_or(preset), &format!("the preset {preset}"));
            return Err(refusal).at(["stages", &index.to_string(), "use"]);
        }
    }
    Ok(())
}

/// A limit that nothing spends is a misspelt one.
pub(super) fn budgets<'a>(workflow: &Workflow, mut set: impl Iterator<Item = &'a String>) -> Result<(), Refusal> {
    let known =
        |name: &'a String| preset::budgets().contains_key(name) || name == budget::RETRIES || workflow.spends(name);
    let Some(name) = set.find(|name| !known(name)) else { return Ok(()) };
    Err(Refusal::invalid(format!("no edge spends the budget {:?}", text::line(name, 120)))
        .hint(format!("those of the presets are {}", text::list(preset::budgets().keys()))))
    .at(["budgets", name])
}

/// Each as it is written and as it is expanded, without the parts that presets bring with them.
pub(super) fn stages(written: &[(&StageDocument, &Stage)]) -> Result<(), Refusal> {
    let stages: Vec<_> = written.iter().map(|(_, stage)| *stage).collect();
    for (document, stage) in written {
        if let Some(what) = withheld(&stage.action) {
            return Err(unavailable(&stage.name.0, what)).at([&stage.name.0]);
        }
        for (verdict, own) in stage.on.iter().filter(|(verdict, _)| document.on.contains_key(verdict)) {
            edge(stage, own, &stages).at([&stage.name.0, "on", &verdict.to_string()])?;
        }
    }
    walk::check(&stages)?;
    let check = stages.iter().find(|stage| stage.action == Action::Command(Commands::Checks));
    match check.filter(|_| stages.iter().all(|stage| stage.action.agent().is_none())) {
        Some(Stage { name, .. }) => Err(Refusal::invalid(format!("stage {name} has no agent's work to check"))
            .hint("put {use: author} above it; `longshore repo test` runs the checks on the base"))
        .at([&name.0]),
        None => Ok(()),
    }
}

fn withheld(action: &Action) -> Option<&'static str> {
    match action {
        Action::Agent(agent) if agent.terminal && (agent.report != ReportKind::Work || agent.evidence) => {
            Some("a terminal for an agent that plans, judges or owes evidence")
        }
        Action::Agent(agent) if agent.report == ReportKind::Advice => Some("advice with no author"),
        Action::Agent(agent) if agent.report == ReportKind::Plan && agent.writes => Some("a planner that writes"),
        Action::Agent(agent) if agent.report == ReportKind::Review && agent.writes => Some("a reviewer that writes"),
        Action::Agent(_) | Action::Command(_) | Action::Git(_) | Action::Wait(WaitFor::Person | WaitFor::Children) => {
            None
        }
        Action::Spawn(spawn) => spawn.0.is_empty().then_some("a fan-out with no `children`"),
        Action::Wait(WaitFor::PullRequest) => Some("a part of publish by itself"),
    }
}

fn edge(stage: &Stage, edge: &Edge, stages: &[&Stage]) -> Result<(), Refusal> {
    if let Destination::Stage(name) = &edge.to
        && stages.iter().all(|stage| stage.name != *name)
    {
        return Err(unavailable(&stage.name.0, &format!("{name}, a part of another stage")));
    }
    if edge.spend.iter().chain(&edge.refill).any(|name| name == budget::NUDGES) {
        return Err(unavailable(&stage.name.0, "an advisor's budget on an edge"));
    }
    let with_its_children = (stage.action == Action::Wait(WaitFor::Children)).then_some(Outcome::Cancelled);
    if let Some(outcome) = edge.outcomes().find(|it| !OUTCOMES.contains(it) && Some(*it) != with_its_children) {
        return Err(Refusal::invalid(format!("stage {} ends in {outcome}, which no workflow may claim", stage.name))
            .hint(format!("the outcomes are {}", text::list(OUTCOMES.map(|outcome| outcome.to_string())))));
    }
    let is_research =
        edge.reset.is_some() || edge.outcomes().any(|it| matches!(it, Outcome::TargetMet | Outcome::TargetMissed));
    if is_research && stages.iter().all(|stage| stage.action != Action::Command(Commands::Measure)) {
        return Err(Refusal::invalid(format!("stage {} goes by a measurement, but no stage takes one", stage.name))
            .hint("`longshore workflow get research` shows how"));
    }
    Ok(())
}

fn unavailable(stage: &str, what: &str) -> Refusal {
    Refusal::invalid(format!("stage {} uses {what}, which workflows cannot have", text::line(stage, 120)))
        .hint(format!("the presets are {}", text::list(PRESETS)))
}
