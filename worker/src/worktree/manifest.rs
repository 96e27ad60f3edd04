//! How everything under a folder looks to `lstat`. No link is followed.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::{self, Metadata, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use super::contents;
use crate::disk;

/// The coarsest tick of a file system's clock.
const MAX_TICK: Duration = Duration::from_secs(2);

/// Paths are relative to the folder that was scanned. Clones share their listings.
#[derive(Clone, Default)]
pub struct Manifest {
    folders: HashMap<PathBuf, Arc<Listing>>,
}

pub(super) struct Listing {
    pub version: Version,
    pub entries: HashMap<OsString, Entry>,
}

/// Two are equal only if nothing was done to the file in between. For a folder, that leaves out its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    /// For a folder, the size of its list of extended attributes, which includes access lists.
    pub size: u64,
    pub(super) inode: u64,
    pub(super) changed: Option<Ctime>,
    /// Only where the file system lets a file change and keep its ctime.
    pub(super) contents: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Link,
    Folder,
    /// A FIFO, a socket or a device.
    Special,
}

type Ctime = (i64, i64);

/// A folder's own inode and ctime, which moves when an entry is added, removed or replaced.
pub(super) type Version = (u64, Ctime);

impl Manifest {
    /// Gives the owner back the right to read every file and to use every folder, as it goes.
    /// Nothing may write under `root` meanwhile.
    pub fn scan(root: &Path) -> io::Result<Self> {
        Self::default().rescan(root)
    }

    /// Lists again only the folders that have changed. That is enough after git or the worker, which
    /// replace a file rather than write into it, and never after a repo's or an agent's program.
    pub fn rescan(&self, root: &Path) -> io::Result<Self> {
        let mut folders = HashMap::with_capacity(self.folders.len());
        let mut newest = None;
        let by_contents = !contents::ctime_tells(root)?;
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let path = root.join(&folder);
            let version = match fs::symlink_metadata(&path) {
                // What lies deeper than a path can reach is beyond git too, and goes with the folder above it.
                Err(error) if error.kind() == io::ErrorKind::InvalidFilename => continue,
                metadata => version(&metadata?),
            };
            let listing = match self.folders.get(&folder).filter(|known| known.version == version) {
                Some(known) => known.clone(),
                None => {
                    let entries = list(&path, by_contents)?;
                    newest = entries.values().map(|entry| entry.changed).fold(newest.max(Some(version.1)), Ord::max);
                    Arc::new(Listing { version, entries })
                }
            };
            let inner = listing.entries.iter().filter(|(_, entry)| entry.kind == Kind::Folder);
            pending.extend(inner.map(|(name, _)| folder.join(name)));
            folders.insert(folder, listing);
        }
        newest.map_or(Ok(()), |newest| outwait(root, newest))?;
        Ok(Self { folders })
    }

    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.folders.get(path.parent()?)?.entries.get(path.file_name()?)
    }

    pub(super) fn folder_count(&self) -> usize {
        self.folders.len()
    }

    pub(super) fn listing(&self, folder: &Path) -> Option<&Listing> {
        self.folders.get(folder).map(Arc::as_ref)
    }

    /// Whether any folder has an entry of this name.
    pub fn has_name(&self, name: &str) -> bool {
        self.folders.values().any(|listing| listing.entries.contains_key(OsStr::new(name)))
    }

    /// In no order.
    pub fn entries(&self) -> impl Iterator<Item = (PathBuf, &Entry)> {
        self.folders
            .iter()
            .flat_map(|(folder, listing)| listing.entries.iter().map(|(name, entry)| (folder.join(name), entry)))
    }

    /// The entries that `other` lacks or has otherwise, in no order.
    pub fn unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (PathBuf, &'a Entry)> {
        self.folders.iter().flat_map(|(folder, listing)| {
            let theirs = other.folders.get(folder);
            let differs = move |(name, entry): &(&OsString, &Entry)| {
                theirs.and_then(|theirs| theirs.entries.get(*name)) != Some(entry)
            };
            listing.entries.iter().filter(differs).map(|(name, entry)| (folder.join(name), entry))
        })
    }

    /// Those of [`Manifest::unlike`] whose folder is not itself among them.
    pub fn topmost_unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = PathBuf> {
        let topmost = |path: &PathBuf| path.parent().is_none_or(|parent| self.get(parent) == other.get(parent));
        self.unlike(other).map(|(path, _)| path).filter(topmost)
    }

    /// Deletes all under `root` that is not as this manifest has it, and answers with what is left.
    pub fn scrub(&self, root: &Path) -> io::Result<Self> {
        let found = Self::scan(root)?;
        found.topmost_unlike(self).try_for_each(|path| disk::remove(&root.join(path)))?;
        found.rescan(root)
    }
}

