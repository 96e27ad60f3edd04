//! Git LFS objects that the remote may lack, on their way between a task and a person's clone.

use std::{collections::BTreeMap, fs, path::PathBuf};

use longshore_proto::v1::{ArtifactKind, GetArtifactRequest, Task};
use longshore_runtime::{
    digest::{self, MAX_ARTIFACT_BYTES, is_sha256},
    files::cannot,
    problem::Problem,
};

use crate::{Result, checkout::Checkout, command::transfer, link::Link, output::Output};

const MAX_OBJECTS: usize = 2000;
const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\n";

/// Puts the task's objects where git-lfs looks before it asks the remote.
pub async fn bring(output: &Output, link: &Link, clone: &Checkout, task: &Task) -> Result<()> {
    if task.lfs_objects.is_empty() {
        return Ok(());
    }
    let store = Store::of(clone).await?;
    for id in task.lfs_objects.iter().filter(|id| is_sha256(id) && !store.path(id).exists()) {
        let (task, kind, name) = (task.id.clone(), ArtifactKind::Lfs.into(), id.clone());
        let object = transfer::download(output, link, GetArtifactRequest { task, kind, name, attempt: None }).await?;
        store.put(id, &object.bytes)?;
    }
    if clone.git(["config", "filter.lfs.smudge"]).await.is_err() {
        let hint = "install git-lfs, and run `git lfs install` and `git lfs checkout`";
        output.warn("Git LFS is not set up here, so the task's large files are only pointers", Some(hint));
    }
    Ok(())
}

/// Makes artifacts of the objects that the commits up to `head` add, and answers with their ids.
pub async fn upload(link: &Link, clone: &Checkout, task: &Task, head: &str) -> Result<Vec<String>> {
    let pointers = new_pointers(clone, task.base_commit(), head).await?;
    if pointers.len() > MAX_OBJECTS {
        return Err(Problem::invalid(format!(
            "the commits add {} LFS objects, and 2,000 is the limit",
            pointers.len()
        ))
        .hint("push them, and enqueue a task with --base-branch"));
    }
    let store = Store::of(clone).await?;
    for (id, size) in pointers.iter().filter(|(id, _)| !task.lfs_objects.contains(id)) {
        if *size > MAX_ARTIFACT_BYTES {
            return Err(Problem::invalid(format!("the LFS object {id} is over the limit of 256 MiB"))
                .hint("`git lfs ls-files --long` names its file; leave that out"));
        }
        transfer::upload(link, &task.id, ArtifactKind::Lfs, id, store.get(clone, id, *size).await?).await?;
    }
    Ok(pointers.into_keys().collect())
}

/// Sizes by id. A pointer is a blob of less than 1 KiB.
async fn new_pointers(clone: &Checkout, base: &str, head: &str) -> Result<BTreeMap<String, u64>> {
    let list = ["--no-replace-objects", "rev-list", "--objects", "--no-object-names", "--filter=blob:limit=1024"];
    let only_blobs = ["--filter=object:type=blob", "--filter-provided-objects", head, "--not", base, "--"];
    let blobs = clone.pipe(&[&list[..], &only_blobs].concat(), b"").await?;
    let batch = clone.pipe(&["cat-file", "--batch=%(objectsize)"], &blobs).await?;
    let mut pointers = BTreeMap::new();
    let mut rest = &batch[..];
    while let Some((blob, after)) = next_blob(rest) {
        pointers.extend(pointer(blob));
        rest = after;
    }
    Ok(pointers)
}

/// Each is its size, a line break, its bytes and a line break.
fn next_blob(batch: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = batch.split_at(batch.iter().position(|&byte| byte == b'\n')?);
    let (blob, rest) = rest[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
    Some((blob, rest.get(1..)?))
}

fn pointer(blob: &[u8]) -> Option<(String, u64)> {
    let keys = str::from_utf8(blob).ok()?.strip_prefix(POINTER_START)?;
    let value = |key| keys.lines().find_map(|line| line.strip_prefix(key));
    Some((value("oid sha256:").filter(|id| is_sha256(id))?.to_owned(), value("size ")?.parse().ok()?))
}

/// A clone's `lfs/objects`.
struct Store(PathBuf);

impl Store {
    async fn of(clone: &Checkout) -> Result<Self> {
        let git_dir = PathBuf::from(clone.git(["rev-parse", "--path-format=absolute", "--git-common-dir"]).await?);
        Ok(Self(git_dir.join(clone.git(["config", "--default=lfs", "lfs.storage"]).await?).join("objects")))
    }

    fn folder(&self, id: &str) -> PathBuf {
        self.0.join(&id[..2]).join(&id[2..4])
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder(id).join(id)
    }

    fn put(&self, id: &str, bytes: &[u8]) -> Result<()> {
        let (path, draft) = (self.path(id), self.folder(id).join(format!("{id}.{}.tmp", std::process::id())));
        fs::create_dir_all(self.folder(id))
            .and_then(|()| fs::write(&draft, bytes))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(|error| cannot("write", &path, &error))
    }

    /// What the clone lacks, git-lfs fetches from its remote.
    async fn get(&self, clone: &Checkout, id: &str, size: u64) -> Result<Vec<u8>> {
        let pointer = format!("{POINTER_START}oid sha256:{id}\nsize {size}\n");
        let smudge = ["-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude=", "lfs", "smudge", id];
        let bytes = match fs::read(self.path(id)) {
            Ok(bytes) => bytes,
            Err(_) => clone.pipe(&smudge, pointer.as_bytes()).await.unwrap_or_default(),
        };
        // Where git-lfs is told to skip downloads, it prints the pointer and succeeds.
        Some(bytes).filter(|bytes| digest::sha256(bytes) == id).ok_or_else(|| {
            Problem::not_found(format!("the commits need the LFS object {id}, which is not here and cannot be fetched"))
                .hint("run this in the clone that made them, or install git-lfs and run `git lfs fetch`")
        })
    }
}
