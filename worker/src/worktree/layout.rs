//! What a slot is to hold: a commit, and a commit for each of its submodules.

use std::path::PathBuf;

use crate::git::Commit;

#[derive(PartialEq, Eq)]
pub struct Layout {
    pub commit: Commit,
    /// At any depth, each after the one that holds it.
    pub submodules: Vec<Nested>,
    /// The commit points to LFS objects that are not to be had, and those pointers are checked out as they are.
    pub lacks_lfs_objects: bool,
}

#[derive(PartialEq, Eq)]
pub struct Nested {
    /// Within the tree.
    pub path: PathBuf,
    /// A git directory that has the commit.
    pub mirror: PathBuf,
    pub commit: Commit,
}

impl Layout {
    pub fn has(&self, submodule: &Nested) -> bool {
        self.submodules.iter().any(|own| own.path == submodule.path && own.mirror == submodule.mirror)
    }
}
