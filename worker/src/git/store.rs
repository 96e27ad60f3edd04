//! An attempt's own git directory, which no agent can reach. Only what git has verified enters it.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Base, Commit, Git, directory, paths};
use crate::disk::blocking;

/// The ref that a bundle holds.
const HEAD: &str = "refs/longshore/head";

pub struct Store {
    directory: PathBuf,
}

impl Store {
    /// It borrows the objects of `lender`: the mirror, or another store.
    pub async fn create(directory: PathBuf, lender: &Path, base: Arc<Base>) -> io::Result<Self> {
        let objects = lender.join("objects");
        blocking(move || {
            directory::create_bare(&directory, &base.commit)?;
            directory::borrow(&directory, &[objects], &base)?;
            Ok(Self { directory })
        })
        .await
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub async fn unbundle(&self, bundle: &Path) -> anyhow::Result<()> {
        self.git("bundle")?.args(["unbundle"]).args([bundle]).run().await.map(drop)
    }

    /// For one that this worker has just made on the same base, which saves the two processes that look for that.
    pub async fn unbundle_own(&self, bundle: PathBuf) -> anyhow::Result<()> {
        let pack = blocking(move || {
            let mut reader = BufReader::new(File::open(bundle)?);
            // An empty line ends the header.
            while reader.skip_until(b'\n')? > 1 {}
            let (offset, mut file) = (reader.stream_position()?, reader.into_inner());
            file.seek(SeekFrom::Start(offset)).map(|_| file)
        });
        self.git("index-pack")?.args(["--stdin", "--fix-thin"]).reading(pack.await?).run().await.map(drop)
    }

    /// Shares the packs of another store that borrows from the same mirror.
    pub async fn adopt(&self, other: &Self) -> io::Result<()> {
        let [from, to] = [other, self].map(|store| store.directory.join("objects/pack"));
        let link = move |pack: fs::DirEntry| fs::hard_link(pack.path(), to.join(pack.file_name()));
        blocking(move || fs::read_dir(from)?.try_for_each(|pack| link(pack?))).await
    }

    /// Takes a pack from the sandbox. Git hashes each object anew, checks its form and finds all that it names.
    pub async fn receive(&self, pack: File) -> anyhow::Result<()> {
        self.git("index-pack")?.args(["--stdin", "--strict"]).reading(pack).run().await.map(drop)
    }

    pub(super) async fn tree_of(&self, commit: &Commit) -> anyhow::Result<String> {
        self.git("rev-parse")?.args([format!("{commit}^{{tree}}")]).line().await
    }

    /// The paths of the files that differ between two commits.
    pub async fn differences(&self, one: &Commit, other: &Commit) -> anyhow::Result<Vec<PathBuf>> {
        if one == other {
            return Ok(Vec::new());
        }
        let names =
            self.git("diff-tree")?.args(["-r", "-z", "--name-only", one.as_str(), other.as_str()]).run().await?;
        Ok(paths(&names).map(Path::to_owned).collect())
    }

    pub async fn bundle(&self, base: &Commit, head: &Commit) -> anyhow::Result<File> {
        tokio::fs::create_dir_all(self.directory.join("refs/longshore")).await?;
        tokio::fs::write(self.directory.join(HEAD), format!("{head}\n")).await?;
        self.output_of(self.git("bundle")?.args(["create", "--quiet", "-", HEAD, &format!("^{base}")])).await
    }

    pub async fn diff(&self, base: &Commit, head: &Commit) -> anyhow::Result<File> {
        self.output_of(self.git("diff")?.args(["--binary", base.as_str(), head.as_str(), "--"])).await
    }

    /// For reading: a line for each file, an empty line, and the diff. No attribute applies, as there is no index.
    pub async fn listed_diff(&self, base: &Commit, head: &Commit) -> anyhow::Result<File> {
        let git = self.git("diff-tree")?.settings(["core.quotePath=false"]);
        let options = ["-r", "--numstat", "--patch", "--find-renames", "--ignore-submodules=none"];
        self.output_of(git.args(options).args([base.as_str(), head.as_str()])).await
    }

    pub(super) async fn output_of(&self, git: Git) -> anyhow::Result<File> {
        let directory = self.directory.clone();
        let mut file = blocking(|| tempfile::tempfile_in(directory)).await?;
        git.writing(file.try_clone()?).run().await?;
        file.rewind()?;
        Ok(file)
    }

    pub(super) fn git(&self, verb: &'static str) -> anyhow::Result<Git> {
        Git::local(&self.directory, verb)
    }
}
