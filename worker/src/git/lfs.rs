//! Git LFS. A mirror caches the objects that its remote serves, and git-lfs finds them from any directory
//! that borrows from the mirror, as it looks beside each folder that lends objects.
//!
//! On the worker, git-lfs never sees a work tree, and HEAD is unborn wherever it runs. So it reads no
//! `.lfsconfig`, which may be an agent's.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::ensure;
use bstr::ByteSlice;
use longshore_proto::v1::FailureKind;

use super::{Commit, Git, Store, blob_settings};
use crate::fault::Fault;

/// Within a git directory.
pub const OBJECTS: &str = "lfs/objects";

/// For git in the sandbox.
pub(super) const FILTER: &str = "[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n\
    process = git-lfs filter-process\nrequired = true\n";

/// For a checkout by the worker. It knows no remote, so it has only the objects that are on the disk.
const OFFLINE_FILTER: &str = "filter.lfs.process=unset GIT_WORK_TREE GIT_INDEX_FILE; cd /; exec git-lfs filter-process";

pub const MAX_POINTER_BYTES: usize = 1024;

/// The SHA-256 of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId(String);

pub struct Pointer {
    pub id: ObjectId,
    pub size: u64,
    /// One of the paths that it has had.
    pub path: PathBuf,
}

/// Where a commit's `.lfsconfig` says that objects are kept, if not with the repo.
#[derive(Default)]
pub struct Endpoint {
    pub(super) url: Option<String>,
    pub(super) push_url: Option<String>,
}

impl ObjectId {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let valid = text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        ensure!(valid, "{text:?} is not the id of an LFS object");
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Where the git directory `directory` keeps it.
    pub fn path_in(&self, directory: &Path) -> PathBuf {
        directory.join(OBJECTS).join(&self.0[..2]).join(&self.0[2..4]).join(&self.0)
    }
}

impl Endpoint {
    pub(super) async fn of(directory: &Path, commit: &Commit) -> anyhow::Result<Self> {
        let settings = blob_settings(directory, commit, ".lfsconfig").await?;
        let last = |key: &str| settings.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.clone());
        Ok(Self { url: last("lfs.url").or_else(|| last("remote.origin.lfsurl")), push_url: last("lfs.pushurl") })
    }
}

pub fn is_installed() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| which::which("git-lfs").is_ok());
    *FOUND
}

pub fn require() -> Result<(), Fault> {
    if is_installed() {
        return Ok(());
    }
    Err(Fault::new(FailureKind::SetupFailed, "the repo uses Git LFS, and git-lfs is not on the worker's PATH")
        .hint("install git-lfs on the worker and restart it"))
}

/// Whether the attributes of `commit` hand any path to LFS.
pub(super) async fn is_used(directory: &Path, commit: &Commit) -> anyhow::Result<bool> {
    let search = ["-qE", "-e", "^[^#]*[[:space:]]filter=lfs", commit.as_str(), "--", ":(glob)**/.gitattributes"];
    Ok(Git::local(directory, "grep")?.args(search).output().await?.status.success())
}

impl Git {
    /// Makes a checkout write LFS files. It fails at one whose object is missing, unless `pointers_may_stay`.
    pub fn smudging(self, pointers_may_stay: bool) -> Self {
        if !is_installed() {
            return self;
        }
        let lenience = format!("lfs.skipdownloaderrors={pointers_may_stay}");
        self.settings([OFFLINE_FILTER, "filter.lfs.required=true", "core.hooksPath=/dev/null", &lenience])
    }
}

impl Store {
    pub async fn uses_lfs(&self, commit: &Commit) -> anyhow::Result<bool> {
        is_used(self.directory(), commit).await
    }

    /// The pointers that `head` brings beyond the commits that are `known`.
    pub async fn lfs_pointers(&self, known: &[&Commit], head: &Commit) -> anyhow::Result<Vec<Pointer>> {
        let small = format!("--filter=blob:limit={MAX_POINTER_BYTES}");
        let list = ["--objects", &small, "--filter=object:type=blob", "--filter-provided-objects"];
        let blobs = self.git("rev-list")?.args(list).args([head.as_str(), "--not"]);
        let blobs = blobs.args(known.iter().map(|commit| commit.as_str())).args(["--"]).run().await?;
        let batch = self.git("cat-file")?.args(["--batch=%(objectsize) %(rest)"]).input(blobs).run().await?;
        let (mut rest, mut pointers) = (batch.as_slice(), Vec::new());
        while let Some((size, path, after)) = header(rest) {
            let (contents, after) = after.split_at_checked(size).unwrap_or((after, &[]));
            pointers.extend(pointer(contents, path));
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(pointers)
    }
}

fn header(batch: &[u8]) -> Option<(usize, &Path, &[u8])> {
    let (line, after) = batch.split_once_str("\n")?;
    let (size, path) = line.split_once_str(" ")?;
    Some((size.to_str().ok()?.parse().ok()?, path.to_path().ok()?, after))
}

pub fn pointer(contents: &[u8], path: &Path) -> Option<Pointer> {
    let fields = contents.to_str().ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1")?;
    let field = |key| fields.lines().find_map(|line| line.strip_prefix(key));
    let id = ObjectId::parse(field("oid sha256:")?).ok()?;
    Some(Pointer { id, size: field("size ")?.parse().ok()?, path: path.to_owned() })
}
