//! What a worker keeps for each repo between attempts.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use longshore_proto::v1::Source;
use tokio::sync::Mutex;

use crate::{
    disk::{self, Scratch, blocking},
    git::Mirror,
    upkeep::{Item, Kind},
    worktree::{Pool, Setups},
};

/// Set-up results that a repo keeps beyond one a slot.
const SPARE_SETUPS: usize = 2;

/// Beside each mirror, a file with this extension holds its URL, and has its last use as its mtime.
const STAMP: &str = "url";

pub struct Repos {
    mirrors: PathBuf,
    transient: PathBuf,
    slots: usize,
    /// And by owner.
    by_url: Mutex<HashMap<(String, String), Arc<Repo>>>,
}

/// Whatever borrows from the mirror holds this, and it is evicted only while nothing does.
pub(super) struct Repo {
    pub mirror: Mirror,
    pub worktrees: Pool,
    pub setups: Setups,
}

impl Repos {
    pub fn new(mirrors: PathBuf, transient: PathBuf, slots: usize) -> Self {
        Self { mirrors, transient, slots, by_url: Mutex::default() }
    }

    /// `url` is that of `source` or of one of its submodules. A repo with credentials of its own shares nothing.
    pub(super) async fn get(&self, url: &str, source: &Source) -> Arc<Repo> {
        let owner = if source.git_secret { &source.repo } else { "" };
        let new = || {
            Arc::new(Repo {
                mirror: Mirror::new(&self.mirrors, url, owner),
                worktrees: Pool::new(self.transient.clone()),
                setups: Setups::new(self.slots + SPARE_SETUPS),
            })
        };
        let repo = self.by_url.lock().await.entry((url.to_owned(), owner.to_owned())).or_insert_with(new).clone();
        repo.stamp().await;
        repo
    }

    /// What no attempt is using. Nothing counts as used later than what it needs, so the oldest can always go.
    pub async fn idle(&self) -> Vec<Item> {
        let folder = self.mirrors.clone();
        let mut mirrors = blocking(move || mirrors_in(&folder)).await;
        let lent = |repo: &Arc<Repo>| (Arc::strong_count(repo) > 1, repo.clone());
        let repos: Vec<_> = self.by_url.lock().await.values().map(lent).collect();
        let mut items = Vec::new();
        for (lent, repo) in repos {
            let item = |kind, path, used| Item { kind, name: repo.mirror.remote.shown(), path, used };
            let (worktrees, setups) = (repo.worktrees.list(), repo.setups.list().await);
            let mirror = mirrors.extract_if(.., |mirror| mirror.path == repo.mirror.directory()).next();
            let uses = worktrees.iter().map(|(_, used)| *used).chain(setups.iter().filter_map(|(_, used)| *used));
            let last_used = uses.chain(mirror.as_ref().map(|mirror| mirror.used)).max().filter(|_| !lent);
            if lent {
                repo.stamp().await;
            }
            items.extend(worktrees.into_iter().map(|(path, used)| item(Kind::Worktree, path, used)));
            items.extend(
                setups.into_iter().filter_map(|(path, used)| Some(item(Kind::Setup, path, used.or(last_used)?))),
            );
            items.extend(mirror.zip(last_used).map(|(mirror, used)| Item { used, ..mirror }));
        }
        items.append(&mut mirrors);
        items
    }

    /// Moves an idle item's files out of the way, unless it has come into use again.
    pub async fn evict(&self, item: &Item) -> io::Result<Option<Scratch>> {
        let path = item.path.clone();
        let seize = blocking(move || Scratch::seize(&path));
        let mut by_url = self.by_url.lock().await;
        if item.kind == Kind::Mirror {
            let owns = |repo: &Arc<Repo>| repo.mirror.directory() == item.path;
            if by_url.values().any(|repo| owns(repo) && Arc::strong_count(repo) > 1) {
                return Ok(None);
            }
            // The lock keeps a new attempt from fetching into it meanwhile.
            by_url.retain(|_, repo| !owns(repo));
            let (seized, stamp) = (seize.await?, item.path.with_extension(STAMP));
            return blocking(move || disk::remove(&stamp)).await.map(|()| Some(seized));
        }
        let repos: Vec<_> = by_url.values().cloned().collect();
        drop(by_url);
        for repo in repos {
            // An owner removes its files in the background when it is dropped, so it lives until they are moved.
            let owners = (repo.worktrees.evict(&item.path).await, repo.setups.evict(&item.path).await);
            if owners.0.is_some() || owners.1.is_some() {
                return seize.await.map(Some);
            }
        }
        Ok(None)
    }
}

impl Repo {
    /// It fails only where the disk does, and the attempt then says so.
    async fn stamp(&self) {
        let (path, url) = (self.mirror.directory().with_extension(STAMP), self.mirror.remote.shown());
        let _ = blocking(move || {
            let mut file = File::options().create(true).append(true).open(path)?;
            if file.metadata()?.len() == 0 {
                file.write_all(url.as_bytes())
            } else {
                file.set_modified(SystemTime::now())
            }
        })
        .await;
    }
}

/// Also those of an earlier process. What a person has put beside them is left alone.
fn mirrors_in(folder: &Path) -> Vec<Item> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mirror = |stamp: PathBuf| {
        let used = fs::metadata(&stamp).and_then(|stamp| stamp.modified()).ok()?;
        let name = fs::read_to_string(&stamp).unwrap_or_default();
        Some(Item { kind: Kind::Mirror, name, path: stamp.with_extension(""), used })
    };
    paths.filter(|path| path.extension().is_some_and(|extension| extension == STAMP)).filter_map(mirror).collect()
}
