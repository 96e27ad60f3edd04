//! From evidence to a verdict. An attempt is judged by what it left, never by an exit code of 0.

mod agent;
mod commands;
mod git;
mod report;

pub(crate) use commands::broken_setup;
pub use report::MAX_REPORT_BYTES;

use crate::{
    ids::Commit,
    settings::Settings,
    task::{Evidence, Fault, FaultKind, Judge, Task},
    text,
    workflow::{Action, Git, Stage, Verdict, Workflow},
};

const MAX_FEEDBACK_BYTES: usize = 96 << 10;

/// What evidence is judged against. The task already holds the attempt's work.
pub(crate) struct Case<'a> {
    pub task: &'a Task,
    pub workflow: &'a Workflow,
    pub settings: &'a Settings,
    /// Whether this attempt changed the tree.
    pub changed: bool,
}

pub(crate) struct Judgement {
    pub verdict: Verdict,
    /// One sentence.
    pub reason: String,
    /// For the next prompt, or the question for a person.
    pub feedback: Option<String>,
    pub summary: Option<String>,
    pub stamps: Vec<(Judge, bool)>,
    pub score: Option<f64>,
    pub agenda: Option<Vec<Stage>>,
    pub tip: Option<Commit>,
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { verdict, reason, feedback: None, summary: None, stamps: vec![], score: None, agenda: None, tip: None }
    }

    pub fn feedback(self, feedback: &str) -> Self {
        Self { feedback: Some(text::clip(feedback, MAX_FEEDBACK_BYTES)).filter(|text| !text.is_empty()), ..self }
    }

    pub fn stamp(mut self, judge: Judge, passed: bool) -> Self {
        self.stamps.push((judge, passed));
        self
    }
}

pub(crate) fn evidence(case: &Case<'_>, action: &Action, evidence: Evidence) -> Result<Judgement, Fault> {
    match (action, evidence) {
        _ if case.task.target.base.is_none() => Err(misreport("evidence without the base that it started from")),
        (Action::Agent(action), Evidence::Agent(evidence)) => agent::judge(case, action, &evidence),
        (Action::Command(which), Evidence::Commands { commit, results }) => {
            commands::judge(case, *which, &commit, &results)
        }
        (Action::Git(Git::Push), Evidence::Pushed { commit }) => git::pushed(case, commit),
        (Action::Git(Git::Sync), Evidence::Synced { tip, .. }) => Ok(git::synced(tip)),
        (Action::Git(Git::Sync), Evidence::Conflict { paths }) => Ok(git::conflict(&paths)),
        _ => Err(misreport("evidence of another kind of step")),
    }
}

fn misreport(what: &str) -> Fault {
    Fault::new(FaultKind::WorkerFault, format!("the worker sent {what}"))
}
