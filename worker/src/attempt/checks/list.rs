//! A check's list of tests: their ids, and their statuses over several runs.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use longshore_proto::v1::{
    TestCase, TestList,
    TestStatus::{Failed, Flaky, Passed, Skipped},
};
use longshore_runtime::digest::sha256;

use super::junit::Case;
use crate::{fault::one_line, redact::Redactor};

const MAX_TESTS: usize = 250_000;
const MAX_MESSAGE_BYTES: usize = 500;
const MAX_SUITE_BYTES: usize = 4 << 10;

/// It leaves room within 1 KiB for a hash and a number.
const MAX_NAME_BYTES: usize = 990;

/// Each calls the whole run after itself, and a parallel one adds the number of its shard.
const RUNNERS: [&str; 2] = ["pytest", "rspec"];

/// The class of every test in Node's reports.
const NO_CLASS: &str = "test";

/// The tests of one run, as they are read.
pub struct Listing<'a> {
    /// It differs between workers that have no sandbox.
    tree: String,
    redactor: &'a Redactor,
    tests: Vec<TestCase>,
    last_name: String,
    namesakes: HashMap<String, usize>,
    ids: HashSet<String>,
    /// Whether any test passed or failed by its own code.
    any_ran: bool,
}

impl<'a> Listing<'a> {
    pub fn new(tree: &Path, redactor: &'a Redactor) -> Self {
        let (tree, last_name) = (format!("{}/", tree.display()), String::new());
        Self {
            tree,
            redactor,
            tests: Vec::new(),
            last_name,
            namesakes: HashMap::new(),
            ids: HashSet::new(),
            any_ran: false,
        }
    }

    pub fn add(&mut self, case: Case) -> Result<(), String> {
        self.any_ran |= !case.is_error && case.status != Skipped;
        let name = self.name(&case);
        let previous = std::mem::replace(&mut self.last_name, name.clone());
        // Pytest lists a test that failed a second time if its teardown fails too.
        if case.is_error && previous == name && self.tests.last().is_some_and(|last| last.status() == Failed) {
            return Ok(());
        }
        if self.tests.len() == MAX_TESTS {
            return Err(format!("brings the list to over {MAX_TESTS} tests"));
        }
        let mut id = name.clone();
        while !self.ids.insert(id.clone()) {
            let number = self.namesakes.entry(name.clone()).and_modify(|number| *number += 1).or_insert(2);
            id = format!("{name} #{number}");
        }
        let mut message = self.plain(&case.message);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        self.tests.push(TestCase { id, status: case.status.into(), message });
        Ok(())
    }

    /// The first, if errors kept every test from running, as when pytest stops at a file that it cannot import.
    pub fn only_errors(&self) -> Option<&TestCase> {
        self.tests.iter().find(|test| !self.any_ran && test.status() == Failed)
    }

    /// `None` without a test.
    pub fn finish(self) -> Option<TestList> {
        (!self.tests.is_empty()).then_some(TestList { tests: self.tests })
    }

    fn name(&self, Case { suites, file, class, name, .. }: &Case) -> String {
        let is_a_runner = |suite: &&str| RUNNERS.contains(&suite.trim_end_matches(|it: char| it.is_ascii_digit()));
        let suites = suites.iter().map(|suite| &suite[..suite.floor_char_boundary(MAX_SUITE_BYTES)]);
        let class = Some(class.as_str()).filter(|class| *class != NO_CLASS);
        let parts = [file.as_str()].into_iter().chain(suites.skip_while(is_a_runner)).chain(class).chain([&**name]);
        let mut parts: Vec<_> = parts.map(|part| self.plain(part)).filter(|part| !part.is_empty()).collect();
        parts.dedup();
        match parts.join("::") {
            whole if whole.is_empty() => "(unnamed)".to_owned(),
            whole if whole.len() <= MAX_NAME_BYTES => whole,
            whole => {
                format!("{}…{:.12}", &whole[..whole.floor_char_boundary(MAX_NAME_BYTES)], sha256(whole.as_bytes()))
            }
        }
    }

    /// Secrets are masked before any cut, after which they would not be recognised.
    fn plain(&self, text: &str) -> String {
        let mut text = anstream::adapter::strip_str(text).to_string();
        self.redactor.text(&mut text);
        one_line(&text.replace(&self.tree, ""))
    }
}

pub fn has_failure(list: &TestList) -> bool {
    list.tests.iter().any(|test| test.status() == Failed)
}

/// Adds a later run to the earlier ones. A test that has both passed and failed is flaky, in whichever order.
///
/// A retry may run only some of the tests, so the others stay. But where it passed, a failure that it does not list
/// was no test, such as a file that did not load, or else is a test that has vanished.
pub fn merge(merged: &mut TestList, later: TestList, later_failed: bool) {
    let mut earlier: HashMap<_, _> = merged.tests.iter().enumerate().map(|(at, test)| (test.id.clone(), at)).collect();
    for test in later.tests {
        let Some(known) = earlier.remove(&test.id).map(|at| &mut merged.tests[at]) else {
            merged.tests.push(test);
            continue;
        };
        let status = match (known.status(), test.status()) {
            (status, Skipped) | (Skipped, status) => status,
            (Passed, Passed) => Passed,
            (Failed, Failed) => Failed,
            _ => Flaky,
        };
        known.set_status(status);
        if !test.message.is_empty() {
            known.message = test.message;
        }
    }
    merged.tests.retain(|test| later_failed || test.status() != Failed || !earlier.contains_key(&test.id));
}
