//! How commits are related, and whose they are.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::bail;
use bstr::ByteSlice;

use super::{Author, Commit, Store, history::TRAILER, paths};

impl Store {
    /// A commit descends from itself, and from none that the store lacks.
    pub async fn descends(&self, commit: &Commit, ancestor: &Commit) -> anyhow::Result<bool> {
        Ok(commit == ancestor || self.merge_base(commit, ancestor).await?.as_ref() == Some(ancestor))
    }

    /// `None` where they share no history, or the store lacks one of them.
    pub async fn merge_base(&self, one: &Commit, other: &Commit) -> anyhow::Result<Option<Commit>> {
        let output = self.git("merge-base")?.args([one.as_str(), other.as_str()]).output().await?;
        match output.status.code() {
            Some(0) => Commit::parse(output.stdout.trim_ascii().to_str()?).map(Some),
            Some(1) => Ok(None),
            _ if output.stderr.contains_str("Not a valid") => Ok(None),
            _ => bail!("git merge-base failed: {}", output.stderr.as_bstr()),
        }
    }

    pub async fn parents(&self, commit: &Commit) -> anyhow::Result<Vec<Commit>> {
        self.git("rev-parse")?.args([format!("{commit}^@")]).line().await?.lines().map(Commit::parse).collect()
    }

    /// Those after `base` up to `head` that Longshore did not make for this task. A person who amends or rebases
    /// a commit leaves its trailer, and becomes its committer.
    pub async fn peoples_commits(&self, base: &Commit, head: &Commit, task_id: &str) -> anyhow::Result<Vec<Commit>> {
        let format = format!("--format=%H %ce %(trailers:key={TRAILER},valueonly,separator=%x20)");
        let log = self.git("log")?.args(["-z", &format, head.as_str(), "--not", base.as_str(), "--"]).run().await?;
        let (log, own) = (String::from_utf8_lossy(&log), format!("{} {task_id}", Author::longshore().email));
        let marked = log.split('\0').filter_map(|record| record.split_once(' '));
        marked.filter(|(_, mark)| *mark != own).map(|(id, _)| Commit::parse(id)).collect()
    }

    /// The files that people changed on the task's branch, whose tip is `pushed`, and that `head` has as they left
    /// them, but for what the base has brought since.
    pub async fn peoples_files(
        &self,
        base: &Commit,
        pushed: &Commit,
        head: &Commit,
        task_id: &str,
    ) -> anyhow::Result<BTreeSet<PathBuf>> {
        let commits = self.peoples_commits(base, pushed, task_id).await?;
        if commits.is_empty() {
            return Ok(BTreeSet::new());
        }
        let list = commits.iter().flat_map(|commit| format!("{commit}\n").into_bytes()).collect();
        let changes = self.git("diff-tree")?.args(["--stdin", "--no-commit-id", "-r", "-c", "-z", "--name-only"]);
        let touched = changes.input(list).run().await?;
        let as_left = self.merged(base, pushed, base).await?.tree;
        let edited = self.differences(&as_left, head).await?;
        Ok(paths(&touched).map(PathBuf::from).filter(|path| !edited.contains(path)).collect())
    }
}
