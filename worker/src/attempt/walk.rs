//! Looks through a folder while an agent writes to it. No link is followed, even one that appears meanwhile.

use std::{
    ffi::OsStr,
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, openat, statat};

/// Each level holds two descriptors.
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
    descend(&open_folder(CWD, root.as_os_str())?, Path::new(""), visit)
}

fn descend(folder: &OwnedFd, within: &Path, visit: &mut impl FnMut(&Found) -> bool) -> io::Result<()> {
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let Ok(stat) = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        let (path, is_folder) = (within.join(name), FileType::from_raw_mode(stat.st_mode).is_dir());
        let wanted = visit(&Found { folder: folder.as_fd(), path: &path, name, stat });
        if wanted && is_folder && path.iter().count() < MAX_DEPTH {
            let _ = open_folder(folder.as_fd(), name).and_then(|inner| descend(&inner, &path, visit));
        }
    }
    Ok(())
}

fn open_folder(parent: BorrowedFd, name: &OsStr) -> io::Result<OwnedFd> {
    Ok(openat(parent, name, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}
