//! How a tree differs from what the worker prepared. It may be written to meanwhile, and is left as it is.
//!
//! The disk decides what changed, and only the tree's own `.gitignore` files decide what is ignored. So no
//! index flag or private rule can hide an edit.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsStr,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Read},
    mem,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    thread,
};

use gix_ignore::{Search, glob::pattern::Case, search::Ignore};

use super::{Entry, Folder, Kind, Manifest, TREE, contents, manifest::outwait};
use crate::git::{Files, Tracked};

/// Each level holds a folder open, and a copy's path must fit the system's limit.
const MAX_DEPTH: usize = 128;
const MAX_PATH_BYTES: usize = 3000;

const FOLDERS_A_THREAD: usize = 100;
const MAX_THREADS: usize = 4;

const MAX_RULES_BYTES: u64 = 8 << 20;

const GIT: &str = ".git";
const RULES: &str = ".gitignore";

/// Paths are relative to the tree. Of ignored files, only those that are tracked or watched are here.
#[derive(Default, PartialEq, Eq)]
pub struct Changes {
    pub files: BTreeMap<PathBuf, Change>,
    /// Folders that have gained a `.git`.
    pub repositories: BTreeSet<PathBuf>,
    /// With the reason. What they hold counts as unchanged.
    pub unreadable: BTreeMap<PathBuf, String>,
}

#[derive(PartialEq, Eq)]
pub struct Change {
    /// `None` where a tracked path is gone, or a folder has taken a file's place.
    pub now: Option<Entry>,
    /// Only a watched path may not.
    pub differs: bool,
    pub ignored: bool,
}

pub struct Scan<'a> {
    /// Of a slot.
    pub root: &'a Path,
    pub prepared: &'a Manifest,
    pub tracked: &'a Files,
    /// Paths to report in any case, and the folders above them.
    pub watched: &'a HashSet<&'a Path>,
    /// Reads files too, on a file system where their times can miss a write.
    pub thorough: bool,
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    share: Share,
    rules: Search,
    found: Changes,
}

/// Every thread goes through all the prepared folders, but looks at the files and new folders of its own share only.
#[derive(Clone, Copy)]
struct Share {
    own: usize,
    of: usize,
}

impl Share {
    fn has(self, folder: &Path) -> bool {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(folder) as usize % self.of == self.own
    }
}

/// A folder that the walk is in.
struct Here<'a> {
    folder: Folder,
    path: &'a Path,
    depth: usize,
    ignored: bool,
    watched: bool,
}

impl Changes {
    /// Whether the tree's owner has the right to read all of them.
    pub fn is_readable(&self) -> bool {
        self.unreadable.is_empty()
            && self.files.values().all(|change| change.now.is_none_or(|now| now.mode & 0o400 != 0))
    }
}

impl Scan<'_> {
    /// A file that is read afterwards and then written again differs at the next scan.
    pub fn run(&self) -> io::Result<Changes> {
        let of = match self.prepared.folder_count() / FOLDERS_A_THREAD {
            0 | 1 => 1,
            wanted => wanted.min(MAX_THREADS).min(thread::available_parallelism().map_or(1, usize::from)),
        };
        let found = thread::scope(|scope| {
            let others: Vec<_> = (1..of).map(|own| scope.spawn(move || self.walk(Share { own, of }))).collect();
            let mut found = self.walk(Share { own: 0, of })?;
            for other in others {
                let mut more = other.join().map_err(|_| io::Error::other("a scan of the tree failed"))??;
                found.files.append(&mut more.files);
                found.repositories.append(&mut more.repositories);
                found.unreadable.append(&mut more.unreadable);
            }
            io::Result::Ok(found)
        })?;
        let newest = found.files.values().filter_map(|change| change.now?.changed).max();
        newest.map_or(Ok(()), |newest| outwait(self.root, newest))?;
        Ok(found)
    }

    fn walk(&self, share: Share) -> io::Result<Changes> {
        let mut walk = Walk { scan: self, share, rules: Search::default(), found: Changes::default() };
        let (folder, path) = (Folder::open(&self.root.join(TREE))?, Path::new(""));
        walk.folder(&Here { folder, path, depth: 0, ignored: false, watched: !self.watched.is_empty() })?;
        Ok(walk.found)
    }
}

