//! A task as callers see it.

use std::{sync::Arc, time::Duration};

use longshore_proto::v1 as wire;
use longshore_rules::task::{Outcome, Standing, State};

use super::{Api, roster::Roster};
use crate::{
    error::Result,
    store::{self, attempt::wire_usage, task::Record, wire_time},
};

/// The project that every task is in.
pub const PROJECT: &str = "default";

impl Api {
    /// With its attempts.
    pub(super) async fn task_view(&self, record: &Record, roster_age: Duration) -> Result<wire::Task> {
        let mut view = task(record, &*self.roster_for(std::slice::from_ref(record), roster_age).await?);
        if !record.machine.attempts.is_empty() {
            let attempts = store::attempt::list(&self.store.get().await?, record.id, 0).await?;
            view.attempts = attempts.into_iter().map(|(_, attempt)| attempt).collect();
        }
        Ok(view)
    }

    /// Only a queued task needs one.
    pub(super) async fn roster_for(&self, records: &[Record], age: Duration) -> Result<Arc<Roster>> {
        let queued = records.iter().any(|record| record.machine.state() == State::Queued);
        if queued { self.roster(age).await } else { Ok(Arc::default()) }
    }
}

pub fn task(record: &Record, roster: &Roster) -> wire::Task {
    let (task, settings) = (&record.machine, &record.settings);
    let (reason, hint, waiting_on) = standing(record, roster);
    let commit = task.commit().map(|commit| commit.as_str().to_owned());
    let check = |(name, passed): (&str, bool)| wire::Check {
        name: name.into(),
        result: if passed { "passed" } else { "failed" }.into(),
        commit: commit.clone().unwrap_or_default(),
    };
    wire::Task {
        id: record.id.0.to_string(),
        number: task.number.0,
        title: record.title.clone(),
        project: PROJECT.into(),
        repo: settings.repo_name.clone(),
        submitter: record.submitter.clone(),
        tags: record.tags.clone(),
        ticket: None,
        created_at: Some(wire_time(record.created_at)),
        state: state(task.state()).into(),
        outcome: outcome(task.cursor.outcome()).into(),
        reason,
        hint,
        waiting_on,
        branch: task.target.branch.clone(),
        pushed: task.target.tip.is_some(),
        head: commit.clone().filter(|_| task.head.is_some()),
        base_branch: task.target.base_branch.clone(),
        base_commit: task.target.base.as_ref().map(|base| base.as_str().to_owned()),
        pull_request: None,
        checks: task.checks().map(check).collect(),
        usage: Some(wire_usage(task.usage)),
        workflow: settings.workflow.name.clone(),
        stage: task.cursor.stage().map(ToString::to_string),
        agent: settings.agent_name.clone(),
        priority: record.priority,
        summary: task.notes.summary.clone(),
        finished_at: record.finished_at.map(wire_time),
        attempts: vec![],
    }
}

pub fn explanation(record: &Record, roster: &Roster) -> wire::Explanation {
    let task = &record.machine;
    let (reason, hint, waiting_on) = standing(record, roster);
    let lane = record.lane();
    let fits = lane.iter().flat_map(|lane| {
        roster.machines.iter().map(|machine| wire::WorkerFit {
            worker: machine.name.clone(),
            obstacle: lane.needs.obstacle(machine, &roster.policy).map(|obstacle| obstacle.to_string()),
        })
    });
    let budgets = task.budgets(&record.settings.workflow);
    wire::Explanation {
        number: task.number.0,
        state: state(task.state()).into(),
        outcome: outcome(task.cursor.outcome()).into(),
        reason,
        hint,
        waiting_on,
        workers: fits.collect(),
        budgets: budgets.map(|(name, spent, limit)| wire::Budget { name: name.into(), spent, limit }).collect(),
    }
}

fn standing(record: &Record, roster: &Roster) -> (String, Option<String>, Option<wire::WaitingOn>) {
    let Standing { reason, hint, waiting_on } =
        record.machine.standing(&record.settings, &roster.machines, &roster.policy);
    (reason, hint, waiting_on.map(|wait| wire::WaitingOn { kind: wait.kind.into(), what: wait.what, who: wait.who }))
}

fn state(state: State) -> wire::TaskState {
    match state {
        State::Waiting => wire::TaskState::Waiting,
        State::Queued => wire::TaskState::Queued,
        State::Running => wire::TaskState::Running,
        State::NeedsInput => wire::TaskState::NeedsInput,
        State::PrOpen => wire::TaskState::PrOpen,
        State::Finished => wire::TaskState::Finished,
    }
}

fn outcome(outcome: Option<Outcome>) -> wire::Outcome {
    match outcome {
        None => wire::Outcome::Unspecified,
        Some(Outcome::Merged) => wire::Outcome::Merged,
        Some(Outcome::Delivered) => wire::Outcome::Delivered,
        Some(Outcome::NoChange) => wire::Outcome::NoChange,
        Some(Outcome::TargetMet) => wire::Outcome::TargetMet,
        Some(Outcome::TargetMissed) => wire::Outcome::TargetMissed,
        Some(Outcome::CheckFailed) => wire::Outcome::CheckFailed,
        Some(Outcome::Rejected) => wire::Outcome::Rejected,
        Some(Outcome::BudgetExhausted) => wire::Outcome::BudgetExhausted,
        Some(Outcome::Failed) => wire::Outcome::Failed,
        Some(Outcome::ClosedUnmerged) => wire::Outcome::ClosedUnmerged,
        Some(Outcome::Cancelled) => wire::Outcome::Cancelled,
    }
}
