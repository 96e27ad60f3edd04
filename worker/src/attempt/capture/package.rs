//! Puts what another worker needs of a commit in a parcel: the bundle, the diff and the new LFS objects.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::FutureExt;
use longshore_proto::v1::{ArtifactKind, Work};
use longshore_runtime::digest::MAX_ARTIFACT_BYTES;

use super::{
    Capture, NotSaved, Saved,
    limits::{MAX_LFS_OBJECTS, too_large},
};
use crate::{
    attempt::{bundle, watches},
    disk::blocking,
    fault::Fault,
    git::{Commit, Store, lfs::Pointer},
    link::Parcel,
    worktree::Folder,
};

impl Capture<'_> {
    /// `sources` are the git directories in which git-lfs may have put new objects.
    pub(super) async fn package(
        &self,
        store: &Store,
        head: &Commit,
        sources: &[PathBuf],
        parcel: &Parcel,
    ) -> Result<Saved, Fault> {
        let base = &self.start.base.commit;
        let (known, search) = (self.attempt.log.redactor().masks(), self.start.search(store, head, sources));
        let exposure = Box::pin(search.run(&known)).await?;
        let head = &match &exposure {
            Some(exposure) => Box::pin(search.remove(exposure, &self.stamp)).await?,
            None => head.clone(),
        };
        let hits = async { Ok(watches::hits(self.attempt, self.start, store, head).await?) }.boxed();
        let (packed, hits) = tokio::try_join!(bundle::pack(self.attempt, store, base, head, parcel), hits)?;
        let (lfs_objects, not_saved) = self.add_lfs_objects(store, head, sources, parcel).await?;
        let (work, unresolved) = (Work { lfs_objects, ..packed }, self.unresolved(store, head).await?);
        Ok(Saved { identity: None, store: None, work, hits, not_saved, exposure: exposure.map(Arc::new), unresolved })
    }

    /// What is left of the conflicts that the attempt started with.
    pub(super) async fn unresolved(&self, store: &Store, head: &Commit) -> anyhow::Result<Option<String>> {
        if self.start.merging { Box::pin(store.unresolved(&self.start.base.commit, head)).await } else { Ok(None) }
    }

    /// For a task that has moved to a new base or whose commits hold a secret, and so has new work even without an edit.
    pub(super) async fn package_start(&self, parcel: &Parcel) -> Result<Saved, Fault> {
        match &self.kept.work {
            Some(saved) if saved.work.commit == self.start.commit.as_str() => Ok(saved.clone()),
            _ => self.package(&self.start.store, &self.start.commit, &[], parcel).await,
        }
    }

    async fn add_lfs_objects(
        &self,
        store: &Store,
        head: &Commit,
        sources: &[PathBuf],
        parcel: &Parcel,
    ) -> Result<(Vec<String>, NotSaved), Fault> {
        let (mut ids, mut not_saved) = (Vec::new(), NotSaved::new());
        let places = sources.to_vec();
        // Git-lfs makes this folder whenever it stores a file.
        let has_run = move || {
            places.iter().any(|place| Folder::open(place).and_then(|it| it.reach(Path::new("lfs/tmp"))).is_ok())
        };
        if !self.contents.uses_lfs && !blocking(has_run).await {
            return Ok((ids, not_saved));
        }
        let last = self.kept.work.iter().map(|saved| &saved.work);
        let sent: Vec<_> = self.attempt.source.head.iter().chain(last).flat_map(|work| &work.lfs_objects).collect();
        for pointer in store.lfs_pointers(&self.start.published(), head).await? {
            let id = pointer.id.as_str().to_owned();
            if ids.contains(&id)
                || tokio::fs::try_exists(pointer.id.path_in(self.start.repo.mirror.directory())).await?
            {
                continue;
            }
            if ids.len() == MAX_LFS_OBJECTS {
                let message = format!("the task's commits need over {MAX_LFS_OBJECTS} new LFS objects");
                return Err(too_large(message));
            }
            if sent.contains(&&id) || add_object(&pointer, sources, parcel).await? {
                ids.push(id);
            } else {
                not_saved.insert(pointer.path, format!("only the pointer to its LFS object {id:.10} is saved"));
            }
        }
        Ok((ids, not_saved))
    }
}

/// Answers whether a source has the object, whole and within the limit.
async fn add_object(pointer: &Pointer, sources: &[PathBuf], parcel: &Parcel) -> Result<bool, Fault> {
    for source in sources.iter().filter(|_| pointer.size <= MAX_ARTIFACT_BYTES) {
        let (source, path) = (source.clone(), pointer.id.path_in(Path::new("")));
        let Ok(file) = blocking(move || Folder::open(&source)?.file(&path)).await else { continue };
        if parcel.add(ArtifactKind::Lfs, pointer.id.as_str(), file.take(pointer.size)).await? == pointer.id.as_str() {
            return Ok(true);
        }
    }
    Ok(false)
}
