//! A task's first decision.

use super::{Cursor, Decision, Effect, EventKind, Facts, Notes, PullRequest, Target, Task, Ties, Wait, turn::Turn};
use crate::{
    ids::{StageId, TaskNumber},
    pull::Followed,
    settings::Settings,
    workflow::Workflow,
};

/// A new task, at its workflow's first stage. One whose pull request is open already starts by following that.
pub fn start(number: TaskNumber, target: Target, workflow: &Workflow, facts: Facts<'_>) -> Decision {
    tied(number, target, Ties::default(), false, workflow, facts)
}

/// A new task that other tasks or a time may hold back, or a draft, which does nothing until it is started.
pub fn tied(
    number: TaskNumber,
    target: Target,
    ties: Ties,
    is_draft: bool,
    workflow: &Workflow,
    facts: Facts<'_>,
) -> Decision {
    let (mut turn, first) = enqueue(number, target, workflow, facts);
    turn.task.ties = ties;
    match is_draft {
        true => turn.task.cursor = Cursor::Waiting(first.clone(), Wait::Draft),
        false => turn.enter(first),
    }
    turn.into_decision()
}

/// With the stage that it begins at.
fn enqueue<'a>(
    number: TaskNumber,
    target: Target,
    workflow: &'a Workflow,
    facts: Facts<'a>,
) -> (Turn<'a>, &'a StageId) {
    let adopted = target.writable && target.pull_request == PullRequest::Open;
    let first = workflow.pull_request_wait().filter(|_| adopted).unwrap_or(&workflow.stages[0]);
    let task = Task {
        number,
        cursor: Cursor::Ready(first.name.clone()),
        reason: String::new(),
        hint: None,
        target,
        head: None,
        best: None,
        stamps: vec![],
        spent: Default::default(),
        attempts: Default::default(),
        agenda: vec![],
        last_author: None,
        last_worker: None,
        notes: Notes::default(),
        saved: Default::default(),
        mail: Default::default(),
        plan: None,
        proof: None,
        advice: None,
        checked: None,
        comparison: None,
        review: None,
        cleared: Default::default(),
        exhibits: Default::default(),
        last_reporter: None,
        drift: Default::default(),
        journal: Default::default(),
        failover: Default::default(),
        paused_by: None,
        called_done_by: None,
        visit: None,
        inbox: None,
        resume_at: None,
        pull: Default::default(),
        history: Default::default(),
        permits: Default::default(),
        ties: Default::default(),
        ticket: None,
        links: vec![],
        kept: false,
        predecessor: None,
        successor: None,
    };
    let mut turn = Turn::new(task, workflow, facts);
    turn.task.drift.unfetched = turn.task.target.pull_request == PullRequest::Open;
    if let Some(theirs) = &turn.task.target.theirs {
        turn.task.pull = Followed::adopt(theirs.number, theirs.url.clone());
        // A review is at work from the start, and must hear of a push or a close meanwhile.
        turn.effects.extend((!adopted).then_some(Effect::ReconcilePullRequest));
    }
    let Settings { repo_name, agent_name, .. } = facts.settings;
    turn.note(
        EventKind::Enqueued,
        None,
        format!("for {repo_name}, with agent {agent_name} and workflow {}", workflow.name),
    );
    (turn, &first.name)
}