impl Walk<'_> {
    fn folder(&mut self, here: &Here) -> io::Result<()> {
        let known = self.scan.prepared.listing(&Path::new(TREE).join(here.path));
        let version = here.folder.version()?;
        let same_names = known.is_some_and(|known| known.version == version);
        let is_own = known.is_none() || self.share.has(here.path);
        let mut new_names = if same_names || !is_own { Vec::new() } else { here.folder.names()? };
        let known = known.map(|known| &known.entries);
        new_names.retain(|name| known.is_none_or(|known| !known.contains_key(name)));

        let outer_rules = self.rules.patterns.len();
        if !same_names || known.is_some_and(|known| known.contains_key(OsStr::new(RULES))) {
            self.read_rules(here)?;
        }
        let known = known
            .into_iter()
            .flatten()
            .filter(|(_, was)| is_own || was.kind == Kind::Folder)
            .map(|(name, was)| (name, Some(was)));
        for (name, was) in known.chain(new_names.iter().map(|name| (name, None))) {
            if name != GIT {
                self.entry(here, name, was).unwrap_or_else(|error| self.cannot_read(here.path.join(name), &error));
            } else if was.is_none() && here.depth > 0 && !here.ignored {
                self.found.repositories.insert(here.path.to_owned());
            }
        }
        self.rules.patterns.truncate(outer_rules);
        Ok(())
    }

    fn entry(&mut self, here: &Here, name: &OsStr, was: Option<&Entry>) -> io::Result<()> {
        let now = here.folder.entry(name)?;
        let is_folder = now.is_some_and(|now| now.kind == Kind::Folder);
        let differs = match was.zip(now) {
            Some((was, _)) if is_folder => was.kind != Kind::Folder,
            Some((was, now)) => !self.is_untouched(here, name, was, now)?,
            None => true,
        };
        if !differs && !is_folder && !here.watched {
            return Ok(());
        }
        let path = here.path.join(name);
        let watched = here.watched && self.scan.watched.contains(path.as_path());
        if !differs && !is_folder && !watched {
            return Ok(());
        }
        let ignored = here.ignored || self.is_ignored(&path, is_folder);
        if ignored && !watched && self.scan.tracked.at(&path).next().is_none() {
            return Ok(());
        }
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(io::Error::other("its path is too long"));
        }
        if differs {
            self.gone(&path);
        }
        if is_folder {
            return self.enter(here, name, &path, ignored, watched);
        }
        if now.is_some() {
            self.found.files.insert(path, Change { now, differs, ignored });
        }
        Ok(())
    }

    fn enter(&mut self, above: &Here, name: &OsStr, path: &Path, ignored: bool, watched: bool) -> io::Result<()> {
        if above.depth == MAX_DEPTH {
            return Err(io::Error::other("it lies too deep"));
        }
        let folder = match above.folder.enter(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.gone(path);
                return Ok(());
            }
            folder => folder?,
        };
        // No rule from above reaches into a submodule.
        let is_submodule = self.scan.tracked.get(path).is_some_and(Tracked::is_submodule);
        let outer = is_submodule.then(|| mem::take(&mut self.rules));
        let walked =
            self.folder(&Here { folder, path, depth: above.depth + 1, ignored: ignored && !is_submodule, watched });
        if let Some(outer) = outer {
            self.rules = outer;
        }
        walked
    }

    /// Notes that all that was tracked at `path` is gone, unless the set-up had removed it.
    fn gone(&mut self, path: &Path) {
        let Scan { tracked, prepared, .. } = self.scan;
        let lost = tracked.at(path).filter(|path| prepared.get(&Path::new(TREE).join(path)).is_some());
        self.found
            .files
            .extend(lost.map(|path| (path.to_owned(), Change { now: None, differs: true, ignored: false })));
    }

    fn is_untouched(&self, here: &Here, name: &OsStr, was: &Entry, now: Entry) -> io::Result<bool> {
        if *was != (Entry { contents: was.contents, ..now }) {
            return Ok(false);
        }
        match was.contents {
            Some(hash) if self.scan.thorough => Ok(contents::hash(here.folder.file(Path::new(name))?)? == hash),
            _ => Ok(true),
        }
    }

    fn read_rules(&mut self, here: &Here) -> io::Result<()> {
        // Git too passes over rules that are behind a link or that it cannot read.
        let Ok(file) = here.folder.file(Path::new(RULES)) else { return Ok(()) };
        let mut rules = Vec::new();
        file.take(MAX_RULES_BYTES).read_to_end(&mut rules)?;
        self.rules.add_patterns_buffer(&rules, here.path.join(RULES), Some(Path::new("")), Ignore::default())
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let path = path.as_os_str().as_bytes().into();
        let rule = self.rules.pattern_matching_relative_path(path, Some(is_folder), Case::Sensitive);
        rule.is_some_and(|rule| !rule.pattern.is_negative())
    }

    fn cannot_read(&mut self, path: PathBuf, error: &io::Error) {
        self.found.unreadable.insert(path, format!("it cannot be read: {error}"));
    }
}
