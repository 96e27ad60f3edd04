//! The commit that an attempt starts from: the base from the remote, and the task's own commits from the server.

use std::sync::Arc;

use longshore_proto::v1::{self, FailureKind};

use super::{Attempt, repos::Repo};
use crate::{
    disk::Scratch,
    fault::Fault,
    git::{Base, Branch, Commit, Store},
};

pub struct Start {
    pub repo: Arc<Repo>,
    pub base: Arc<Base>,
    pub base_branch: Option<Branch>,
    pub commit: Commit,
    pub store: Store,
    /// The attempt's own, which programs see only parts of.
    pub folder: Scratch,
}

impl Start {
    pub async fn fetch(attempt: &Attempt<'_>) -> Result<Self, Fault> {
        let Attempt { worker, source, limit, .. } = attempt;
        let invalid = |error| {
            Fault::new(FailureKind::BaseMissing, format!("the base cannot exist: {error}"))
                .hint("enqueue the task anew with a base that the repo has")
        };
        let named = optional(&source.base_branch, Branch::parse).map_err(invalid)?;
        let repo = worker.repos.get(&source.url).await;
        let (base_branch, base) = match optional(&source.base_commit, Commit::parse).map_err(invalid)? {
            Some(commit) => (named.clone(), repo.mirror.pinned(&commit, named.as_ref(), limit.began()).await?),
            None => repo.mirror.tip(named.as_ref(), limit.began()).await?,
        };

        let folder = Scratch::under(&worker.transient);
        let store = Store::create(folder.path().join("store"), &repo.mirror, base.clone()).await?;
        let head = source.head.clone().unwrap_or_default();
        let commit = optional(&head.commit, Commit::parse)?.unwrap_or_else(|| base.commit.clone());
        if commit != base.commit {
            let bundle = folder.path().join("start.bundle");
            attempt.download(&head.bundle_sha256, &bundle).await?;
            store.unbundle(&bundle).await?;
        }
        Ok(Self { repo, base, base_branch, commit, store, folder })
    }

    pub fn is_at_base(&self) -> bool {
        self.commit == self.base.commit
    }

    pub fn reported_base(&self) -> v1::Base {
        let branch = self.base_branch.as_ref().map(Branch::to_string).unwrap_or_default();
        v1::Base { branch, commit: self.base.commit.to_string() }
    }
}

/// The protocol leaves a name empty where there is none.
pub fn optional<T>(text: &str, parse: fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}
