//! Puts commits in a parcel, as a bundle and as a diff.

use std::{fs::File, sync::Arc};

use longshore_proto::v1::{ArtifactKind, Work};
use longshore_runtime::{
    digest::MAX_ARTIFACT_BYTES,
    mask::{Masked, Masks},
};

use super::{Attempt, capture::too_large};
use crate::{
    fault::Fault,
    git::{Commit, Store},
    link::Parcel,
};

/// The work names no LFS objects yet.
pub async fn pack(
    attempt: &Attempt<'_>,
    store: &Store,
    base: &Commit,
    head: &Commit,
    parcel: &Parcel,
) -> Result<Work, Fault> {
    let (bundle, diff) = tokio::try_join!(store.bundle(base, head), store.diff(base, head))?;
    let size = |file: &File| file.metadata().map(|metadata| metadata.len());
    let (bundle_size, diff_size) = (size(&bundle)?, size(&diff)?);
    if bundle_size.max(diff_size) > MAX_ARTIFACT_BYTES {
        let message = "the task's commits or their diff are over 256 MiB";
        return Err(too_large(message.to_owned()));
    }
    // What the base has of a secret shows in the lines that the task removes, and in those around its changes.
    let diff = Masked::new(diff, Arc::new(Masks::new(attempt.log.redactor().masks().distinctive().collect())?));
    let (bundle_sha256, diff_sha256) =
        tokio::try_join!(parcel.add(ArtifactKind::Bundle, "", bundle), parcel.add(ArtifactKind::Diff, "", diff))?;
    Ok(Work { commit: head.to_string(), bundle_sha256, diff_sha256, empty: diff_size == 0, lfs_objects: Vec::new() })
}
