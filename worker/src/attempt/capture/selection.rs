//! Which of a tree's changes are the agent's edits.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{NotSaved, survey::Survey};
use crate::{
    git::{Commit, Files, GITMODULES, Tracked},
    worktree::{Changes, Entry, Kind},
};

#[derive(Default)]
pub struct Selection {
    pub written: BTreeMap<PathBuf, Entry>,
    pub removed: BTreeSet<PathBuf>,
    /// The submodules that are to be at another commit, or at another path.
    pub gitlinks: BTreeMap<PathBuf, Commit>,
    /// What changed in each submodule, by paths within the tree.
    pub in_submodules: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The agent's HEAD, while its own commits can be kept.
    pub history: Option<Commit>,
    pub not_saved: NotSaved,
    pub notes: Vec<String>,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.removed.is_empty() && self.gitlinks.is_empty()
    }

    pub fn leave_out(&mut self, path: &Path, reason: impl Into<String>) {
        self.written.remove(path);
        self.not_saved.insert(path.to_owned(), reason.into());
    }
}

/// `setup_output` counts as ignored, as the agent's own git told it: what it installs there is no part of its work.
pub fn select(tracked: &Files, survey: &Survey, changes: &Changes, setup_output: &[PathBuf]) -> Selection {
    let mut selection =
        Selection { history: survey.head.clone(), not_saved: changes.unreadable.clone(), ..Selection::default() };
    // An index that was emptied says nothing of any one file.
    let unstaged = |path: &Path| survey.removed.contains(path) && survey.removed.len() < tracked.count();
    // Git also makes a gitlink of any repository that is added, but declares only a submodule.
    let redeclared = changes.files.get(Path::new(GITMODULES)).is_some_and(|change| change.differs);
    let is_submodule = |path: &Path| match tracked.get(path) {
        Some(entry) if entry.is_submodule() => !(redeclared && unstaged(path)),
        _ => redeclared && survey.gitlinks.contains_key(path),
    };
    let made_by_setup: BTreeSet<_> =
        setup_output.iter().map(PathBuf::as_path).filter(|path| tracked.at(path).next().is_none()).collect();
    let setups = |path: &Path| path.ancestors().find_map(|above| made_by_setup.get(above).copied());

    let mut passed_over = BTreeSet::new();
    for (path, change) in &changes.files {
        if let Some(submodule) = path.ancestors().skip(1).find(|above| is_submodule(above)) {
            if change.differs && setups(path).is_none() {
                selection.in_submodules.entry(submodule.to_owned()).or_default().insert(path.clone());
            }
            continue;
        }
        let file = change.now.filter(|entry| matches!(entry.kind, Kind::File | Kind::Link));
        match (tracked.get(path), file) {
            (Some(_), _) if change.ignored && unstaged(path) => drop(selection.removed.insert(path.clone())),
            (None, Some(file)) if survey.added.contains(path) => drop(selection.written.insert(path.clone(), file)),
            _ if !change.differs => {}
            (Some(_), Some(file)) => drop(selection.written.insert(path.clone(), file)),
            (Some(_), None) => drop(selection.removed.insert(path.clone())),
            (None, _) if change.ignored => {}
            (None, _) if setups(path).is_some() => passed_over.extend(setups(path)),
            (None, Some(file)) => drop(selection.written.insert(path.clone(), file)),
            (None, None) => selection.leave_out(path, "it is neither a regular file nor a link"),
        }
    }
    let undeclared = |path: &&PathBuf| tracked.get(path).is_some_and(Tracked::is_submodule) && !is_submodule(path);
    selection.removed.extend(survey.removed.iter().filter(undeclared).cloned());

    for folder in changes.repositories.iter().filter(|folder| setups(folder).is_none()) {
        if !folder.ancestors().any(is_submodule) {
            selection
                .leave_out(&folder.join(".git"), "it is a repository of its own, of which only the files are saved");
            if survey.gitlinks.contains_key(folder) {
                // The agent's commits would point to one of its commits, which nobody else has.
                selection.history = None;
            }
        }
    }
    let staged = survey.gitlinks.iter().filter(|(path, _)| is_submodule(path));
    selection.gitlinks = staged.map(|(path, commit)| (path.clone(), commit.clone())).collect();
    let note = |path| format!("changes in {path:?}, which the set-up made, are not kept without `git add --force`");
    selection.notes = passed_over.into_iter().map(note).collect();
    selection
}
