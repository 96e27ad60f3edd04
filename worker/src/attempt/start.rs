//! The commit that an attempt starts from: the base from the remote, and the task's own commits from the server.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use longshore_proto::v1::{self, AgentStep, FailureKind, Work, lease::Step};

use super::{Attempt, heads::Head, repos::Repo};
use crate::{
    disk::Scratch,
    fault::Fault,
    git::{Author, Base, Branch, Commit, Stamp, Store, lfs::ObjectId},
    redact::{Exposure, Search},
};

const DOWNLOADS_AT_ONCE: usize = 8;

pub struct Start {
    pub repo: Arc<Repo>,
    pub base: Arc<Base>,
    pub base_branch: Option<Branch>,
    /// The task's base, if that is gone. Then `commit` is the task's diff on top of `base`.
    pub lost_base: Option<Commit>,
    pub commit: Commit,
    /// The tip of the task's branch, where `commit` descends from it. It may hold people's commits.
    pub pushed: Option<Commit>,
    /// `commit` is a merge with conflicts, which an agent's edits become a part of.
    pub merging: bool,
    pub store: Store,
    /// Where the store has the task's commits from.
    pub head: Option<Arc<Head>>,
    /// The task's own, which are in the store.
    pub lfs_objects: Vec<ObjectId>,
    /// The attempt's own, which programs see only parts of.
    pub folder: Scratch,
}

impl Start {
    pub async fn fetch(attempt: &Attempt<'_>) -> Result<Self, Fault> {
        let Attempt { worker, lease, source, limit, .. } = attempt;
        let invalid = |error| {
            Fault::new(FailureKind::BaseMissing, format!("the base cannot exist: {error}"))
                .hint("enqueue the task anew with a base that the repo has")
        };
        let named = optional(&source.base_branch, Branch::parse).map_err(invalid)?;
        let pinned = optional(&source.base_commit, Commit::parse).map_err(invalid)?;
        let author = match &lease.step {
            Some(Step::Agent(step)) if step.writes && source.head.is_some() => Some(step),
            _ => None,
        };
        let repo = worker.repos.get(&source.url, source).await;
        let tip = || repo.mirror.tip(named.as_ref(), limit.began(), attempt);
        let ((base_branch, base), lost_base) = match pinned {
            None => (tip().await?, None),
            Some(commit) => match repo.mirror.pinned(&commit, named.as_ref(), limit.began(), attempt).await {
                Err(fault) if fault.0.kind() == FailureKind::BaseMissing && author.is_some() => {
                    (tip().await?, Some(commit))
                }
                base => ((named.clone(), base?), None),
            },
        };

        let mut start = Self::on_base(attempt, repo, base, base_branch).await?;
        start.lost_base = lost_base;
        if let Some(head) = &source.head {
            start.commit = match start.lost_base.as_ref().zip(author) {
                Some((lost, step)) => start.replay(attempt, head, lost, step).await?,
                None => start.unbundle(attempt, head).await?,
            };
            start.lfs_objects = head.lfs_objects.iter().map(|id| ObjectId::parse(id)).collect::<Result<_, _>>()?;
            start.download_lfs_objects(attempt).await?;
        }
        if let Some(pushed) = optional(&source.pushed, Commit::parse)?
            && start.store.descends(&start.commit, &pushed).await?
        {
            start.pushed = Some(pushed);
        }
        start.merging = source.merging && author.is_some() && !start.published().contains(&&start.commit);
        if start.merging {
            Box::pin(start.fetch_lfs_of_both_sides(attempt)).await?;
        }
        Ok(start)
    }

    /// The same attempt without the task's commits.
    pub async fn at_base(&self, attempt: &Attempt<'_>) -> Result<Self, Fault> {
        Self::on_base(attempt, self.repo.clone(), self.base.clone(), self.base_branch.clone()).await
    }

    async fn on_base(
        attempt: &Attempt<'_>,
        repo: Arc<Repo>,
        base: Arc<Base>,
        base_branch: Option<Branch>,
    ) -> Result<Self, Fault> {
        let folder = Scratch::under(&attempt.worker.transient);
        let store = Store::create(folder.path().join("store"), repo.mirror.directory(), base.clone()).await?;
        let commit = base.commit.clone();
        Ok(Self {
            repo,
            base,
            base_branch,
            lost_base: None,
            commit,
            pushed: None,
            merging: false,
            store,
            head: None,
            lfs_objects: Vec::new(),
            folder,
        })
    }

    pub fn is_at_base(&self) -> bool {
        self.commit == self.base.commit
    }

    /// The commits under `commit` that the remote has.
    pub fn published(&self) -> Vec<&Commit> {
        self.pushed.iter().filter(|pushed| **pushed != self.base.commit).chain([&self.base.commit]).collect()
    }

