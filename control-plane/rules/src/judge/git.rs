//! Judging a push or a sync.

use super::{Case, Judgement, misreport};
use crate::{
    ids::Commit,
    task::{Fault, PullRequest},
    text,
    workflow::Verdict,
};

pub(super) fn pushed(case: &Case<'_>, commit: Commit) -> Result<Judgement, Fault> {
    let task = case.task;
    if task.commit() != Some(&commit) {
        return Err(misreport(&format!("word of pushing {}, which is not the task's commit", commit.short())));
    }
    let checked = task.account_of_checks();
    let verdict =
        if task.target.pull_request == PullRequest::Unavailable { Verdict::Pushed } else { Verdict::Proposed };
    let reason = format!("pushed {} to {}; {checked}", commit.short(), task.target.branch);
    Ok(Judgement { tip: Some(commit), ..Judgement::new(verdict, reason) })
}

pub(super) fn synced(tip: Option<Commit>) -> Judgement {
    Judgement { tip, ..Judgement::new(Verdict::Synced, "the branch is level with its base") }
}

pub(super) fn conflict(paths: &[String]) -> Judgement {
    let reason = format!("the base conflicts with the branch in {}", text::count(paths.len(), "file"));
    Judgement::new(Verdict::Conflict, reason)
        .feedback(&format!("Merge the base, which conflicts in:\n{}", paths.join("\n")))
}
