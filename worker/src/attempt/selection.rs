//! Which paths of a tree are the agent's edits.
//!
//! The disk decides what changed, so no index flag or private ignore rule can hide an edit, and what the
//! set-up wrote is not taken for one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::worktree::{Kind, Manifest, TREE};

/// The most that an attempt's new files may add up to, so that its bundle and its diff fit their limit.
pub const MAX_NEW_MIB: u64 = 128;

/// What git says of a tree, by the rules that are in the tree alone.
#[derive(Default)]
pub struct Survey<'a> {
    /// In the commit that the attempt started from.
    pub tracked: BTreeSet<&'a Path>,
    /// Those of `tracked` that an ignore rule matches.
    pub tracked_and_ignored: BTreeSet<&'a Path>,
    /// Neither tracked nor ignored.
    pub untracked: BTreeSet<&'a Path>,
    /// In the agent's own index, which tells of `git add --force` and `git rm --cached`. Empty if it has none.
    pub staged: BTreeSet<&'a Path>,
}

#[derive(Default)]
pub struct Selection {
    pub written: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// New files past the limit, the largest last.
    pub oversized: Vec<PathBuf>,
    /// The set-up's files and folders in which changes were passed over.
    pub passed_over: BTreeSet<PathBuf>,
}

/// `setup_output` counts as ignored, as the agent's own git told it: what it installs there is no part of its work.
pub fn select(survey: &Survey, before: &Manifest, now: &Manifest, setup_output: &[PathBuf]) -> Selection {
    let entries = |path: &Path| {
        let path = Path::new(TREE).join(path);
        (before.get(&path), now.get(&path))
    };
    let mut selection = Selection::default();
    for &path in &survey.tracked {
        let untracked_on_purpose =
            survey.tracked_and_ignored.contains(path) && !survey.staged.is_empty() && !survey.staged.contains(path);
        let (was, is) = entries(path);
        match (was.map(|entry| entry.kind), is.map(|entry| entry.kind)) {
            _ if untracked_on_purpose => selection.removed.push(path.to_owned()),
            _ if was == is => {}
            (_, Some(Kind::File | Kind::Link)) => selection.written.push(path.to_owned()),
            // A submodule.
            (Some(Kind::Folder), Some(Kind::Folder)) => {}
            _ => selection.removed.push(path.to_owned()),
        }
    }

    let holds_tracked =
        |folder: &Path| survey.tracked.range::<&Path, _>(folder..).next().is_some_and(|path| path.starts_with(folder));
    let ignored: BTreeSet<_> = setup_output.iter().map(PathBuf::as_path).filter(|path| !holds_tracked(path)).collect();
    let mut new = Vec::new();
    for &path in survey.untracked.union(&survey.staged).filter(|path| !survey.tracked.contains(*path)) {
        let (was, is) = entries(path);
        let Some(file) = is.filter(|entry| matches!(entry.kind, Kind::File | Kind::Link)) else { continue };
        match path.ancestors().find(|above| ignored.contains(above)) {
            _ if survey.staged.contains(path) => new.push((file.size, path)),
            _ if was == is => {}
            Some(output) => drop(selection.passed_over.insert(output.to_owned())),
            None => new.push((file.size, path)),
        }
    }
    new.sort_unstable();
    let mut total = 0_u64;
    for (size, path) in new {
        total = total.saturating_add(size);
        if total <= MAX_NEW_MIB << 20 { &mut selection.written } else { &mut selection.oversized }
            .push(path.to_owned());
    }
    selection
}
