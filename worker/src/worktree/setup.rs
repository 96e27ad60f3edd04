//! What a repo's `setup` did to a checkout of a base commit and to its HOME, kept for other tasks.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
    sync::{Arc, Weak},
    time::SystemTime,
};

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Kind, Layout, Manifest, TREE};
use crate::{
    disk::{self, Scratch},
    gateway::Target,
    git::{Commit, Store},
};

/// All that a set-up's result depends on, but for the files.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub command: String,
    pub env: BTreeMap<String, String>,
    pub keys: Vec<String>,
    /// The project, and the secrets that it gets.
    pub scope: String,
    /// Where the set-up sees the tree, since results hold absolute paths.
    pub tree: PathBuf,
}

impl Recipe {
    /// The keys that name no file or folder of the commit. A link counts as neither, as its target may change.
    pub fn missing_keys<'a>(&'a self, checkout: &'a Manifest) -> impl Iterator<Item = &'a String> {
        let found = |key: &String| checkout.get(&in_tree(key)).is_some_and(|entry| entry.kind != Kind::Link);
        self.keys.iter().filter(move |key| !found(key))
    }
}

/// Paths are relative to a slot's root.
pub struct SetupResult {
    recipe: Recipe,
    /// What it was built on.
    pub layout: Arc<Layout>,
    /// As [`output_of_setup`] gives it.
    pub output: Arc<[PathBuf]>,
    /// The hosts that the set-up used.
    pub hosts: BTreeSet<Target>,
    /// Whether it may serve other commits, whose key files are the same.
    keyed: bool,
    files: Scratch,
    used: Mutex<SystemTime>,
    written: BTreeMap<PathBuf, (Kind, u32)>,
    removed: BTreeSet<PathBuf>,
    /// The folders above all of those.
    parents: BTreeSet<PathBuf>,
}

/// A result that fits the commit in hand.
#[derive(Clone)]
pub struct Reuse {
    pub result: Arc<SetupResult>,
    /// The files that were different when it was built.
    pub outdated: Vec<PathBuf>,
}

impl SetupResult {
    /// Copies what differs between two manifests of the slot at `root`.
    pub fn save(
        recipe: Recipe,
        layout: Arc<Layout>,
        files: Scratch,
        root: &Path,
        before: &Manifest,
        after: &Manifest,
    ) -> io::Result<Self> {
        let written = after.unlike(before).map(|(path, entry)| (path, (entry.kind, entry.mode)));
        let written: BTreeMap<_, _> = written.collect();
        let removed = before.unlike(after).map(|(path, _)| path).filter(|path| after.get(path).is_none());
        let removed: BTreeSet<_> = removed.collect();
        let folders: HashSet<_> = written.keys().chain(&removed).filter_map(|path| path.parent()).collect();
        let parents = folders.into_iter().flat_map(Path::ancestors).map(Path::to_owned).collect();
        for (path, &(kind, mode)) in &written {
            copy(&root.join(path), &files.path().join(path), kind, mode)?;
        }
        let keyed = !recipe.keys.is_empty() && recipe.missing_keys(before).next().is_none();
        let (output, used) = (output_of_setup(before, after), SystemTime::now().into());
        Ok(Self { recipe, layout, output, hosts: BTreeSet::new(), keyed, files, used, written, removed, parents })
    }

    /// Puts the result over a checkout, but for the paths that are `in_place` already.
    pub fn apply(&self, root: &Path, checkout: &Manifest, in_place: impl Fn(&Path) -> bool) -> io::Result<()> {
        for path in self.removed.iter().filter(|path| checkout.get(path).is_some()) {
            disk::remove(&root.join(path))?;
        }
        for (path, &(kind, mode)) in self.written.iter().filter(|(path, _)| !in_place(path)) {
            if checkout.get(path).is_some_and(|there| there.kind != Kind::Folder || kind != Kind::Folder) {
                disk::remove(&root.join(path))?;
            }
            copy(&self.files.path().join(path), &root.join(path), kind, mode)?;
        }
        Ok(())
    }

    /// Adds what it wrote to a checkout of a commit that it does not fit, where that covers none of the commit's paths.
    /// A tree that lies elsewhere than it did gets nothing, as its files would lead back there.
    pub fn seed(&self, root: &Path, checkout: &Manifest, tree: &Path) -> io::Result<()> {
        let is_free = |path: &&PathBuf| {
            checkout.get(path).is_none()
                && path.ancestors().all(|above| checkout.get(above).is_none_or(|entry| entry.kind == Kind::Folder))
                && (self.recipe.tree == tree || !path.starts_with(TREE))
        };
        for (path, &(kind, mode)) in self.written.iter().filter(|(path, _)| is_free(path)) {
            copy(&self.files.path().join(path), &root.join(path), kind, mode)?;
        }
        Ok(())
    }

