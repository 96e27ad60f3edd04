//! Merges without a checkout. One that conflicts is committed too, with its markers in place, so that it travels
//! between workers like any other work until an agent has resolved it.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::bail;
use bstr::ByteSlice;

use super::{Commit, Stamp, Store, paths};
use crate::disk::{self, blocking};

/// Git labels a conflict's sides with the names that it is given.
const SIDES: [&str; 2] = ["longshore/ours", "longshore/theirs"];
const MARKER: &str = "-G^(<{7,}|>{7,}) longshore/(ours|theirs)";
const DIVIDER: &str = "^={7}[[:space:]]*$";
/// In the name of a file that git has moved out of a folder's way.
const MOVED_ASIDE: &str = "~longshore_";

const MOST_NAMED: usize = 10;

pub struct Merged {
    /// The id of a tree, which git takes wherever it compares commits.
    pub tree: Commit,
    pub conflicted: Vec<PathBuf>,
    /// What git says of each conflict. There is at least one, unless the merge is clean.
    pub conflicts: Vec<String>,
}

impl Store {
    /// Drivers such as `merge=union` are taken from the top of `base`, which no agent wrote.
    pub async fn merged(&self, base: &Commit, ours: &Commit, theirs: &Commit) -> anyhow::Result<Merged> {
        let attributes = self.git("cat-file")?.args(["blob", &format!("{base}:.gitattributes")]).output().await?.stdout;
        let (info, refs) = (self.directory().join("info"), self.directory().join("refs"));
        tokio::fs::create_dir_all(&info).await?;
        tokio::fs::write(info.join("attributes"), attributes).await?;
        tokio::fs::create_dir_all(refs.join("longshore")).await?;
        for (side, commit) in SIDES.into_iter().zip([ours, theirs]) {
            tokio::fs::write(refs.join(side), format!("{commit}\n")).await?;
        }
        let merge = self.git("merge-tree")?.args(["--write-tree", "-z", "--name-only", "--messages"]).args(SIDES);
        let output = merge.output().await?;
        blocking(move || disk::remove(&info)).await?;

        let mut fields = output.stdout.split_str("\0");
        let tree = Commit::parse(&fields.next().unwrap_or_default().to_str_lossy());
        let (Some(code @ (0 | 1)), Ok(tree)) = (output.status.code(), tree) else {
            bail!("git merge-tree, which needs git 2.38, failed: {}", output.stderr.as_bstr());
        };
        let conflicted = fields.by_ref().take_while(|path| !path.is_empty()).flat_map(paths).map(Into::into).collect();
        let said = fields.map(|field| field.to_str_lossy().trim_end().to_owned());
        let mut conflicts: Vec<_> =
            said.filter(|it| code == 1 && it.starts_with("CONFLICT (") && it.contains("): ")).collect();
        conflicts.extend((code == 1 && conflicts.is_empty()).then(|| "CONFLICT".to_owned()));
        Ok(Merged { tree, conflicted, conflicts })
    }

    /// The changes from `from` to `ours`, made to `onto`. Git 2.39 cannot be told a merge's base, so it is given three
    /// commits with those trees and the right ancestry.
    pub async fn carried(
        &self,
        base: &Commit,
        [from, ours, onto]: [&Commit; 3],
        stamp: &Stamp,
    ) -> anyhow::Result<Merged> {
        let root = self.commit_tree(from, &[], "", stamp).await?;
        let ours = self.commit_tree(ours, &[&root], "", stamp).await?;
        let onto = self.commit_tree(onto, &[&root], "", stamp).await?;
        self.merged(base, &ours, &onto).await
    }

    /// `open` with the files of `snapshot`, so that no commit with markers stays in the history. `None` where they
    /// are the same.
    pub async fn amend(&self, open: &Commit, snapshot: &Commit, stamp: &Stamp) -> anyhow::Result<Option<Commit>> {
        if self.differences(open, snapshot).await?.is_empty() {
            return Ok(None);
        }
        let subject = self.git("log")?.args(["-1", "--format=%s", open.as_str(), "--"]).line();
        let (subject, parents) = tokio::try_join!(subject, self.parents(open))?;
        self.commit_tree(snapshot, &Vec::from_iter(&parents), &subject, stamp).await.map(Some)
    }

    /// Why `merge`, which conflicted, is not resolved yet.
    pub async fn unresolved(&self, base: &Commit, merge: &Commit) -> anyhow::Result<Option<String>> {
        let parents = self.parents(merge).await?;
        let Some(ours) = parents.first() else { return Ok(None) };
        let search = self.git("diff-tree")?.args(["-r", "-z", "--name-only", MARKER, ours.as_str(), merge.as_str()]);
        let mut marked: BTreeSet<_> = paths(&search.run().await?).map(PathBuf::from).collect();
        let changed = self.differences(ours, merge).await?;
        marked.extend(changed.iter().filter(|path| path.to_string_lossy().contains(MOVED_ASIDE)).cloned());
        if let Some(theirs) = parents.get(1) {
            let Merged { tree, conflicted, .. } = self.merged(base, ours, theirs).await?;
            let before = &self.divided(ours, &conflicted).await? | &self.divided(theirs, &conflicted).await?;
            marked.extend(&self.divided(merge, &conflicted).await? - &before);

            let mut brought = self.differences(ours, &tree).await?;
            brought.retain(|path| !conflicted.contains(path));
            if !brought.is_empty() && brought.iter().all(|path| !changed.contains(path)) {
                let (theirs, brought) = (theirs.short(), named(&brought));
                return Ok(Some(format!("the merge is undone: bring back what {theirs} changed in {brought}")));
            }
        }
        Ok((!marked.is_empty()).then(|| format!("conflict markers are left in {}", named(&marked))))
    }

    /// A commit of `head` that adds or removes a conflict's markers, and that none of `published` has.
    pub async fn commit_with_markers(&self, head: &Commit, published: &[&Commit]) -> anyhow::Result<Option<Commit>> {
        let log = ["-1", "--diff-merges=first-parent", "--no-patch", "--format=%H", MARKER, head.as_str(), "--not"];
        let found = self.git("log")?.args(log).args(published.iter().map(|it| it.as_str())).args(["--"]).line().await?;
        found.lines().next().map(Commit::parse).transpose()
    }

    /// Those of `files` that have a line such as parts the sides of a conflict.
    async fn divided(&self, commit: &Commit, files: &[PathBuf]) -> anyhow::Result<BTreeSet<PathBuf>> {
        if files.is_empty() {
            return Ok(BTreeSet::new());
        }
        let grep = self.git("grep")?.env("GIT_LITERAL_PATHSPECS", "1");
        let found = grep.args(["-lzIE", "-e", DIVIDER, commit.as_str(), "--"]).args(files).output().await?.stdout;
        let names = found.split_str("\0").filter_map(|name| name.get(commit.as_str().len() + 1..));
        Ok(names.flat_map(paths).map(Into::into).collect())
    }
}

fn named<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let mut names: Vec<_> = files.into_iter().map(|path| format!("{path:?}")).collect();
    let more = names.drain(MOST_NAMED.min(names.len())..).count();
    names.extend((more > 0).then(|| format!("{more} more")));
    names.join(", ")
}
