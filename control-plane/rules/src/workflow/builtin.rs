//! The built-in workflows. They are ordinary documents: no rule tests a workflow's name.

use std::sync::LazyLock;

use super::Workflow;
use crate::{refusal::Refusal, text};

pub const DEFAULT: &str = "quick";

/// Those whose every step the workers and the control plane carry out.
const OFFERED: [&str; 2] = ["quick", "repo-test"];

static ALL: LazyLock<Vec<Workflow>> = LazyLock::new(|| {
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
        include_str!("builtin/repo-test.yaml"),
    ];
    documents.into_iter().map(|yaml| Workflow::parse(yaml).expect("the tests parse every built-in workflow")).collect()
});

pub fn all() -> &'static [Workflow] {
    &ALL
}

pub fn offered(name: &str) -> Result<&'static Workflow, Refusal> {
    ALL.iter().find(|workflow| workflow.name == name && OFFERED.contains(&name)).ok_or_else(|| {
        Refusal::unknown(format!("there is no workflow named {name:?}"))
            .hint(format!("choose from: {}", text::list(OFFERED)))
    })
}
