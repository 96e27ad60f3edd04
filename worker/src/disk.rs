//! File operations that are safe on what an agent left: they follow no link and never wait on a FIFO.

use std::{
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsFd,
        unix::fs::{FileExt, MetadataExt, PermissionsExt},
    },
    panic,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use longshore_runtime::digest::MAX_PART_BYTES;
use rustix::fs::{Mode, OFlags};
use tokio::runtime::Handle;
use tracing::warn;
use uuid::Uuid;

use crate::walk::walk;

/// How far below a folder that is being removed a path may reach, well under every system's limit.
const MAX_REMOVAL_DEPTH_BYTES: usize = 256;

/// Runs disk work off the threads that carry heartbeats.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(cause)) => panic::resume_unwind(cause),
        // The runtime is shutting down, and drops this future next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// A path that is removed in the background once its owner is done with it.
pub struct Scratch(PathBuf);

impl Scratch {
    /// A new name in `parent`. Nothing is made yet.
    pub fn under(parent: &Path) -> Self {
        Self(parent.join(Uuid::new_v4().simple().to_string()))
    }

    /// Removes what an earlier process left in `parent`, and nothing that it did not name.
    pub fn sweep(parent: &Path) -> io::Result<()> {
        for entry in fs::read_dir(parent)? {
            let entry = entry?;
            if Uuid::try_parse_ascii(entry.file_name().as_encoded_bytes()).is_ok() {
                drop(Self(entry.path()));
            }
        }
        Ok(())
    }

    /// Takes over `path` in one step, so that its name is free and a crash leaves nothing half removed under it.
    pub fn seize(path: &Path) -> io::Result<Self> {
        let aside = Self::under(path.parent().ok_or(io::ErrorKind::InvalidFilename)?);
        match fs::rename(path, aside.path()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(aside),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn_blocking(move || {
                remove(&path).unwrap_or_else(|error| warn!("cannot remove {}: {error}", path.display()));
            });
        }
    }
}

/// Removes a file or a folder of any depth, whatever its permissions. One that is not there is no error.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => return Ok(()),
        Err(error) => return Err(error),
        Ok(metadata) if !metadata.is_dir() => return unless_gone(fs::remove_file(path)),
        Ok(_) => {}
    }
    unless_gone(open_up(path))?;
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.last().cloned() {
        let known = pending.len();
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in unless_gone(entries)? {
            pending.extend(unless_gone(remove_or_enter(&entry, path))?);
        }
        if pending.len() == known {
            unless_gone(fs::remove_dir(folder))?;
            pending.pop();
        }
    }
    Ok(())
}

/// Removes a file. Of a folder, it answers with the path by which to empty it.
fn remove_or_enter(entry: &fs::DirEntry, top: &Path) -> io::Result<Option<PathBuf>> {
    let child = entry.path();
    if !entry.file_type()?.is_dir() {
        return fs::remove_file(child).map(|()| None);
    }
    open_up(&child)?;
    if child.as_os_str().len() <= top.as_os_str().len() + MAX_REMOVAL_DEPTH_BYTES {
        return Ok(Some(child));
    }
    let lifted = top.join(Uuid::new_v4().simple().to_string());
    fs::rename(child, &lifted).map(|()| Some(lifted))
}

fn open_up(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// A folder and one within it may be removed at the same time.
fn unless_gone<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

/// The room that a file or a folder takes. What cannot be read, or goes meanwhile, counts as none.
pub fn usage(path: &Path) -> u64 {
    let mut blocks = fs::symlink_metadata(path).map_or(0, |metadata| metadata.blocks());
    let _ = walk(path, &mut |found| {
        blocks += found.stat.st_blocks as u64;
        true
    });
    blocks * 512
}

/// Opens a regular file. The caller knows that the folders above it are no links.
pub fn open_regular(path: &Path) -> io::Result<File> {
    open_regular_in(rustix::fs::CWD, path)
}

/// As [`open_regular`], from a folder that is open.
pub fn open_regular_in(folder: impl AsFd, path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let not_regular = || io::Error::other("it is not a regular file");
    let file = match rustix::fs::openat(folder, path, flags, Mode::empty()) {
        Err(rustix::io::Errno::LOOP) => return Err(not_regular()),
        opened => File::from(opened?),
    };
    if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
}

/// The bytes from `offset` towards `end` that fit in one message.
pub fn read_part(file: &File, offset: u64, end: u64) -> io::Result<Bytes> {
    let mut part = vec![0; (end - offset).min(MAX_PART_BYTES as u64) as usize];
    file.read_exact_at(&mut part, offset)?;
    Ok(part.into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_locked_folder_deeper_than_any_path_is_removed_and_its_links_are_not_followed() {
        let root = tempfile::tempdir().unwrap();
        let (doomed, kept) = (root.path().join("doomed"), root.path().join("kept"));
        fs::create_dir_all(&kept).unwrap();
        fs::write(kept.join("file"), "kept").unwrap();
        fs::create_dir(&doomed).unwrap();
        symlink(&kept, doomed.join("link")).unwrap();
        for _ in 0..100 {
            let outer = root.path().join("outer");
            fs::create_dir(&outer).unwrap();
            fs::rename(&doomed, outer.join("n".repeat(200))).unwrap();
            fs::set_permissions(outer.join("n".repeat(200)), Permissions::from_mode(0o000)).unwrap();
            fs::rename(outer, &doomed).unwrap();
        }

        remove(&doomed).unwrap();

        assert!(!doomed.exists());
        assert_eq!(fs::read_to_string(kept.join("file")).unwrap(), "kept");
    }

    #[test]
    fn a_folder_and_one_within_it_are_removed_at_the_same_time() {
        let root = tempfile::tempdir().unwrap();
        let (outer, inner) = (root.path().join("outer"), root.path().join("outer/inner"));
        for index in 0..1000 {
            fs::create_dir_all(inner.join(format!("{index}/below"))).unwrap();
            fs::write(inner.join(format!("{index}/file")), "").unwrap();
        }

        std::thread::scope(|threads| {
            threads.spawn(|| remove(&inner).unwrap());
            remove(&outer).unwrap();
        });

        assert!(!outer.exists());
    }

    #[tokio::test]
    async fn a_sweep_takes_only_what_a_worker_named() {
        let root = tempfile::tempdir().unwrap();
        let stale = root.path().join(Uuid::new_v4().simple().to_string());
        fs::create_dir(&stale).unwrap();
        fs::write(root.path().join("notes.txt"), "a person's").unwrap();

        Scratch::sweep(root.path()).unwrap();

        let gone = async {
            while stale.exists() {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), gone).await.unwrap();
        assert!(root.path().join("notes.txt").exists());
    }
}
