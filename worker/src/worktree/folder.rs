//! Reading a tree while a program writes to it. Each step starts from an open folder and follows no link,
//! so a link that takes a folder's place meanwhile leads nowhere.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, readlinkat, statat},
    io::Errno,
};

use super::manifest::{Entry, Kind, Version, version};

const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// What has gone, or has become something else, is an error of the kind `NotFound`.
pub struct Folder(File);

impl Folder {
    /// The caller knows that the folders above it are no links.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(openat(CWD, path, READ | OFlags::DIRECTORY, Mode::empty()).map_err(gone)?.into()))
    }

    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(openat(&self.0, name, READ | OFlags::DIRECTORY, Mode::empty()).map_err(gone)?.into()))
    }

    /// A folder at any depth below this one.
    pub fn reach(&self, path: &Path) -> io::Result<Self> {
        path.iter().try_fold(Self(self.0.try_clone()?), |folder, name| folder.enter(name))
    }

    /// A regular file at any depth below this folder.
    pub fn file(&self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.holder_of(path)?;
        let file = File::from(openat(&folder.0, name, READ, Mode::empty()).map_err(gone)?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// The target of a link at any depth below this folder.
    pub fn link(&self, path: &Path) -> io::Result<PathBuf> {
        let (folder, name) = self.holder_of(path)?;
        Ok(OsString::from_vec(readlinkat(&folder.0, name, Vec::new()).map_err(gone)?.into_bytes()).into())
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for found in Dir::read_from(&self.0)? {
            let name = OsStr::from_bytes(found?.file_name().to_bytes()).to_owned();
            names.extend((name != "." && name != "..").then_some(name));
        }
        Ok(names)
    }

    /// With no hash of the contents, and with nothing of a folder's but its kind, mode and inode.
    pub fn entry(&self, name: &OsStr) -> io::Result<Option<Entry>> {
        let stat = match statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            stat => stat?,
        };
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
            _ => Kind::Special,
        };
        let (size, changed) = match kind {
            Kind::Folder => (0, None),
            _ => (stat.st_size as _, Some((stat.st_ctime as _, stat.st_ctime_nsec as _))),
        };
        Ok(Some(Entry {
            kind,
            mode: (stat.st_mode & 0o7777) as _,
            size,
            inode: stat.st_ino as _,
            changed,
            contents: None,
        }))
    }

    pub(super) fn version(&self) -> io::Result<Version> {
        Ok(version(&self.0.metadata()?))
    }

    fn holder_of<'a>(&self, path: &'a Path) -> io::Result<(Self, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((self.reach(parent)?, name))
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn gone(error: Errno) -> io::Error {
    match error {
        // A link or a socket that is opened, and a file that is entered or read as a link.
        Errno::LOOP | Errno::NXIO | Errno::NOTDIR | Errno::INVAL => io::ErrorKind::NotFound.into(),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink, process::Command};

    use super::*;

    #[test]
    fn a_link_or_a_fifo_that_has_taken_a_paths_place_counts_as_its_absence() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("folder")).unwrap();
        fs::write(root.path().join("folder/file"), "").unwrap();
        symlink("folder", root.path().join("to-folder")).unwrap();
        symlink("folder/file", root.path().join("to-file")).unwrap();
        assert!(Command::new("mkfifo").arg(root.path().join("fifo")).status().unwrap().success());
        let root = Folder::open(root.path()).unwrap();

        root.file(Path::new("folder/file")).unwrap();
        for path in ["to-folder/file", "to-file", "fifo", "fifo/file", "folder"] {
            assert_eq!(root.file(Path::new(path)).unwrap_err().kind(), io::ErrorKind::NotFound, "{path}");
        }
    }
}
