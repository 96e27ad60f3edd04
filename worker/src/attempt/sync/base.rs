//! Bringing the head level with its base branch.

use longshore_proto::v1::FailureKind;
use tokio::time::Instant;

use super::{Sync, blocked};
use crate::{
    attempt::start::optional,
    fault::Fault,
    git::{Branch, Commit},
};

impl Sync<'_> {
    pub(super) async fn base_tip(&self, since: Instant) -> Result<(Option<Branch>, Commit), Fault> {
        match self.start.repo.mirror.tip(self.start.base_branch.as_ref(), since, self.attempt).await {
            Ok((branch, base)) => Ok((branch, base.commit.clone())),
            Err(fault) if fault.0.kind() == FailureKind::BaseMissing => {
                Err(blocked(fault.0.message).hint("restore that branch, or give the pull request another base"))
            }
            Err(fault) => Err(fault),
        }
    }

    /// Answers with the task's new base: the commit from which a forge shows the head's changes.
    pub(super) async fn take_in_base(&mut self, name: &str, tip: &Commit) -> Result<Commit, Fault> {
        let (step, pinned) = (self.step, &self.start.base.commit);
        if let Some(dropped) = self.dropped_base(tip).await? {
            if step.may_rebase && dropped == *pinned && self.conflict.is_none() && self.is_all_own().await? {
                self.rebased = true;
                self.carry(pinned, tip, name).await?;
                return Ok(tip.clone());
            }
            if !step.may_outgrow_base {
                let (dropped, branch) = (dropped.short(), &step.branch);
                let message = format!(
                    "{name} was rewritten without {dropped}, which merging {branch} would bring back, and Longshore \
                     does not rebase people's commits"
                );
                return Err(Fault::new(FailureKind::BranchRewritten, message)
                    .hint(format!("rebase {branch} on {name} and push it; an answer takes the branch as it is")));
            }
        }
        let shared = self.store.merge_base(&self.head, tip).await?.ok_or_else(|| {
            blocked(format!("{} and {name} share no history", step.branch)).hint("rebase it, or give it another base")
        })?;
        // A head that the base has taken in has nothing to gain from it.
        if !step.merge_base || self.conflict.is_some() || shared == self.head {
            return Ok(shared);
        }
        self.merge(tip, name, &format!("Merge {name} into {}", step.branch)).await?;
        Ok(tip.clone())
    }

    /// A commit that the task was based on and the head still has, but the base branch does not.
    async fn dropped_base(&self, tip: &Commit) -> anyhow::Result<Option<Commit>> {
        let pinned = optional(&self.attempt.source.base_commit, Commit::parse)?;
        for base in optional(&self.step.left_base, Commit::parse)?.into_iter().chain(pinned) {
            if !self.store.descends(tip, &base).await? && self.store.descends(&self.head, &base).await? {
                return Ok(Some(base));
            }
        }
        Ok(None)
    }
}
