//! What a checkout needs besides its commit: submodules, and LFS objects.
//!
//! The worker's credentials go only to URLs that the base names, or a submodule's commit that the base pins.
//! The task's commits, which are an agent's, say only where a submodule lies and at which commit.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use longshore_proto::v1::{FailureKind, lease::Step};

use super::{Attempt, repos::Repo, start::Start};
use crate::{
    disk::blocking,
    fault::Fault,
    git::{Base, Branch, Commit, Declared, Remote, lfs, url},
    worktree::{Layout, Nested},
};

const FETCHES_AT_ONCE: usize = 8;

pub struct Contents {
    pub layout: Arc<Layout>,
    pub base_layout: Arc<Layout>,
    /// As in `layout`.
    pub submodules: Vec<Submodule>,
    pub uses_lfs: bool,
}

pub struct Submodule {
    pub path: PathBuf,
    pub repo: Arc<Repo>,
    pub commit: Commit,
    /// What an agent finds as `origin/BRANCH`, to move the submodule to. Without a branch it is at `commit`.
    pub upstream: (Option<Branch>, Arc<Base>),
}

/// The submodules of one repo.
struct Level<'a> {
    attempt: &'a Attempt<'a>,
    remote: &'a Remote,
    path: &'a Path,
    trusted: &'a [Declared],
    with_upstream: bool,
}

impl Contents {
    pub async fn fetch(attempt: &Attempt<'_>, start: &Start) -> Result<Self, Fault> {
        let Start { repo, base, commit, store, .. } = start;
        let uses_lfs = match start.head.as_ref().and_then(|head| head.uses_lfs()) {
            Some(known) => known,
            None => base.uses_lfs || (!start.is_at_base() && store.uses_lfs(commit).await?),
        };
        if uses_lfs {
            lfs::require()?;
        }
        repo.mirror.fetch_lfs(base, &base.lfs_endpoint, attempt).await?;
        let lacks_lfs_objects = uses_lfs && !start.is_at_base() && lacks_lfs_objects(attempt, start).await?;

        let trusted = &base.submodules;
        let wanted =
            if start.is_at_base() || trusted.is_empty() { trusted.clone() } else { store.submodules(commit).await? };
        let with_upstream = matches!(&attempt.lease.step, Some(Step::Agent(step)) if step.writes);
        let top = Level { attempt, remote: &repo.mirror.remote, path: Path::new(""), trusted, with_upstream };
        let submodules = top.fetch(&wanted).await?;
        let base_layout = match wanted == *trusted {
            true => layout(&base.commit, &submodules, false),
            false => layout(&base.commit, &Level { with_upstream: false, ..top }.fetch(trusted).await?, false),
        };
        Ok(Self { layout: layout(commit, &submodules, lacks_lfs_objects), base_layout, submodules, uses_lfs })
    }
}

impl Level<'_> {
    fn fetch<'a>(&'a self, wanted: &'a [Declared]) -> BoxFuture<'a, Result<Vec<Submodule>, Fault>> {
        let each: Vec<_> = wanted.iter().map(|wanted| self.fetch_one(wanted)).collect();
        stream::iter(each).buffered(FETCHES_AT_ONCE).try_concat().boxed()
    }

    /// Answers with it, and then with those that it holds.
    async fn fetch_one(&self, wanted: &Declared) -> Result<Vec<Submodule>, Fault> {
        let (attempt, path) = (self.attempt, self.path.join(&wanted.path));
        let Some(trusted) = self.trusted.iter().find(|trusted| trusted.name == wanted.name) else {
            attempt.log.note(format!("the submodule {path:?} is not checked out, as the base does not have it")).await;
            return Ok(Vec::new());
        };
        // A forge serves the commits of a submodule's forks too, and the mirror is shared.
        if attempt.source.fork && wanted.commit != trusted.commit {
            attempt.log.note(format!("the submodule {path:?} is not checked out, as a fork has moved it")).await;
            return Ok(Vec::new());
        }
        let url = url::of_submodule(self.remote.url(), &trusted.url).ok_or_else(|| {
            let url = self.remote.redact(&trusted.url);
            Fault::new(
                FailureKind::SetupFailed,
                format!("the submodule {path:?} has the URL {url:?}, which is not a server"),
            )
            .hint("give it an HTTP or SSH URL in .gitmodules, or one that is relative to the repo's")
        })?;
        let repo = attempt.worker.repos.get(&url, attempt.source).await;
        let (mirror, branch, since) = (&repo.mirror, trusted.branch.as_ref(), attempt.limit.began());
        // A remote that is out of reach stops nothing while the mirror has the commit.
        let tip = if self.with_upstream { mirror.tip(branch, since, attempt).await.ok() } else { None };
        let fetch = async {
            let pinned = mirror.pinned(&trusted.commit, branch, since, attempt).await?;
            let base = mirror.pinned(&wanted.commit, branch, since, attempt).await?;
            mirror.fetch_lfs(&base, &pinned.lfs_endpoint, attempt).await?;
            Ok((pinned, base))
        };
        let (pinned, base) = fetch.await.map_err(|fault| of_submodule(&path, fault))?;

        let inner = Level { remote: &mirror.remote, path: &path, trusted: &pinned.submodules, ..*self };
        let held = inner.fetch(&base.submodules).await?;
        let own = Submodule { path, repo, commit: base.commit.clone(), upstream: tip.unwrap_or((None, base)) };
        Ok([own].into_iter().chain(held).collect())
    }
}

fn layout(commit: &Commit, submodules: &[Submodule], lacks_lfs_objects: bool) -> Arc<Layout> {
    let nested = |Submodule { path, repo, commit, .. }: &Submodule| Nested {
        path: path.clone(),
        mirror: repo.mirror.directory().to_owned(),
        commit: commit.clone(),
    };
    Arc::new(Layout { commit: commit.clone(), submodules: submodules.iter().map(nested).collect(), lacks_lfs_objects })
}

fn of_submodule(path: &Path, fault: Fault) -> Fault {
    let failure = fault.0;
    let message = |cause: &str| format!("cannot check out the submodule {path:?}: {cause}");
    match failure.kind() {
        FailureKind::BaseMissing => {
            Fault::new(FailureKind::SetupFailed, message(&failure.message.replacen("base commit", "commit", 1)))
                .hint("push that commit to the submodule's remote")
        }
        kind => Fault::new(kind, message(&failure.message)).hint(failure.hint),
    }
}

/// An agent may commit a pointer without its object, such as that of an old version, which the remote may have.
async fn lacks_lfs_objects(attempt: &Attempt<'_>, start: &Start) -> Result<bool, Fault> {
    let Start { repo, base, commit, store, .. } = start;
    let pointers = store.lfs_pointers(&[&base.commit], commit).await?;
    let places = [store.directory().to_owned(), repo.mirror.directory().to_owned()];
    let at_hand = move || pointers.iter().all(|pointer| places.iter().any(|place| pointer.id.path_in(place).exists()));
    if blocking(at_hand).await {
        return Ok(false);
    }
    let fetched = repo.mirror.remote.fetch_lfs(store.directory(), &base.lfs_endpoint, commit, attempt).await;
    if let Err(fault) = &fetched {
        attempt.log.note(format!("some of the task's LFS files stay pointers: {fault}")).await;
    }
    Ok(fetched.is_err())
}
