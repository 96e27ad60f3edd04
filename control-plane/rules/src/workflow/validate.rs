//! Refusing a workflow that could get stuck or run for ever.

use std::collections::BTreeSet;

use super::{Action, Destination, Edge, Stage, Verdict, WaitFor, Workflow};
use crate::{ids::StageId, refusal::Refusal, task::budget, text};

pub(super) fn workflow(workflow: &Workflow) -> Result<(), Refusal> {
    text::check_name("workflow name", &workflow.name)?;
    names(workflow.stages.iter())?;
    workflow.stages.iter().try_for_each(|stage| edges(workflow, stage))?;
    let moves = moves(workflow);
    let reached = reachable(&moves, &workflow.stages[0].name);
    if let Some(stage) = workflow.stages.iter().skip(1).find(|stage| !reached.contains(&stage.name)) {
        return Err(Refusal::invalid(format!("nothing leads to stage {}", stage.name)));
    }
    let free = free_moves(moves);
    match workflow.stages.iter().find(|stage| reachable(&free, &stage.name).contains(&stage.name)) {
        Some(stage) => Err(Refusal::invalid(format!("stage {} is on a cycle that could run for ever", stage.name))
            .hint("let one of the cycle's edges spend a budget that the cycle does not refill")),
        None => Ok(()),
    }
}

pub(super) fn names<'a>(stages: impl Iterator<Item = &'a Stage>) -> Result<(), Refusal> {
    let mut seen = BTreeSet::new();
    for Stage { name, .. } in stages {
        text::check_name("stage name", &name.0)?;
        if !matches!(Destination::from(name.0.clone()), Destination::Stage(_)) {
            return Err(Refusal::invalid(format!("a stage cannot be named {name}, which has a meaning of its own")));
        }
        if !seen.insert(name) {
            return Err(Refusal::invalid(format!("two stages are named {name}")));
        }
    }
    Ok(())
}

fn edges(workflow: &Workflow, stage: &Stage) -> Result<(), Refusal> {
    let refuse = |fault: String| Err(Refusal::invalid(format!("stage {} {fault}", stage.name)));
    let verdicts = stage.action.verdicts();
    if let Some(verdict) = verdicts.iter().find(|verdict| verdict.needs_an_edge() && !stage.on.contains_key(verdict)) {
        return refuse(format!("does not say what follows {verdict}"));
    }
    for (verdict, edge) in &stage.on {
        if !verdicts.contains(verdict) {
            return refuse(format!("never yields {verdict}"));
        }
        let usable = |name: &&String| workflow.budgets.contains_key(*name) && !budget::is_for_faults(name);
        if let Some(name) = edge.spend.iter().chain(&edge.refill).find(|name| !usable(name)) {
            return refuse(format!("uses {name}, which is not one of the workflow's budgets"));
        }
        match &edge.to {
            Destination::Next => return refuse("leads to next, but it is the last".into()),
            Destination::Stage(name) if workflow.stage(name).is_none() => {
                return refuse(format!("leads to {name}, which is neither a stage nor an outcome"));
            }
            Destination::Stage(_) | Destination::Again => {}
            _ if *verdict == Verdict::Planned => return refuse("must lead to a stage once its agenda is done".into()),
            _ => {}
        }
    }
    Ok(())
}

/// One way in which the cursor can go from a stage to a stage with no answer from a person between.
struct Move<'a> {
    from: &'a Stage,
    edge: &'a Edge,
    to: &'a StageId,
}

fn moves(workflow: &Workflow) -> Vec<Move<'_>> {
    fn named<'a>(from: &'a Stage, edge: &'a Edge) -> Option<&'a StageId> {
        match &edge.to {
            Destination::Stage(name) => Some(name),
            Destination::Again => Some(&from.name),
            _ => None,
        }
    }
    // A planner stands in for an author, and an author on its agenda leads on to whatever follows that.
    let mut authors = Vec::new();
    for stage in &workflow.stages {
        let planned = stage.on.get(&Verdict::Planned);
        authors.extend((stage.action.writes() || planned.is_some()).then_some(&stage.name));
        authors.extend(planned.and_then(|edge| named(stage, edge)));
    }
    let mut moves = Vec::new();
    for from in &workflow.stages {
        for edge in from.on.values() {
            let authors = authors.iter().copied().filter(|_| edge.to == Destination::LastAuthor);
            moves.extend(named(from, edge).into_iter().chain(authors).map(|to| Move { from, edge, to }));
        }
    }
    moves
}

/// The moves that nothing limits. A budget limits a move once every move that refills it is limited.
fn free_moves(mut moves: Vec<Move<'_>>) -> Vec<Move<'_>> {
    moves.retain(|step| !matches!(step.from.action, Action::Wait(WaitFor::Person | WaitFor::PullRequest)));
    loop {
        let before = moves.len();
        let refilled: BTreeSet<_> = moves.iter().flat_map(|step| &step.edge.refill).collect();
        moves.retain(|step| step.edge.spend.iter().all(|name| refilled.contains(name)));
        if moves.len() == before {
            return moves;
        }
    }
}

/// The stages that are one or more moves from `start`.
fn reachable<'a>(moves: &[Move<'a>], start: &'a StageId) -> BTreeSet<&'a StageId> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(from) = pending.pop() {
        let onward = moves.iter().filter(|step| step.from.name == *from).map(|step| step.to);
        pending.extend(onward.filter(|to| reached.insert(*to)));
    }
    reached
}
