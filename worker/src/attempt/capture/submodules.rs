//! Of what an agent does to a submodule, only a move to a commit that its remote serves can be kept.

use std::{
    collections::BTreeSet,
    mem,
    path::{Path, PathBuf},
    time::Duration,
};

use bstr::ByteSlice;
use tokio::time::{Instant, timeout};

use super::{Capture, selection::Selection, survey::Survey};
use crate::{attempt::contents::Submodule, git::Commit};

/// For a commit that the mirror lacks.
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// Git-lfs needs somewhere to write, even to compare a file.
const STATUS: &str = r#"cd "./$1" && storage=$(mktemp -d) && trap 'rm -rf "$storage"' EXIT &&
git --git-dir=.git -c core.fsmonitor=false -c "lfs.storage=$storage" status --porcelain -z --no-renames -unormal"#;

const EDITED: &str = "it is an edit inside a submodule";

impl Capture<'_> {
    /// Checks the staged `selection.gitlinks`, and adds those that a submodule's HEAD tells of.
    pub(super) async fn select_submodules(&self, selection: &mut Selection, survey: &Survey) {
        let mut staged = mem::take(&mut selection.gitlinks);
        let all = &self.contents.submodules;
        let is_held = |path: &Path| all.iter().any(|other| path != other.path && path.starts_with(&other.path));
        for submodule in all {
            let path = &submodule.path;
            let head = survey.submodule_heads.get(path).filter(|head| **head != submodule.commit);
            if is_held(path) {
                if head.is_some() && !selection.gitlinks.keys().any(|bumped| path.starts_with(bumped)) {
                    selection.leave_out(path, EDITED);
                }
            } else if selection.removed.contains(path) || selection.written.contains_key(path) {
                // As after `git mv`.
                selection.gitlinks.extend(staged.extract_if(.., |_, commit| *commit == submodule.commit));
            } else {
                self.select_commit(selection, submodule, head, staged.remove(path)).await;
            }
        }
        for path in staged.into_keys() {
            selection
                .leave_out(&path, "it is a submodule that the base does not check out, so no remote vouches for it");
            selection.in_submodules.remove(&path);
            selection.history = None;
        }
        for (submodule, changed) in mem::take(&mut selection.in_submodules) {
            for path in self.edits_in(&submodule, changed).await {
                selection.not_saved.entry(path).or_insert_with(|| EDITED.to_owned());
            }
        }
    }

    async fn select_commit(
        &self,
        selection: &mut Selection,
        submodule: &Submodule,
        head: Option<&Commit>,
        staged: Option<Commit>,
    ) {
        let mirror = &submodule.repo.mirror;
        for commit in head.into_iter().chain(staged.as_ref().filter(|staged| Some(*staged) != head)) {
            let fetch = mirror.pinned(commit, submodule.upstream.0.as_ref(), Instant::now(), self.attempt);
            if matches!(timeout(FETCH_TIMEOUT, fetch).await, Ok(Ok(_))) {
                selection.gitlinks.entry(submodule.path.clone()).or_insert_with(|| commit.clone());
                continue;
            }
            let reason = format!("the submodule's remote does not serve its commit {}", commit.short());
            selection.leave_out(&submodule.path, reason);
            if staged.as_ref() == Some(commit) {
                selection.history = None;
            }
        }
    }

    /// Those of the `changed` files that are not as the submodule's HEAD has them, or the folders that hold them.
    async fn edits_in(&self, submodule: &Path, changed: BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let Ok(status) = self.run(STATUS, vec![submodule.into()], self.surroundings()).await else {
            return changed.into_iter().collect();
        };
        let listed = status.split_str("\0").filter_map(|line| Some(submodule.join(line.get(3..)?.to_path().ok()?)));
        let has_changed = |path: &PathBuf| changed.range(path.clone()..).next().is_some_and(|it| it.starts_with(path));
        listed.filter(has_changed).collect()
    }
}
