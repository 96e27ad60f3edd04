//! Turns what an agent left into Longshore's commits: each descends from the start, credits the
//! submitter and names the task.

use std::{collections::HashMap, fs::File, time::UNIX_EPOCH};

use anyhow::Context;

use super::{Author, Commit, Store, message::defused};
use crate::fault::one_line;

pub(super) const TRAILER: &str = "Longshore-Task";

/// What every commit of an attempt is marked with.
pub struct Stamp {
    pub task_id: String,
    pub author: Author,
    /// For edits that the agent did not commit itself.
    pub subject: String,
}

struct Original {
    id: String,
    tree: String,
    parents: Vec<String>,
    date: String,
    message: Vec<u8>,
}

impl Store {
    /// `snapshot` holds the final tree, on top of whatever the agent had checked out. Answers with the new
    /// head, or `None` where the tree is that of `start`.
    pub async fn restate(&self, start: &Commit, snapshot: &Commit, stamp: &Stamp) -> anyhow::Result<Option<Commit>> {
        let (start_tree, mut originals) = tokio::try_join!(self.tree_of(start), self.new_commits(start, snapshot))?;
        let last = originals.last_mut().context("the snapshot is not a new commit")?;
        if last.tree == start_tree {
            return Ok(None);
        }
        last.message.clear();
        let final_tree = last.tree.clone();
        if originals.iter().rev().nth(1).is_some_and(|agents| agents.tree == final_tree) {
            originals.pop();
        }

        let mut restated = HashMap::new();
        let mut head = start.to_string();
        for original in originals {
            // An amend, a reset or an orphan branch leaves the start behind; such a line is put on top of it.
            let first = original.parents.first().and_then(|parent| restated.get(parent));
            let merged = original.parents.iter().skip(1).map(|parent| restated.get(parent).unwrap_or(parent));
            let parents = [first.map_or(start.as_str(), String::as_str)].into_iter().chain(merged.map(String::as_str));
            let parents: Vec<_> = parents.flat_map(|parent| ["-p", parent]).collect();
            head = self.commit(&original, &parents, stamp).await?;
            restated.insert(original.id, head.clone());
        }
        Commit::parse(&head).map(Some)
    }

    /// Commits a task's `diff` on top of `base`. The inner error is git's reason why it does not apply.
    pub async fn replay(&self, diff: File, base: &Commit, stamp: &Stamp) -> anyhow::Result<Result<Commit, String>> {
        self.git("read-tree")?.args([base.as_str()]).run().await?;
        // A merge also takes in what the base has gained of the same changes.
        let apply = self.git("apply")?.args(["--cached", "--3way", "--allow-empty", "--whitespace=nowarn"]);
        let applied = apply.reading(diff).output().await?;
        if !applied.status.success() {
            let said = String::from_utf8_lossy(&applied.stderr);
            let causes = said.lines().filter(|line| line.starts_with("error: ") || line.contains("with conflicts"));
            let causes = causes.filter(|line| !line.contains("lacks the necessary blob"));
            return Ok(Err(causes.map(|line| line.trim_start_matches("error: ")).collect::<Vec<_>>().join("; ")));
        }
        let head = self.commit_index(&[base], stamp).await?;
        // Worktrees are given the store's packs.
        let pack =
            self.git("pack-objects")?.args(["--quiet", "--revs"]).args([self.directory().join("objects/pack/pack")]);
        pack.input(format!("{head}\n^{base}\n").into_bytes()).run().await?;
        Ok(Ok(head))
    }

    pub(super) async fn commit_index(&self, parents: &[&Commit], stamp: &Stamp) -> anyhow::Result<Commit> {
        self.commit_tree(&Commit::parse(&self.git("write-tree")?.line().await?)?, parents, "", stamp).await
    }

    /// `files` is a tree, or a commit that has it. Without a `subject`, it gets the stamp's.
    pub async fn commit_tree(
        &self,
        files: &Commit,
        parents: &[&Commit],
        subject: &str,
        stamp: &Stamp,
    ) -> anyhow::Result<Commit> {
        let (tree, date) = (format!("{files}^{{tree}}"), format!("{} +0000", UNIX_EPOCH.elapsed()?.as_secs()));
        let original = Original { id: String::new(), tree, parents: Vec::new(), date, message: subject.into() };
        let parents: Vec<_> = parents.iter().flat_map(|parent| ["-p", parent.as_str()]).collect();
        Commit::parse(&self.commit(&original, &parents, stamp).await?)
    }

    /// Parents first. What the remote already has is not the agent's, even if it merged it.
    async fn new_commits(&self, start: &Commit, snapshot: &Commit) -> anyhow::Result<Vec<Original>> {
        let format = ["-z", "--topo-order", "--reverse", "--date=raw", "--format=%H%n%T%n%P%n%ad%n%B"];
        let range = [snapshot.as_str(), "--not", start.as_str(), "--alternate-refs", "--"];
        let log = self.git("log")?.args(format).args(range).run().await?;
        let parse = |record: &[u8]| {
            let mut fields = record.splitn(5, |byte| *byte == b'\n');
            let mut line = || String::from_utf8(fields.next()?.to_vec()).ok();
            let (id, tree, parents, date) = (line()?, line()?, line()?, line()?);
            let parents = parents.split_whitespace().map(str::to_owned).collect();
            Some(Original { id, tree, parents, date, message: fields.next()?.to_vec() })
        };
        let records = log.split(|byte| *byte == 0).filter(|record| !record.is_empty());
        records.map(|record| parse(record).context("git log printed a commit in an unknown form")).collect()
    }

    async fn commit(&self, original: &Original, parents: &[&str], stamp: &Stamp) -> anyhow::Result<String> {
        let trailer = format!("{TRAILER}: {}", stamp.task_id);
        let message = if original.message.trim_ascii().is_empty() {
            let subject = Some(one_line(&stamp.subject)).filter(|subject| !subject.is_empty());
            format!("{}\n\n{trailer}\n", subject.as_deref().unwrap_or("Keep the agent's edits")).into_bytes()
        } else {
            let git =
                self.git("interpret-trailers")?.args(["--no-divider", "--if-exists=replace", "--trailer", &trailer]);
            git.input([original.message.trim_ascii_end(), b"\n"].concat()).run().await?
        };
        let committer = Author::longshore();
        self.git("commit-tree")?
            .args([&original.tree])
            .args(parents)
            .env("GIT_AUTHOR_NAME", &stamp.author.name)
            .env("GIT_AUTHOR_EMAIL", &stamp.author.email)
            .env("GIT_AUTHOR_DATE", format!("@{}", original.date))
            .env("GIT_COMMITTER_NAME", committer.name)
            .env("GIT_COMMITTER_EMAIL", committer.email)
            .input(defused(&String::from_utf8_lossy(&message)).into_bytes())
            .line()
            .await
    }
}
