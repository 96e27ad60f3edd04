//! One bare mirror a remote. It holds the branches that tasks start from, and never a task's own commits.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use longshore_proto::v1::FailureKind;
use longshore_runtime::digest::sha256;
use tokio::{
    sync::{Mutex, OnceCell},
    time::Instant,
};

use super::{
    Branch, Commit, Declared, Git, Keyring, Remote, directory, files,
    lfs::{self, Endpoint},
    remote::{Extent, Listing},
};
use crate::{
    disk::{self, blocking},
    fault::Fault,
};

/// Where fetches put their refs.
const BASES: &str = "refs/bases";

const MAX_REMEMBERED_BASES: usize = 64;

type Listed = Result<Arc<Listing>, Fault>;

/// A commit whose whole history the mirror has.
pub struct Base {
    pub commit: Commit,
    pub submodules: Vec<Declared>,
    pub uses_lfs: bool,
    pub lfs_endpoint: Endpoint,
    lfs_fetched: OnceCell<()>,
    /// Lines for a `packed-refs` file.
    pub(super) tags: Vec<u8>,
    /// Where history is cut, for a remote that is itself a shallow clone.
    pub(super) shallow: Vec<u8>,
}

pub struct Mirror {
    pub remote: Remote,
    directory: PathBuf,
    /// The last listing and when it was begun. Its failure is shared too, so that nobody waits twice.
    listing: Mutex<Option<(Instant, Extent, Listed)>>,
    /// Held while the directory is written.
    fetching: Mutex<()>,
    bases: Mutex<HashMap<Commit, Arc<Base>>>,
}

