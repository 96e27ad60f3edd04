//! Hidden lines by which Longshore knows its own words. An agent's never begin a line, so it can write none.

use std::ops::Range;

use uuid::Uuid;

use crate::ids::{Commit, TaskId};

const ANY: &str = "<!-- longshore:";
const START: &str = "<!-- longshore:task ";
pub(super) const END: &str = "<!-- longshore:end -->";
pub(super) const FINDING: &str = "<!-- longshore:finding -->";

pub(super) fn start(id: TaskId) -> String {
    format!("{START}{} Longshore rewrites this part. Write above it, or below its end. -->", id.0)
}

pub(super) fn review(id: TaskId, commit: &Commit) -> String {
    format!("{ANY}review {} {} -->", id.0, commit.as_str())
}

pub(super) fn comment(id: TaskId) -> String {
    format!("{ANY}comment {} -->", id.0)
}

/// The task that a pull request's body names.
pub fn task_of(body: &str) -> Option<TaskId> {
    body.lines().find_map(|line| Uuid::try_parse(line.strip_prefix(START)?.split(' ').next()?).ok()).map(TaskId)
}

/// A person can type a marker too, so the author is for the caller to check.
pub fn is_review_of(body: &str, id: TaskId, commit: &Commit) -> bool {
    let marker = review(id, commit);
    body.lines().any(|line| line.trim_end() == marker)
}

/// Whether Longshore wrote this, even through the account of a person who comments too.
pub fn is_ours(body: &str) -> bool {
    body.lines().any(|line| line.starts_with(ANY))
}

/// From the start of one marker to the end of the other. Where a person has deleted the second, there is no
/// telling whose the lines after the first are, so the part is that marker alone.
pub(super) fn own_part(body: &str) -> Option<Range<usize>> {
    let mut lines = body.split_inclusive('\n').scan(0, |next, line| {
        let start = std::mem::replace(next, *next + line.len());
        Some(start..start + line.trim_end().len())
    });
    let first = lines.find(|line| body[line.clone()].starts_with(START))?;
    let last = lines.find(|line| body[line.clone()].starts_with(END));
    Some(first.start..last.map_or(first.end, |last| last.start + END.len()))
}
