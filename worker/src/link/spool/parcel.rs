//! Files that are bound for the server, with a checkpoint or with the result.

use std::{
    fs,
    io::{self, Read, Write},
    sync::{Arc, atomic::Ordering},
};

use longshore_proto::v1::{AgentEvidence, ArtifactKind, AttemptResult, Base, UploadHeader, attempt_result::Evidence};
use longshore_runtime::digest::{Hasher, MAX_ARTIFACT_BYTES};
use parking_lot::Mutex;

use super::{Blob, Spool};
use crate::disk::blocking;

const COPY_BYTES: usize = 128 << 10;

/// It keeps its files on the spool's disk while it lives. None of its calls waits for the server.
pub struct Parcel {
    spool: Spool,
    files: Mutex<Vec<(UploadHeader, Arc<Blob>)>>,
}

impl Parcel {
    pub(super) fn new(spool: Spool) -> Self {
        Self { spool, files: Mutex::default() }
    }

    /// Copies what is left to read in `bytes`, and answers with its SHA-256. Evidence says by that hash
    /// what is to be sent, except for an `ArtifactKind::File`, which always is.
    pub async fn add(&self, kind: ArtifactKind, name: &str, bytes: impl Read + Send + 'static) -> io::Result<String> {
        let spool = self.spool.clone();
        let (sha256, blob) = blocking(move || {
            fs::create_dir_all(spool.folder())?;
            let mut copy = tempfile::NamedTempFile::new_in(spool.folder())?;
            let (size, sha256) = copy_and_hash(bytes, &mut copy)?;
            let mut blobs = spool.0.blobs.lock();
            // One that is there may be synced already, and a new copy would not be.
            if !blobs.contains_key(&sha256) {
                copy.persist(spool.folder().join(&sha256))?;
            }
            let blob =
                blobs.entry(sha256.clone()).or_insert_with(|| Arc::new(Blob { size, added_after: 0.into() })).clone();
            blob.added_after.store(spool.0.checkpoints.load(Ordering::Relaxed), Ordering::Relaxed);
            io::Result::Ok((sha256, blob))
        })
        .await?;
        let (kind, name, size) = (kind.into(), name.to_owned(), blob.size);
        let header = UploadHeader { kind, name, size, sha256: sha256.clone(), ..UploadHeader::default() };
        self.files.lock().push((header, blob));
        Ok(sha256)
    }

    /// Makes `state` the attempt's newest checkpoint. It may name what came with the lease, what the last
    /// checkpoint names, and what any parcel has been given since. Without a conversation, it keeps the last one's.
    pub async fn checkpoint(self, base: Base, mut state: AgentEvidence) -> io::Result<()> {
        let remembered = || self.spool.newest()?.record.agent()?.conversation.clone();
        state.conversation = state.conversation.or_else(remembered);
        let (attempt_id, evidence) = (self.spool.attempt_id().to_owned(), Some(Evidence::Agent(state)));
        self.spool
            .checkpoint(AttemptResult { attempt_id, base: Some(base), evidence, ..AttemptResult::default() })
            .await
    }

    pub(super) fn artifacts(&self) -> Vec<UploadHeader> {
        let files = self.files.lock();
        files.iter().map(|(file, _)| file).filter(|file| file.kind() == ArtifactKind::File).cloned().collect()
    }
}

/// Answers with the size and the SHA-256.
pub(super) fn copy_and_hash(mut from: impl Read, mut to: impl Write) -> io::Result<(u64, String)> {
    let (mut hasher, mut size, mut buffer) = (Hasher::default(), 0, vec![0; COPY_BYTES]);
    loop {
        let count = from.read(&mut buffer)?;
        size += count as u64;
        if size > MAX_ARTIFACT_BYTES {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is over 256 MiB"));
        }
        if count == 0 {
            return Ok((size, hasher.finish()));
        }
        hasher.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
    }
}