    /// Takes the result out of a slot. Git then restores the files that it had changed.
    pub(super) fn withdraw(&self, root: &Path, slot: &Manifest) -> io::Result<()> {
        for path in self.written.keys().filter(|path| slot.get(path).is_some()) {
            disk::remove(&root.join(path))?;
        }
        for folder in self.parents.iter().rev().filter(|path| slot.get(path).is_some()) {
            // Only one that is empty now goes.
            let _ = fs::remove_dir(root.join(folder));
        }
        Ok(())
    }

    /// A commit that changes a path which the set-up wrote needs its own run, or its file would be covered.
    fn survives(&self, changed: &[PathBuf]) -> bool {
        let keys: Vec<_> = self.recipe.keys.iter().map(in_tree).collect();
        let touched = |path: &Path| self.written.contains_key(path) || self.removed.contains(path);
        changed.iter().all(|path| {
            !keys.iter().any(|key| path.starts_with(key) || key.starts_with(path))
                && !self.parents.contains(path)
                && !path.ancestors().any(touched)
        })
    }
}

type Turns = Mutex<()>;

/// One repo's results, the latest first.
pub struct Setups {
    capacity: usize,
    results: Mutex<VecDeque<Arc<SetupResult>>>,
    building: Mutex<HashMap<(Recipe, Commit), Weak<Turns>>>,
}

impl Setups {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, results: Mutex::default(), building: Mutex::default() }
    }

    pub async fn find(&self, recipe: &Recipe, store: &Store, commit: &Commit) -> anyhow::Result<Option<Reuse>> {
        let results = self.results.lock().await.clone();
        for result in results.into_iter().filter(|result| result.recipe == *recipe) {
            if !result.keyed && result.layout.commit != *commit {
                continue;
            }
            let outdated: Vec<_> =
                store.differences(&result.layout.commit, commit).await?.iter().map(in_tree).collect();
            if result.survives(&outdated) {
                *result.used.lock().await = SystemTime::now();
                return Ok(Some(Reuse { result, outdated }));
            }
        }
        Ok(None)
    }

    /// Tasks that need the same set-up take turns, so that all but the first find it done.
    pub async fn turn(&self, recipe: &Recipe, commit: &Commit) -> OwnedMutexGuard<()> {
        let mut building = self.building.lock().await;
        building.retain(|_, turns| turns.strong_count() > 0);
        let key = (recipe.clone(), commit.clone());
        let turns = building.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        building.insert(key, Arc::downgrade(&turns));
        drop(building);
        turns.lock_owned().await
    }

    pub async fn keep(&self, result: Arc<SetupResult>) {
        let mut results = self.results.lock().await;
        results.push_front(result);
        results.truncate(self.capacity);
    }

    /// The folder of each result, and when it was last used: `None` while it lies over a slot.
    pub async fn list(&self) -> Vec<(PathBuf, Option<SystemTime>)> {
        let mut listed = Vec::new();
        for result in &*self.results.lock().await {
            let used = *result.used.lock().await;
            listed.push((result.files.path().to_owned(), (Arc::strong_count(result) == 1).then_some(used)));
        }
        listed
    }

    /// Takes a result out for good, unless a slot or an attempt has it.
    pub async fn evict(&self, folder: &Path) -> Option<Arc<SetupResult>> {
        let mut results = self.results.lock().await;
        let index =
            results.iter().position(|result| result.files.path() == folder && Arc::strong_count(result) == 1)?;
        results.remove(index)
    }
}

/// The topmost paths that a set-up wrote in the tree, relative to the tree.
pub fn output_of_setup(before: &Manifest, after: &Manifest) -> Arc<[PathBuf]> {
    let within_tree = |path: PathBuf| path.strip_prefix(TREE).ok().filter(|rest| *rest != "").map(Path::to_owned);
    after.topmost_unlike(before).filter_map(within_tree).collect()
}

fn in_tree(path: impl AsRef<Path>) -> PathBuf {
    let parts = path.as_ref().components().filter(|part| !matches!(part, Component::CurDir | Component::RootDir));
    Path::new(TREE).components().chain(parts).collect()
}

/// A copy, not a hard link, or one task could write into another's file. Build tools go by its mtime.
fn copy(from: &Path, to: &Path, kind: Kind, mode: u32) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match kind {
        Kind::Folder => fs::create_dir_all(to).and_then(|()| fs::set_permissions(to, Permissions::from_mode(mode))),
        Kind::Link => symlink(fs::read_link(from)?, to),
        Kind::File => {
            fs::copy(from, to)?;
            File::open(to)?.set_modified(fs::metadata(from)?.modified()?)
        }
        Kind::Special => Ok(()),
    }
}
