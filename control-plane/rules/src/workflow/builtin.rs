//! The built-in workflows. They are ordinary documents: no rule tests a workflow's name.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Workflow, WorkflowDocument};
use crate::{refusal::Refusal, resource::Kind};

pub const DEFAULT: &str = "reviewed";
/// The default where the author is a command and no reviewer is set: few commands can review their own work.
pub const UNREVIEWED: &str = "quick";
/// The default for a brief that says what to measure.
pub const RESEARCH: &str = "research";
/// The default for a task that others name as their parent.
pub const PARENT: &str = "umbrella";
/// Only `pr review` and automatic reviews make tasks of it, so it is not offered.
pub const PULL_REVIEW: &str = "pr-review";

static DOCUMENTS: LazyLock<Vec<(String, WorkflowDocument)>> = LazyLock::new(|| {
    let documents = [
        include_str!("builtin/quick.yaml"),
        include_str!("builtin/reviewed.yaml"),
        include_str!("builtin/goal.yaml"),
        include_str!("builtin/planned.yaml"),
        include_str!("builtin/team.yaml"),
        include_str!("builtin/research.yaml"),
        include_str!("builtin/umbrella.yaml"),
        include_str!("builtin/pr-review.yaml"),
        include_str!("builtin/report.yaml"),
        include_str!("builtin/interactive.yaml"),
        include_str!("builtin/manager.yaml"),
        include_str!("builtin/repo-test.yaml"),
    ];
    documents.map(|yaml| WorkflowDocument::parse(yaml).expect("the tests parse every built-in workflow")).into()
});

static ALL: LazyLock<Vec<Workflow>> = LazyLock::new(|| {
    DOCUMENTS.iter().map(|(name, it)| it.compile(name).expect("the tests compile every built-in workflow")).collect()
});

pub fn all() -> &'static [Workflow] {
    &ALL
}

pub fn offered(name: &str) -> Result<&'static Workflow, Refusal> {
    let found = ALL.iter().find(|workflow| workflow.name == name && name != PULL_REVIEW);
    found.ok_or_else(|| Kind::Workflow.unknown(name))
}

/// An offered one, or that of reviews.
pub(crate) fn runnable(name: &str) -> Result<&'static Workflow, Refusal> {
    ALL.iter().find(|workflow| workflow.name == name).ok_or_else(|| Kind::Workflow.unknown(name))
}

/// The offered ones, as resources.
pub(crate) fn documents() -> Vec<(&'static str, Value)> {
    let offered = DOCUMENTS.iter().filter(|(name, _)| name.as_str() != PULL_REVIEW);
    offered.map(|(name, document)| (name.as_str(), json!(document))).collect()
}
