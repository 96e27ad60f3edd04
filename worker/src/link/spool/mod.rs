//! What an attempt owes the server, in a folder of its own until the server has acknowledged it.
//!
//! The folder holds the logs, the newest checkpoint, the result, the files that those two name, by hash, and the usage.
//! All of it outlasts the process as soon as it is written. Against a crash of the machine, a checkpoint is
//! synced before it replaces the last, and a result only if the server is slow to take it.

mod kept;
mod log;
mod parcel;
mod reading;
mod record;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use longshore_proto::v1::{AttemptResult, Lease, UploadHeader};
use longshore_runtime::files::write_private;
use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::warn;
use uuid::Uuid;

use self::record::Origin;
pub use self::{kept::task_of_kept, log::LogFile, parcel::Parcel, record::Record};
use crate::disk::{self, blocking};

const CHECKPOINT: &str = "checkpoint";
const RESULT: &str = "result";

/// One attempt's. Clones share it.
#[derive(Clone)]
pub struct Spool(Arc<Shared>);

struct Shared {
    attempt_id: String,
    folder: PathBuf,
    origin: Origin,
    /// By hash. A file may be deleted once nothing but this map holds it.
    blobs: Mutex<HashMap<String, Arc<Blob>>>,
    checkpoints: AtomicU32,
    newest: watch::Sender<Option<Arc<Packed>>>,
}

struct Blob {
    size: u64,
    /// How many checkpoints there were when a parcel last got it. The next may name it.
    added_after: AtomicU32,
}

/// A record whose files stay on the disk for as long as it lives.
pub struct Packed {
    pub record: Record,
    _blobs: Vec<Arc<Blob>>,
}

impl Spool {
    /// Nothing is written yet. `None` for an id that could not name a folder.
    pub fn of(lease: &Lease, spools: &Path) -> Option<Self> {
        Self::new(&lease.attempt_id, Origin::of(lease), spools)
    }

    /// Those that an earlier process left. The server refuses a hello with a malformed id, so other names are passed over.
    pub fn left_in(spools: &Path) -> io::Result<Vec<Self>> {
        let names = fs::read_dir(spools)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter_map(|name| Self::new(&name, Origin::default(), spools)).collect())
    }

    fn new(attempt_id: &str, origin: Origin, spools: &Path) -> Option<Self> {
        Uuid::try_parse(attempt_id).ok()?;
        Some(Self(Arc::new(Shared {
            attempt_id: attempt_id.to_owned(),
            folder: spools.join(attempt_id),
            origin,
            blobs: Mutex::default(),
            checkpoints: AtomicU32::new(0),
            newest: watch::Sender::default(),
        })))
    }

    pub fn attempt_id(&self) -> &str {
        &self.0.attempt_id
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub fn parcel(&self) -> Parcel {
        Parcel::new(self.clone())
    }

    /// Gives a file that a parcel holds a second name, which outlasts the spool.
    pub async fn link(&self, sha256: &str, to: &Path) -> io::Result<()> {
        let (from, to) = (self.folder().join(sha256), to.to_owned());
        blocking(move || fs::create_dir_all(to.with_file_name("")).and_then(|()| fs::hard_link(from, to))).await
    }

    pub(super) fn checkpoints(&self) -> watch::Receiver<Option<Arc<Packed>>> {
        self.0.newest.subscribe()
    }

    pub(super) fn path_of(&self, file: &UploadHeader) -> PathBuf {
        self.folder().join(&file.sha256)
    }

    /// What an earlier process had reached: its result, or else its last checkpoint, or nothing.
    pub(super) async fn recover(&self) -> Option<Record> {
        let folder = self.folder().to_owned();
        let read = move |name| match Record::read(&folder, name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.join(name).exists() => None,
            read => read.inspect_err(|error| warn!("passing over a damaged {name} in {folder:?}: {error}")).ok(),
        };
        blocking(move || read(RESULT).or_else(|| read(CHECKPOINT))).await
    }

    /// The result's record. One that has no evidence gets the last checkpoint's.
    pub(super) fn conclude(&self, mut result: AttemptResult, parcel: &Parcel) -> Record {
        if let Some(last) = self.newest().filter(|_| result.evidence.is_none()) {
            result.base.clone_from(&last.record.result.base);
            result.evidence.clone_from(&last.record.result.evidence);
        }
        let mut record = self.pack(0, result).record;
        record.files.extend(parcel.artifacts());
        // A sweep that is still to run then finds nothing to delete.
        self.0.blobs.lock().clear();
        record
    }

    /// It leaves the checkpoint in place, to fall back on. Without a disk, the result is still sent from memory.
    pub(super) async fn seal(&self, record: &Record) {
        let (folder, bytes) = (self.folder().to_owned(), record.to_bytes());
        let write = move || fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(RESULT), bytes));
        blocking(write).await.unwrap_or_else(|error| warn!("cannot spool a result: {error}"));
    }

    pub(super) async fn sync(&self) {
        let folder = self.folder().to_owned();
        match blocking(move || sync_folder(&folder)).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => warn!("cannot sync a spooled result: {error}"),
            _ => {}
        }
    }

    /// What an interrupted removal leaves is replayed, and the server then ignores it.
    pub(super) async fn remove(&self) {
        let folder = self.folder().to_owned();
        blocking(move || disk::remove(&folder).unwrap_or_else(|error| warn!("cannot remove {folder:?}: {error}")))
            .await;
    }

    /// Nothing is awaited once the checkpoint counts, so a caller that is dropped knows that it does not.
    async fn checkpoint(&self, result: AttemptResult) -> io::Result<()> {
        let packed = self.pack(self.0.checkpoints.fetch_add(1, Ordering::Relaxed) + 1, result);
        let (folder, bytes) = (self.folder().to_owned(), packed.record.to_bytes());
        blocking(move || {
            fs::create_dir_all(&folder)?;
            sync_folder(&folder)?;
            write_private(&folder.join(CHECKPOINT), &bytes)
        })
        .await?;
        self.0.newest.send_replace(Some(Arc::new(packed)));
        Ok(())
    }

    /// Deletes the files that no parcel, and no checkpoint that is the newest or on its way, holds.
    pub(super) async fn sweep(&self) {
        let spool = self.clone();
        blocking(move || {
            let newest = spool.newest().map_or(0, |newest| newest.record.checkpoint);
            let needed =
                |blob: &Arc<Blob>| Arc::strong_count(blob) > 1 || blob.added_after.load(Ordering::Relaxed) >= newest;
            let mut blobs = spool.0.blobs.lock();
            blobs.retain(|hash, blob| needed(blob) || fs::remove_file(spool.folder().join(hash)).is_err());
        })
        .await;
    }

    /// What `result` names and the spool lacks came with the lease, so the server has it.
    fn pack(&self, checkpoint: u32, result: AttemptResult) -> Packed {
        let blobs = self.0.blobs.lock();
        let spooled = |file: UploadHeader| {
            let blob = blobs.get(&file.sha256)?;
            Some((UploadHeader { size: blob.size, ..file }, blob.clone()))
        };
        let (files, _blobs) = record::named_by(&result).into_iter().filter_map(spooled).unzip();
        Packed { record: Record { origin: self.0.origin.clone(), checkpoint, result, files }, _blobs }
    }

    fn newest(&self) -> Option<Arc<Packed>> {
        self.0.newest.borrow().clone()
    }
}

/// Its files, its list of them, and its own name in its parent.
fn sync_folder(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match File::open(entry?.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => file?.sync_all()?,
        }
    }
    folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
}