impl Mirror {
    /// What was fetched with one `owner`'s credentials is not there for another.
    pub fn new(mirrors: &Path, url: &str, owner: &str) -> Self {
        Self {
            remote: Remote::new(url),
            directory: mirrors.join(&sha256([url, owner].join("\n").as_bytes())[..24]),
            listing: Mutex::default(),
            fetching: Mutex::default(),
            bases: Mutex::default(),
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The tip of `branch`, or of the remote's HEAD, as it was at some moment after `since`.
    /// While the tip stays put this costs one `ls-remote`, which concurrent tasks share.
    pub async fn tip(
        &self,
        branch: Option<&Branch>,
        since: Instant,
        keyring: &impl Keyring,
    ) -> Result<(Option<Branch>, Arc<Base>), Fault> {
        let (branch, commit) = self.find(branch, since, keyring).await?;
        let fetch = async {
            let wanted = branch.as_ref().map_or("HEAD".to_owned(), Branch::reference);
            self.fetch(&wanted, keyring).await
        };
        let base = self.base(&commit, fetch).await?;
        Ok((branch, base))
    }

    /// Where a branch was at some moment after `since`, and whether it is the remote's default. Nothing is fetched.
    pub async fn look_up(
        &self,
        branch: &Branch,
        since: Instant,
        keyring: &impl Keyring,
    ) -> Result<(Option<Commit>, bool), Fault> {
        let listing = self.listing(Extent::WithHead, since, keyring).await?;
        Ok((listing.branches.get(branch).cloned(), listing.default_branch.as_ref() == Some(branch)))
    }

    /// A commit that the task is pinned to. The remote is asked only if the mirror lacks it.
    pub async fn pinned(
        &self,
        commit: &Commit,
        branch: Option<&Branch>,
        since: Instant,
        keyring: &impl Keyring,
    ) -> Result<Arc<Base>, Fault> {
        let fetch = async {
            if self.has(commit).await? || self.fetch(commit.as_str(), keyring).await.is_ok() {
                return Ok(commit.clone());
            }
            // Some servers give out only what a ref names.
            let listing = self.listing(Extent::WithHead, since, keyring).await?;
            if self.remote.tip(&listing, branch).is_ok() {
                self.fetch(&branch.map_or("HEAD".to_owned(), Branch::reference), keyring).await?;
            }
            if self.has(commit).await? {
                return Ok(commit.clone());
            }
            let message = format!("the base commit {commit} does not exist at {}", self.remote.shown());
            Err(Fault::new(FailureKind::BaseMissing, message).hint("push that commit, or enqueue the task anew"))
        };
        self.base(commit, fetch).await
    }

    /// Caches the LFS objects of `base`, if it has any. `endpoint` comes from a commit that no agent chose.
    pub async fn fetch_lfs(&self, base: &Base, endpoint: &Endpoint, keyring: &impl Keyring) -> Result<(), Fault> {
        if base.uses_lfs {
            base.lfs_fetched
                .get_or_try_init(|| self.remote.fetch_lfs(&self.directory, endpoint, &base.commit, keyring))
                .await?;
        }
        Ok(())
    }

    async fn find(
        &self,
        branch: Option<&Branch>,
        since: Instant,
        keyring: &impl Keyring,
    ) -> Result<(Option<Branch>, Commit), Fault> {
        if let Some(branch) = branch
            && let Some(commit) = self.listing(Extent::Branches, since, keyring).await?.branches.get(branch)
        {
            return Ok((Some(branch.clone()), commit.clone()));
        }
        // The hint for a branch that is missing begins with the default one.
        self.remote.tip(&*self.listing(Extent::WithHead, since, keyring).await?, branch)
    }

    async fn listing(&self, extent: Extent, since: Instant, keyring: &impl Keyring) -> Listed {
        // One lease's failure to get it is not for the others to share.
        let credential = keyring.credential(self.remote.url()).await?;
        let mut last = self.listing.lock().await;
        match &*last {
            Some((begun, listed, listing)) if *begun > since && (*listed >= extent || listing.is_err()) => {
                listing.clone()
            }
            _ => {
                let (begun, listing) = (Instant::now(), self.remote.list(&self.directory, extent, credential).await);
                last.insert((begun, extent, listing.map(Arc::new))).2.clone()
            }
        }
    }

    /// Runs `fetch` unless `commit` is known. It may bring a newer commit, where a branch has moved meanwhile.
    async fn base(
        &self,
        commit: &Commit,
        fetch: impl Future<Output = Result<Commit, Fault>>,
    ) -> Result<Arc<Base>, Fault> {
        let known = async || self.bases.lock().await.get(commit).cloned();
        if let Some(base) = known().await {
            return Ok(base);
        }
        let _fetching = self.fetching.lock().await;
        if let Some(base) = known().await {
            return Ok(base);
        }
        let (directory, like) = (self.directory.clone(), commit.clone());
        blocking(move || make_ready(&directory, &like)).await?;
        let base = Arc::new(Box::pin(self.describe(Box::pin(fetch).await?)).await?);
        let mut bases = self.bases.lock().await;
        if bases.len() >= MAX_REMEMBERED_BASES {
            bases.clear();
        }
        bases.insert(base.commit.clone(), base.clone());
        Ok(base)
    }

    async fn fetch(&self, wanted: &str, keyring: &impl Keyring) -> Result<Commit, Fault> {
        // A hashed name cannot clash as `a` and `a/b` would, after one has replaced the other.
        let local = format!("{BASES}/{}", &sha256(wanted.as_bytes())[..24]);
        self.remote.fetch(&self.directory, wanted, &local, keyring.credential(self.remote.url()).await?).await
    }

    /// An interrupted fetch can leave a commit without its files, so they are looked for too.
    async fn has(&self, commit: &Commit) -> anyhow::Result<bool> {
        let git =
            self.git("rev-list")?.args(["--quiet", "--objects", &format!("{commit}^{{commit}}"), "--not", "--all"]);
        Ok(git.output().await?.status.success())
    }

    async fn describe(&self, commit: Commit) -> Result<Base, Fault> {
        let tags = self.git("for-each-ref")?.args(["--format=%(objectname) %(refname)", "refs/tags"]).run();
        let (tags, submodules, uses_lfs, lfs_endpoint) = tokio::try_join!(
            tags,
            files::declared(&self.directory, &commit),
            lfs::is_used(&self.directory, &commit),
            Endpoint::of(&self.directory, &commit)
        )?;
        let shallow = match tokio::fs::read(self.directory.join("shallow")).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        Ok(Base { commit, submodules, uses_lfs, lfs_endpoint, lfs_fetched: OnceCell::new(), tags, shallow })
    }

    fn git(&self, verb: &'static str) -> anyhow::Result<Git> {
        Git::local(&self.directory, verb)
    }
}

/// Makes the directory, or removes the locks that a killed git left in it.
fn make_ready(directory: &Path, like: &Commit) -> io::Result<()> {
    // Until a fetch has worked, the directory may be half made, or made for ids of the wrong length.
    if !fs::read_dir(directory.join(BASES)).is_ok_and(|mut refs| refs.next().is_some()) {
        disk::remove(directory)?;
        return directory::create_bare(directory, like);
    }
    let mut folders = vec![directory.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "lock") {
                fs::remove_file(path)?;
            } else if path.starts_with(directory.join("refs")) && path.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}
