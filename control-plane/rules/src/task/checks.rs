//! What the checks said of a commit, and the wait for the base's results to compare them with.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CommandResult, Consent, Cursor, EventKind, Task, Wait, turn::Turn};
use crate::{
    ids::{Commit, StageId},
    judge::{Compared, Judgement},
    refusal::Refusal,
    settings::Settings,
    step, text,
    workflow::{Commands, Stage, Verdict},
};

const NAMES_KEPT: usize = 50;

/// It holds for this commit and no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub commit: Commit,
    pub checks: Vec<Check>,
    /// A digest of all the tests that the author has removed and accounted for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub result: CheckResult,
    /// What follows the check's name in a sentence, where the result does not say it all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Tests>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    Passed,
    /// It passed on a retry.
    Flaky,
    /// Nothing under its paths changed.
    Skipped,
    /// Each test that fails does so on the base too.
    AlreadyFailing,
    /// It was undecided, and a person let it go.
    Accepted,
    /// It fails on the base, and no list of tests tells whether the work broke or lost any.
    Undecided,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tests {
    pub total: u32,
    pub new_failures: Names,
    pub old_failures: Names,
    pub flaky: Names,
    /// They ran on the base, and are gone or skipped without a word from the author.
    pub vanished: Names,
    /// As `vanished`, but the author accounts for them.
    pub removed: Names,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    pub count: u32,
    /// The first 50.
    pub names: Vec<String>,
}

/// An author's account of tests that it took out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "an object with `test` and `reason`")]
pub struct Removal {
    /// A part of their ids, in which `*` stands for anything.
    pub test: String,
    pub reason: String,
}

/// Results that cannot be judged without the base's. While it is set, an attempt at its stage runs on the base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub stage: StageId,
    /// Tasks with the same key share a baseline.
    pub key: String,
    pub own: Vec<CommandResult>,
    /// Set once this task has run the baseline itself.
    pub base: Option<Vec<CommandResult>>,
}

impl CheckResult {
    pub fn blocks(self) -> bool {
        matches!(self, Self::Undecided | Self::Failed)
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::variant_name(self))
    }
}

impl Check {
    /// Such as `test has 2 new failures`.
    pub fn sentence(&self) -> String {
        format!("{} {}", self.name, self.detail.clone().unwrap_or_else(|| self.result.to_string()))
    }

    /// One that the base does not explain. A lost test is none.
    pub(crate) fn saw_a_failure(&self) -> bool {
        match &self.tests {
            Some(tests) if tests.new_failures.count + tests.flaky.count > 0 => true,
            Some(tests) if tests.vanished.count > 0 => false,
            _ => self.result.blocks() || self.result == CheckResult::Flaky,
        }
    }
}

impl Names {
    pub(crate) fn add(&mut self, name: &str) {
        self.count += 1;
        if self.names.len() < NAMES_KEPT {
            self.names.push(name.to_owned());
        }
    }

    /// A Markdown list.
    pub fn listed(&self) -> String {
        let more = (self.count as usize).checked_sub(self.names.len()).filter(|more| *more > 0);
        let lines = self.names.iter().cloned().chain(more.map(|more| format!("and {more} more")));
        lines.map(|line| format!("- {line}\n")).collect()
    }
}

impl Task {
    pub(super) fn checked(&self) -> Option<&Checked> {
        self.checked.as_ref().filter(|checked| Some(&checked.commit) == self.commit())
    }

