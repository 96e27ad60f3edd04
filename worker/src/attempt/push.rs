//! The push stage: exactly the lease's commit, by compare-and-swap.

use longshore_proto::v1::{FailureKind, PushEvidence, PushStep, attempt_result::Evidence};
use tracing::instrument;

use super::{
    Attempt,
    start::{Start, optional},
    watches,
};
use crate::{
    fault::Fault,
    git::{Branch, Commit, Keyring},
};

#[instrument(name = "git.push", skip_all)]
pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &PushStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    start.repo.worktrees.release(&attempt.lease.task_id);
    let branch =
        Branch::parse(&step.branch).map_err(|error| Fault::new(FailureKind::PushRefused, error.to_string()))?;
    let expected = optional(&step.expected_tip, Commit::parse)?;
    let remote = &start.repo.mirror.remote;
    if let Some(tip) = expected.as_ref().filter(|_| start.pushed.is_none() && !step.replaces) {
        let message = format!("the task's commits lack {}, which is the tip of {branch}", tip.short());
        return Err(Fault::new(FailureKind::BranchMoved, message).hint("merge it, and resume the task from the result"));
    }
    if step.had_conflicts
        && let Some(commit) = start.store.commit_with_markers(&start.commit, &start.published()).await?
    {
        return Err(Fault::new(FailureKind::PushRefused, format!("commit {} has conflict markers", commit.short()))
            .hint("make the resolution a part of the merge with `git commit --amend`, and `longshore task resume --from` it"));
    }
    // A secret may be newer than the commits, and a person's commits have not been through a capture.
    if let Some(exposure) = start.exposure(attempt).await? {
        return Err(exposure.fault());
    }
    let commit = start.commit.to_string();
    let mut held = watches::hits(attempt, start, &start.store, &start.commit).await?;
    held.retain(|hit| !step.cleared.contains(&hit.digest));
    if let Some(path) = held.iter().flat_map(|hit| &hit.paths).next() {
        attempt.log.note(format!("nothing is pushed, since the change to {path:?} is not cleared")).await;
        *evidence = Some(Evidence::Push(PushEvidence { commit, held }));
        return Ok(());
    }
    let credential = attempt.credential(remote.url()).await?;

    // A branch never points to an object that the remote lacks.
    if !start.lfs_objects.is_empty() {
        remote.push_lfs(start.store.directory(), &start.base.lfs_endpoint, &start.lfs_objects, attempt).await?;
    }
    attempt.worker.bulk.renew(&attempt.lease.attempt_id).await?;
    remote.push(start.store.directory(), &start.commit, &branch, expected.as_ref(), credential).await?;

    *evidence = Some(Evidence::Push(PushEvidence { commit, held }));
    attempt.log.note(format!("pushed {} to {branch} at {}", start.commit.short(), remote.shown())).await;
    Ok(())
}