    /// For secrets in the commits up to `head`. `sources` are other git directories with LFS objects.
    pub fn search<'a>(&'a self, store: &'a Store, head: &'a Commit, sources: &[PathBuf]) -> Search<'a> {
        let own = [self.store.directory(), self.repo.mirror.directory()].map(Path::to_owned);
        Search { store, base: &self.base.commit, published: self.published(), head, places: [sources, &own].concat() }
    }

    /// What the commits that the attempt starts with hold of the secrets that are known now.
    pub async fn exposure(&self, attempt: &Attempt<'_>) -> anyhow::Result<Option<Exposure>> {
        Box::pin(self.search(&self.store, &self.commit, &[]).run(&attempt.log.redactor().masks())).await
    }

    /// The base that the task has until this attempt's work is accepted.
    pub fn reported_base(&self) -> v1::Base {
        self.on_the_wire(self.lost_base.as_ref().unwrap_or(&self.base.commit))
    }

    pub fn new_base(&self) -> Option<v1::Base> {
        self.lost_base.is_some().then(|| self.on_the_wire(&self.base.commit))
    }

    fn on_the_wire(&self, commit: &Commit) -> v1::Base {
        let branch = self.base_branch.as_ref().map(Branch::to_string).unwrap_or_default();
        v1::Base { branch, commit: commit.to_string() }
    }

    async fn unbundle(&mut self, attempt: &Attempt<'_>, head: &Work) -> Result<Commit, Fault> {
        let commit = Commit::parse(&head.commit)?;
        if commit != self.base.commit {
            let known = attempt.worker.heads.get(attempt, head);
            self.store.adopt(&known.unpacked(attempt, self, head).await?.store).await?;
            self.head = Some(known);
        }
        Ok(commit)
    }

    async fn replay(
        &self,
        attempt: &Attempt<'_>,
        head: &Work,
        lost: &Commit,
        step: &AgentStep,
    ) -> Result<Commit, Fault> {
        let diff = self.folder.path().join("start.diff");
        attempt.download(&head.diff_sha256, &diff).await?;
        let gone = format!("the base commit {} is gone from {}", lost.short(), self.repo.mirror.remote.shown());
        let tip =
            format!("{} at {}", self.base_branch.as_ref().map_or("HEAD", Branch::as_str), self.base.commit.short());
        match self.store.replay(File::open(diff)?, &self.base.commit, &stamp(attempt, step)).await? {
            Ok(commit) => {
                attempt.log.note(format!("{gone}, so the task's diff is applied to {tip}")).await;
                Ok(commit)
            }
            Err(reason) => {
                let message = format!("{gone}, and the task's diff does not apply to {tip}: {reason}");
                Err(Fault::new(FailureKind::BaseMissing, message).hint(
                    "push that commit again and run `longshore task resume`, or take the work with `longshore task diff`",
                ))
            }
        }
    }

    /// An agent can only choose between two versions of a file if it has both. The base's are in the mirror.
    async fn fetch_lfs_of_both_sides(&mut self, attempt: &Attempt<'_>) -> Result<(), Fault> {
        let (base, directory) = (&self.base, self.store.directory());
        for side in self.store.parents(&self.commit).await? {
            let pointers = self.store.lfs_pointers(&[&base.commit], &side).await?;
            let mut lacking: Vec<_> = pointers.into_iter().map(|pointer| pointer.id).collect();
            lacking.retain(|id| !self.lfs_objects.contains(id));
            if !lacking.is_empty()
                && let Err(fault) =
                    self.repo.mirror.remote.fetch_lfs(directory, &base.lfs_endpoint, &side, attempt).await
            {
                attempt.log.note(format!("some LFS files of {} stay pointers: {fault}", side.short())).await;
            }
            self.lfs_objects.extend(lacking.into_iter().filter(|id| id.path_in(directory).exists()));
        }
        Ok(())
    }

    async fn download_lfs_objects(&self, attempt: &Attempt<'_>) -> Result<(), Fault> {
        let download = |id: ObjectId| async move {
            let path = id.path_in(self.store.directory());
            tokio::fs::create_dir_all(path.with_file_name("")).await?;
            Ok(attempt.download(id.as_str(), &path).await?)
        };
        stream::iter(self.lfs_objects.clone()).map(download).buffer_unordered(DOWNLOADS_AT_ONCE).try_collect().await
    }
}

pub fn stamp(attempt: &Attempt<'_>, step: &AgentStep) -> Stamp {
    attempt.stamp(Author::new(&step.author_name, &step.author_email), &step.commit_subject)
}

/// The protocol leaves a name empty where there is none.
pub fn optional<T>(text: &str, parse: fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}