fn list(folder: &Path, by_contents: bool) -> io::Result<HashMap<OsString, Entry>> {
    let mut entries = HashMap::new();
    for found in fs::read_dir(folder)? {
        let found = found?;
        match entry(&found, by_contents) {
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {}
            entry => drop(entries.insert(found.file_name(), entry?)),
        }
    }
    Ok(entries)
}

fn entry(found: &fs::DirEntry, by_contents: bool) -> io::Result<Entry> {
    let mut metadata = found.metadata()?;
    let (kind, needed) = match metadata.file_type() {
        kind if kind.is_file() => (Kind::File, 0o400),
        kind if kind.is_dir() => (Kind::Folder, 0o700),
        kind if kind.is_symlink() => (Kind::Link, 0),
        _ => (Kind::Special, 0),
    };
    if metadata.mode() & needed != needed {
        fs::set_permissions(found.path(), Permissions::from_mode(metadata.mode() | needed))?;
        metadata = found.metadata()?;
    }
    let (size, changed) = match kind {
        // A file system without extended attributes has none to list.
        Kind::Folder => (rustix::fs::llistxattr_query(found.path()).unwrap_or(0) as u64, None),
        _ => (metadata.len(), Some(ctime(&metadata))),
    };
    let contents =
        (by_contents && kind == Kind::File).then(|| contents::hash(disk::open_regular(&found.path())?)).transpose()?;
    Ok(Entry { kind, mode: metadata.mode() & 0o7777, size, inode: metadata.ino(), changed, contents })
}

pub(super) fn version(metadata: &Metadata) -> Version {
    (metadata.ino(), ctime(metadata))
}

fn ctime(metadata: &Metadata) -> Ctime {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// Waits until the file system's clock has passed `newest`: a write within the same tick would go unseen.
pub(super) fn outwait(root: &Path, newest: Ctime) -> io::Result<()> {
    let mut probe = tempfile::tempfile_in(root.parent().unwrap_or(root))?;
    let begun = Instant::now();
    for round in 0.. {
        if ctime(&probe.metadata()?) > newest || begun.elapsed() > MAX_TICK {
            break;
        }
        // A recent Linux gives a finer time to a file whose ctime was just read, so the first try needs no pause.
        if round > 0 {
            thread::sleep(Duration::from_millis(1));
        }
        probe.write_all(b".")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{fs::File, os::unix::fs::symlink};

    use super::*;

    fn names(manifest: &Manifest) -> Vec<String> {
        let mut names: Vec<_> = manifest.entries().map(|(path, _)| path.display().to_string()).collect();
        names.sort();
        names
    }

    #[test]
    fn an_edit_at_once_that_keeps_the_size_and_the_mtime_is_scrubbed() {
        let folder = tempfile::tempdir().unwrap();
        let (root, file) = (folder.path().join("root"), folder.path().join("root/file"));
        fs::create_dir(&root).unwrap();
        for _ in 0..50 {
            fs::write(&file, "one").unwrap();
            let modified = fs::metadata(&file).unwrap().modified().unwrap();
            let trusted = Manifest::scan(&root).unwrap();
            fs::write(&file, "two").unwrap();
            File::open(&file).unwrap().set_modified(modified).unwrap();
            assert!(names(&trusted.scrub(&root).unwrap()).is_empty());
        }
    }

    #[test]
    fn a_scrub_keeps_what_is_untouched_and_follows_no_link() {
        let folder = tempfile::tempdir().unwrap();
        let (root, outside) = (folder.path().join("root"), folder.path().join("outside"));
        for path in ["root/kept", "root/swapped", "root/opened", "outside"] {
            fs::create_dir_all(folder.path().join(path)).unwrap();
            fs::write(folder.path().join(path).join("file"), path).unwrap();
        }
        let trusted = Manifest::scan(&root).unwrap();
        fs::remove_dir_all(root.join("swapped")).unwrap();
        symlink(&outside, root.join("swapped")).unwrap();
        fs::set_permissions(root.join("opened"), Permissions::from_mode(0o1777)).unwrap();
        fs::create_dir_all(root.join("kept/new/.git")).unwrap();
        fs::set_permissions(root.join("kept/new"), Permissions::from_mode(0o000)).unwrap();

        let left = trusted.scrub(&root).unwrap();

        assert_eq!(names(&left), ["kept", "kept/file"]);
        assert_eq!(names(&Manifest::scan(&root).unwrap()), names(&left));
        assert!(outside.join("file").exists());
    }
}
