//! How much of an agent's files is kept. Past a limit, the largest are left out.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use longshore_proto::v1::FailureKind;
use longshore_runtime::digest::MAX_ARTIFACT_BYTES;

use super::selection::Selection;
use crate::{
    fault::Fault,
    worktree::{Manifest, TREE},
};

/// The most that an attempt may add to files in git, so that its bundle and its diff fit their limit.
const MAX_NEW_MIB: u64 = 128;

const MAX_LFS_MIB: u64 = 1024;
pub const MAX_LFS_OBJECTS: usize = 2000;

/// Whether all fits, whichever files are in LFS.
pub fn surely_fits(selection: &Selection) -> bool {
    let bytes = selection.written.values().fold(0_u64, |total, entry| total.saturating_add(entry.size));
    bytes <= MAX_NEW_MIB << 20 && selection.written.len() <= MAX_LFS_OBJECTS
}

/// Answers with a fault that names the largest, if any file is left out.
pub fn enforce(selection: &mut Selection, in_lfs: &HashSet<PathBuf>, prepared: &Manifest) -> Option<Fault> {
    let cost = |path: &PathBuf, size: u64| match prepared.get(&Path::new(TREE).join(path)) {
        Some(was) if !in_lfs.contains(path) => size.saturating_sub(was.size),
        _ => size,
    };
    let mut files: Vec<_> =
        selection.written.iter().map(|(path, entry)| (cost(path, entry.size), path.clone())).collect();
    files.sort_unstable();

    let (mut plain, mut lfs, mut objects, mut refused) = (0_u64, 0_u64, 0, Vec::new());
    for (size, path) in files {
        let excess = if !in_lfs.contains(&path) {
            plain = plain.saturating_add(size);
            (plain > MAX_NEW_MIB << 20).then(|| format!("the new files are over {MAX_NEW_MIB} MiB in all"))
        } else if size > MAX_ARTIFACT_BYTES {
            Some(format!("an LFS file is over {} MiB", MAX_ARTIFACT_BYTES >> 20))
        } else {
            (lfs, objects) = (lfs + size, objects + 1);
            (lfs > MAX_LFS_MIB << 20 || objects > MAX_LFS_OBJECTS)
                .then(|| format!("the new LFS files are over {MAX_LFS_MIB} MiB in all, or more than {MAX_LFS_OBJECTS}"))
        };
        refused.extend(excess.map(|reason| (path, reason)));
    }
    for (path, reason) in &refused {
        selection.leave_out(path, reason);
    }
    let (largest, reason) = refused.last()?;
    // The agent's own commits may hold the files that are left out.
    selection.history = None;
    Some(too_large(format!("{reason}: {} not kept, the largest being {largest:?}", refused.len())))
}

pub fn too_large(message: String) -> Fault {
    Fault::new(FailureKind::AgentFailed, message).hint("add build output and data to the repo's .gitignore")
}
