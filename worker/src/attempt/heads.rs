//! Tasks' commits stay unpacked for a moment after a stage, since the next one most likely comes to this worker.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use longshore_proto::v1::Work;
use parking_lot::Mutex;
use tokio::{sync::OnceCell, task::JoinSet, time::sleep};
use tracing::debug;

use super::{Attempt, repos::Repo, start::Start};
use crate::{
    disk::Scratch,
    fault::Fault,
    git::{Base, Commit, Store},
};

const LINGER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Heads(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// By task and by the bundle's hash.
    heads: HashMap<(String, String), Weak<Head>>,
    /// Each holds a head, and ends after [`LINGER`].
    holders: JoinSet<()>,
}

/// One bundle's contents.
#[derive(Default)]
pub struct Head(OnceCell<Unpacked>);

pub struct Unpacked {
    pub store: Store,
    pub uses_lfs: bool,
    _folder: Scratch,
}

enum Origin {
    Own,
    Server,
}

impl Heads {
    pub(super) fn get(&self, attempt: &Attempt<'_>, work: &Work) -> Arc<Head> {
        let heads = &mut self.0.lock().heads;
        heads.retain(|_, head| head.strong_count() > 0);
        let known = heads.entry((attempt.lease.task_id.clone(), work.bundle_sha256.clone())).or_default();
        let head = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&head);
        head
    }

    /// Keeps the head that an attempt leaves. `new` work is unpacked while it is on its way to the server.
    pub(super) async fn hand_on(&self, attempt: &Attempt<'_>, start: &Start, new: Option<&Work>) {
        let Some(work) = new else { return start.head.clone().into_iter().for_each(|head| self.hold(head, async {})) };
        let (head, folder) = (self.get(attempt, work), Scratch::under(&attempt.worker.transient));
        let (repo, base, commit) = (start.repo.clone(), start.base.clone(), work.commit.clone());
        if let Err(error) = attempt.spool.link(&work.bundle_sha256, &bundle_in(folder.path())).await {
            return debug!("the next stage will download its commits: {error}");
        }
        self.hold(head.clone(), async move {
            // The next stage tries again, and reports a failure.
            let _ = head.0.get_or_try_init(|| Unpacked::new(folder, &repo, base, &commit, Origin::Own)).await;
        });
    }

    fn hold(&self, head: Arc<Head>, first: impl Future<Output = ()> + Send + 'static) {
        let holders = &mut self.0.lock().holders;
        while holders.try_join_next().is_some() {}
        holders.spawn(async move {
            first.await;
            sleep(LINGER).await;
            drop(head);
        });
    }
}

impl Head {
    /// Downloads the bundle, unless that is done.
    pub(super) async fn unpacked(&self, attempt: &Attempt<'_>, start: &Start, work: &Work) -> Result<&Unpacked, Fault> {
        let fetch = || async {
            let folder = Scratch::under(&attempt.worker.transient);
            tokio::fs::create_dir(folder.path()).await?;
            attempt.download(&work.bundle_sha256, &bundle_in(folder.path())).await?;
            Ok(Unpacked::new(folder, &start.repo, start.base.clone(), &work.commit, Origin::Server).await?)
        };
        self.0.get_or_try_init(fetch).await
    }

    /// `None` until it is unpacked.
    pub(super) fn uses_lfs(&self) -> Option<bool> {
        self.0.get().map(|unpacked| unpacked.uses_lfs)
    }
}

impl Unpacked {
    /// `folder` has the bundle.
    async fn new(folder: Scratch, repo: &Repo, base: Arc<Base>, commit: &str, origin: Origin) -> anyhow::Result<Self> {
        let store = Store::create(folder.path().join("store"), repo.mirror.directory(), base.clone()).await?;
        match origin {
            Origin::Own => store.unbundle_own(bundle_in(folder.path())).await?,
            Origin::Server => store.unbundle(&bundle_in(folder.path())).await?,
        }
        let uses_lfs = base.uses_lfs || store.uses_lfs(&Commit::parse(commit)?).await?;
        Ok(Self { store, uses_lfs, _folder: folder })
    }
}

fn bundle_in(folder: &Path) -> PathBuf {
    folder.join("bundle")
}