    /// What the checks said of the current commit.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.checked().into_iter().flat_map(|checked| &checked.checks)
    }

    /// Those that have yet to let the current commit through. With any, it is neither pushed nor merged.
    pub fn unproven_checks(&self, settings: &Settings) -> Vec<String> {
        let proven = |name: &String| self.checks().any(|check| check.name == *name && !check.result.blocks());
        let required = step::own_commands(self, settings, Commands::Checks).into_iter();
        required.map(|command| command.name).filter(|name| !proven(name)).collect()
    }

    pub fn blocking_checks(&self) -> Vec<&str> {
        self.checks().filter(|check| check.result.blocks()).map(|check| check.name.as_str()).collect()
    }

    /// The tests of the base that the current commit lacks, with its author's account.
    pub fn removed_tests(&self) -> Names {
        let mut all = Names::default();
        for removed in self.checks().filter_map(|check| Some(&check.tests.as_ref()?.removed)) {
            all.count += removed.count;
            all.names.extend(removed.names.iter().take(NAMES_KEPT - all.names.len()).cloned());
        }
        all
    }

    /// For whoever must agree to their removal.
    pub(crate) fn account_of_removed_tests(&self) -> Option<String> {
        let removed = Some(self.removed_tests()).filter(|removed| removed.count > 0)?;
        let reasons: String = self.notes.removals.iter().map(|it| format!("- {}: {}\n", it.test, it.reason)).collect();
        Some(format!("These tests are removed or skipped:\n\n{}\nThe author's reasons:\n\n{reasons}", removed.listed()))
    }

    /// Such as `2 checks passed; test fails only 1 test that the base fails too`.
    pub fn account_of_checks(&self) -> String {
        let (plain, rest): (Vec<_>, Vec<_>) = self.checks().partition(|check| check.detail.is_none());
        let passed = (!plain.is_empty()).then(|| format!("{} passed", text::count(plain.len(), "check")));
        let parts: Vec<_> =
            passed.into_iter().chain(rest.iter().map(|it| format!("check {}", it.sentence()))).collect();
        if parts.is_empty() { "no checks ran".into() } else { text::line(&parts.join("; "), 1000) }
    }

    /// The comparison, while the task has nothing to do but wait for its baseline.
    pub fn awaited_baseline(&self) -> Option<&Comparison> {
        let waits = matches!(self.cursor, Cursor::Waiting(_, Wait::Baseline)) && self.paused_by.is_none();
        self.comparison.as_ref().filter(|_| waits)
    }
}

impl Turn<'_> {
    pub fn await_baseline(&mut self, comparison: Comparison) {
        self.task.cursor = Cursor::Waiting(comparison.stage.clone(), Wait::Baseline);
        self.task.comparison = Some(comparison);
    }

    pub fn run_baseline(&mut self, stage: &StageId) -> Result<(), Refusal> {
        if self.task.awaited_baseline().is_none_or(|comparison| comparison.base.is_some()) {
            return Err(Refusal::wrong_state("the task has no baseline to run"));
        }
        self.task.cursor = Cursor::Ready(stage.clone());
        Ok(())
    }

    pub fn hear_comparison(&mut self, stage: &Stage, own: &[CommandResult], it: Compared) -> Result<(), Refusal> {
        let awaited = self.task.awaited_baseline().is_some_and(|comparison| comparison.own == own);
        if !awaited || Some(&it.checked.commit) != self.task.commit() {
            return Err(Refusal::wrong_state("the task waits for another comparison"));
        }
        self.conclude_checks(stage, it);
        Ok(())
    }

    pub fn conclude_checks(&mut self, stage: &Stage, compared: Compared) {
        let (verdict, reason) = (compared.verdict(), compared.reason());
        (self.task.comparison, self.task.checked) = (None, Some(compared.checked));
        match verdict {
            Some(Verdict::Passed) => self.follow(stage, Judgement::new(Verdict::Passed, self.task.account_of_checks())),
            Some(verdict) => self.follow(stage, Judgement::new(verdict, reason).feedback(&compared.feedback)),
            None => {
                self.note(EventKind::Verdict, Some(&stage.name), format!("undecided: {reason}"));
                self.seek_consent(&stage.name, Consent::RedBase, reason, &compared.feedback);
            }
        }
    }

    pub(super) fn accept_red_checks(&mut self, stage: &Stage, by: &str) {
        let checks = self.task.checked.iter_mut().flat_map(|checked| &mut checked.checks);
        for check in checks.filter(|check| check.result == CheckResult::Undecided) {
            check.result = CheckResult::Accepted;
            check.detail = check.detail.take().map(|detail| format!("{detail}, and {by} accepted that"));
        }
        self.follow(stage, Judgement::new(Verdict::Passed, self.task.account_of_checks()));
    }
}
