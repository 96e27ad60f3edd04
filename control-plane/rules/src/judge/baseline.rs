//! What the checks do on the base, which tasks share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{settings::Settings, step::Command, task::CommandResult, task::Task, text};

/// The tests of each check that listed any.
pub type Lists = BTreeMap<String, Vec<Test>>;

#[derive(Clone, Debug)]
pub struct Test {
    pub id: String,
    pub status: TestStatus,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    Skipped,
    Flaky,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline(pub(super) BTreeMap<String, BaseCheck>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BaseCheck {
    pub green: bool,
    pub tests: Option<BTreeMap<String, TestStatus>>,
}

impl Baseline {
    pub fn new(results: &[CommandResult], mut lists: Lists) -> Self {
        let check = |result: &CommandResult| {
            let list = lists.remove(&result.name).filter(|_| result.ran_to_its_end());
            let green = result.passed() && list.iter().flatten().all(|test| test.status != TestStatus::Failed);
            let tests = list.map(|list| list.into_iter().map(|test| (test.id, test.status)).collect());
            (result.name.clone(), BaseCheck { green, tests })
        };
        Self(results.iter().map(check).collect())
    }
}

/// A digest of all that could make these commands end otherwise on the base.
pub(super) fn key(task: &Task, settings: &Settings, commands: &[Command]) -> String {
    let repo = &settings.repo;
    let source = json!([repo.project(), repo.url, task.target.base, settings.labels(), repo.docker]);
    let setup = json!([repo.setup, repo.setup_secrets, repo.services, repo.layer.env, repo.layer.allow_hosts]);
    text::digest(&json!([source, setup, repo.max_memory, repo.max_processes, commands]).to_string())
}
