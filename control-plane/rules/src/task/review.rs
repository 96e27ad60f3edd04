//! What a reviewer said of a commit.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::ids::Commit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub commit: Commit,
    pub approved: bool,
    pub summary: String,
    pub findings: Vec<Finding>,
    pub criteria: Vec<Criterion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub title: String,
    pub blocking: bool,
    pub body: Option<String>,
    pub path: Option<String>,
    /// In the reviewed commit, from 1.
    pub line: Option<u32>,
}

/// The answer to one of the brief's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub number: u32,
    pub met: bool,
    pub evidence: String,
}

impl Task {
    /// That of the current commit.
    pub fn review(&self) -> Option<&Review> {
        self.review.as_ref().filter(|review| Some(&review.commit) == self.commit())
    }
}

impl Review {
    /// What stands against the work, as a Markdown list.
    pub fn objections(&self) -> String {
        let unmet = self.criteria.iter().filter(|criterion| !criterion.met);
        let unmet = unmet.map(|it| format!("- Criterion {} is not met: {}\n", it.number, indented(&it.evidence)));
        unmet.chain(self.findings.iter().map(Finding::listed)).collect()
    }
}

impl Finding {
    fn listed(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = self.path.as_ref().map(|path| format!(" ({path}{line})")).unwrap_or_default();
        let body = self.body.as_deref().map(|body| format!("\n  {}", indented(body))).unwrap_or_default();
        format!("- {}{place}{}{body}\n", self.title, if self.blocking { " [blocking]" } else { "" })
    }
}

fn indented(text: &str) -> String {
    text.replace('\n', "\n  ")
}
