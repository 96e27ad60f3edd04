//! Judging a push or a sync.

use super::{Case, Judgement, misreport};
use crate::{
    ids::Commit,
    task::{Conflict, Fault, Judge, PullRequest, Synced},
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

/// The task already holds the result.
pub(super) fn synced(case: &Case<'_>, synced: &Synced) -> Judgement {
    if let Some(Conflict { with, count, .. }) = &synced.conflict {
        let reason = format!("merging {with} leaves {}", text::count(*count as usize, "conflict"));
        return Judgement::new(Verdict::Conflict, &reason).feedback(&format!("There is a merge to finish: {reason}."));
    }
    let (head, base) = (case.task.commit().map_or("", Commit::short), synced.base.commit.short());
    let how = if synced.rebased { "rebased" } else { "based" };
    let reason = format!("the head is {head}, {how} on {base} of {}", synced.base.branch.as_deref().unwrap_or("HEAD"));
    // All of it is finished work, so an author that has nothing to add has not failed.
    Judgement::new(Verdict::Synced, reason).stamp(Judge::Author, true)
}
