//! The sync stage: takes in what people pushed to the task's branch, then other tasks' branches, and then the base.
//! It checks nothing out, runs none of the repo's code and writes nothing to the remote.

mod base;
mod branch;

use longshore_proto::v1::{self as wire, FailureKind, SyncEvidence, SyncStep, attempt_result::Evidence};
use tokio::time::Instant;
use tracing::instrument;

use super::{Attempt, bundle, start::Start};
use crate::{
    fault::Fault,
    git::{Author, Branch, Commit, Merged, Stamp, Store},
};

const MAX_CONFLICTS: usize = 100;

struct Sync<'a> {
    attempt: &'a Attempt<'a>,
    start: &'a Start,
    store: &'a Store,
    step: &'a SyncStep,
    stamp: Stamp,
    head: Commit,
    /// The first ends the sync.
    conflict: Option<wire::Conflict>,
    rebased: bool,
}

#[instrument(name = "git.sync", skip_all)]
pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &SyncStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    let stamp = attempt.stamp(Author::new(&step.author_name, &step.author_email), &step.commit_subject);
    let (store, head) = (&start.store, start.commit.clone());
    let mut sync = Sync { attempt, start, store, step, stamp, head, conflict: None, rebased: false };

    // The base comes first, so that the branch brings only its own objects.
    let (mut base_branch, mut base_tip) = sync.base_tip(attempt.limit.began()).await?;
    let (tip, moved_meanwhile) = Box::pin(sync.fetch_branch()).await?;
    if moved_meanwhile {
        (base_branch, base_tip) = sync.base_tip(Instant::now()).await?;
    }
    Box::pin(sync.take_in_branch(tip.as_ref())).await?;
    Box::pin(sync.take_in_others()).await?;
    let name = base_branch.as_ref().map_or("the base", Branch::as_str);
    let base = Box::pin(sync.take_in_base(name, &base_tip)).await?;

    let Sync { head, conflict, rebased, .. } = sync;
    let lfs_objects = attempt.source.head.iter().flat_map(|work| work.lfs_objects.clone()).collect();
    let work = match head == base {
        true => None,
        false => Some(wire::Work { lfs_objects, ..bundle::pack(attempt, store, &base, &head, attempt.parcel).await? }),
    };
    let branch = base_branch.map(|branch| branch.to_string()).unwrap_or_default();
    let base = Some(wire::Base { branch, commit: base.to_string() });
    let tip = tip.map(|tip| tip.to_string()).unwrap_or_default();
    *evidence = Some(Evidence::Sync(SyncEvidence { work, base, tip, conflict, rebased }));
    Ok(())
}

impl Sync<'_> {
    /// `what` names `other` for people.
    async fn merge(&mut self, other: &Commit, what: &str, subject: &str) -> Result<(), Fault> {
        if self.store.descends(&self.head, other).await? {
            return Ok(());
        }
        let merged = self.store.merged(&self.start.base.commit, &self.head, other).await?;
        self.head = self.store.commit_tree(&merged.tree, &[&self.head, other], subject, &self.stamp).await?;
        self.record(merged, other, what, "merged").await;
        Ok(())
    }

    /// Makes what the head has changed since `from` one commit on `onto`.
    async fn carry(&mut self, from: &Commit, onto: &Commit, what: &str) -> Result<(), Fault> {
        let merged = self.store.carried(&self.start.base.commit, [from, &self.head, onto], &self.stamp).await?;
        self.head = match merged.conflicts.is_empty() && self.store.differences(onto, &merged.tree).await?.is_empty() {
            true => onto.clone(),
            false => self.store.commit_tree(&merged.tree, &[onto], "", &self.stamp).await?,
        };
        self.record(merged, onto, what, "moved the task's work to").await;
        Ok(())
    }

    async fn record(&mut self, Merged { mut conflicts, .. }: Merged, other: &Commit, what: &str, did: &str) {
        let count = conflicts.len() as u32;
        conflicts.truncate(MAX_CONFLICTS);
        conflicts.iter_mut().for_each(|text| self.attempt.log.redactor().text(text));
        for note in [format!("{did} {what} at {}", other.short())].iter().chain(&conflicts) {
            self.attempt.log.note(note).await;
        }
        let (with, commit) = (what.to_owned(), other.to_string());
        self.conflict = (count > 0).then_some(wire::Conflict { with, commit, count, messages: conflicts });
    }

    /// Whether the head has nothing but Longshore's own commits on top of the task's base.
    async fn is_all_own(&self) -> anyhow::Result<bool> {
        Ok(self.store.peoples_commits(&self.start.base.commit, &self.head, &self.stamp.task_id).await?.is_empty())
    }
}

fn blocked(message: String) -> Fault {
    Fault::new(FailureKind::SyncBlocked, message)
}
