//! The git directories that programs find in a tree: one at its top, and one in each submodule.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{Attempt, contents::Contents, start::Start};
use crate::{
    adapter::Place,
    disk,
    git::{Author, Borrower, Branch, lfs},
    worktree::{Kind, Manifest, TREE},
};

pub struct Checkouts {
    pub top: Borrower,
    submodules: Vec<(PathBuf, Borrower)>,
    /// The mirrors' folders that they borrow from.
    pub lenders: Vec<Place>,
    /// The task's own LFS objects, each where it is and where a git directory keeps it.
    lfs_objects: Vec<(PathBuf, PathBuf)>,
}

impl Checkouts {
    /// `author` is who git commits as inside.
    pub fn new(attempt: &Attempt<'_>, start: &Start, contents: &Contents, author: Author) -> anyhow::Result<Self> {
        let mut lenders = Vec::new();
        let mut lend = |mirror: &Path, prefix: &str| {
            let place = |folder| attempt.worker.sandbox.place(mirror.join(folder), &format!("{prefix}{folder}"));
            lenders.extend(["objects", lfs::OBJECTS].map(place));
            vec![place("objects").inside]
        };
        let top = Borrower {
            base: start.base.clone(),
            base_branch: start.base_branch.clone(),
            branch: Some(Branch::parse(&format!("ls-{}", attempt.lease.task_number))?),
            head: start.commit.clone(),
            author: author.clone(),
            store: Some(start.store.directory().to_owned()),
            borrows: lend(start.repo.mirror.directory(), ""),
        };
        let mut submodules = Vec::new();
        for (number, submodule) in contents.submodules.iter().enumerate() {
            let (base_branch, base) = submodule.upstream.clone();
            let borrows = lend(submodule.repo.mirror.directory(), &format!("submodules/{number}/"));
            let (head, author) = (submodule.commit.clone(), author.clone());
            let borrower = Borrower { base, base_branch, branch: None, head, author, store: None, borrows };
            submodules.push((submodule.path.clone(), borrower));
        }
        let lfs_objects =
            start.lfs_objects.iter().map(|id| (id.path_in(start.store.directory()), id.path_in(Path::new(""))));
        Ok(Self { top, submodules, lenders, lfs_objects: lfs_objects.collect() })
    }

    /// Within the tree. That of the top is empty.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.all().map(|(path, _)| path)
    }

    /// Writes them into the slot at `root`, which is as `files` has it. `indexes` go with [`Checkouts::paths`].
    pub fn write(&self, root: &Path, files: &Manifest, indexes: &[PathBuf], excluded: &[PathBuf]) -> io::Result<()> {
        for ((path, borrower), index) in self.all().zip(indexes) {
            let folder = Path::new(TREE).join(path);
            // The set-up may have removed a submodule, or put a link in its place.
            if files.get(&folder).is_none_or(|entry| entry.kind != Kind::Folder) {
                continue;
            }
            let directory = root.join(folder).join(".git");
            let excluded: Vec<_> =
                excluded.iter().filter_map(|it| Some(it.strip_prefix(path).ok()?.to_owned())).collect();
            borrower.write(&directory, &excluded)?;
            // The copy has the present as its mtime, which tells git that no entry was written too lately to trust.
            io::copy(&mut File::open(index)?, &mut File::create_new(directory.join("index"))?)?;
        }
        for (object, within) in &self.lfs_objects {
            let copy = root.join(TREE).join(".git").join(within);
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::copy(object, copy)?;
        }
        Ok(())
    }

    /// Drops what git kept of a set-up: these directories, and the files that point into them.
    pub fn remove(&self, root: &Path) -> io::Result<Manifest> {
        let found = Manifest::scan(root)?;
        let ours: Vec<_> = self.paths().map(|path| Path::new(TREE).join(path).join(".git")).collect();
        for (path, entry) in found.entries().filter(|(path, _)| path.starts_with(TREE) && path.ends_with(".git")) {
            if ours.contains(&path) || entry.kind == Kind::File {
                disk::remove(&root.join(path))?;
            }
        }
        found.rescan(root)
    }

    fn all(&self) -> impl Iterator<Item = (&Path, &Borrower)> {
        let submodules = self.submodules.iter().map(|(path, borrower)| (path.as_path(), borrower));
        [(Path::new(""), &self.top)].into_iter().chain(submodules)
    }
}
