//! Looks through a folder while an agent writes to it. No link is followed, even one that appears meanwhile.

use std::{
    ffi::OsStr,
    io,
    os::fd::{AsFd, BorrowedFd},
    path::Path,
};

use rustix::fs::{AtFlags, FileType, Stat, statat};

use crate::worktree::Folder;

/// Each level holds a folder open.
const MAX_DEPTH: usize = 64;

pub struct Found<'a> {
    /// The folder that holds it.
    pub folder: BorrowedFd<'a>,
    /// From the root.
    pub path: &'a Path,
    pub name: &'a OsStr,
    pub stat: Stat,
}

/// `visit` answers whether to look inside a folder. What vanishes or cannot be read is passed over.
pub fn walk(root: &Path, visit: &mut impl FnMut(&Found) -> bool) -> io::Result<()> {
    descend(&Folder::open(root)?, Path::new(""), visit)
}

fn descend(folder: &Folder, within: &Path, visit: &mut impl FnMut(&Found) -> bool) -> io::Result<()> {
    for name in &folder.names()? {
        let Ok(stat) = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        let (path, is_folder) = (within.join(name), FileType::from_raw_mode(stat.st_mode).is_dir());
        let wanted = visit(&Found { folder: folder.as_fd(), path: &path, name, stat });
        if wanted && is_folder && path.iter().count() < MAX_DEPTH {
            let _ = folder.enter(name).and_then(|inner| descend(&inner, &path, visit));
        }
    }
    Ok(())
}
