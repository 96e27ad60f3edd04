//! A checkpoint or a result as it lies on the disk: a checksum, then a protobuf message.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use longshore_proto::v1::{
    AgentEvidence, ArtifactKind, AttemptResult, Checkpoint, Failure, Lease, UploadHeader, attempt_result::Evidence,
};
use longshore_runtime::digest::sha256;
use prost::Message;

use super::parcel::copy_and_hash;

/// A SHA-256 in hex.
const CHECKSUM_BYTES: usize = 64;

#[derive(Clone, Message)]
pub struct Record {
    #[prost(message, required, tag = "1")]
    pub(super) origin: Origin,
    /// The checkpoint's number, or 0 for a result.
    #[prost(uint32, tag = "2")]
    pub checkpoint: u32,
    #[prost(message, required, tag = "3")]
    pub result: AttemptResult,
    /// What the server must have first.
    #[prost(message, repeated, tag = "4")]
    pub files: Vec<UploadHeader>,
}

/// Enough of a lease to tell a person whose work this is.
#[derive(Clone, Message)]
pub struct Origin {
    #[prost(string, tag = "1")]
    pub task_id: String,
    #[prost(int64, tag = "2")]
    pub task_number: i64,
    #[prost(string, tag = "3")]
    pub stage: String,
    #[prost(string, tag = "4")]
    pub repo: String,
}

impl Origin {
    pub fn of(lease: &Lease) -> Self {
        let repo = lease.source.as_ref().map(|source| source.repo.clone()).unwrap_or_default();
        Self { task_id: lease.task_id.clone(), task_number: lease.task_number, stage: lease.stage.clone(), repo }
    }
}

impl Record {
    /// Fails unless the record and the work that it names are whole. A damaged artifact spoils only itself.
    pub(super) fn read(folder: &Path, name: &str) -> io::Result<Self> {
        let bytes = fs::read(folder.join(name))?;
        let whole = bytes.split_at_checked(CHECKSUM_BYTES).filter(|(sum, body)| *sum == sha256(body).as_bytes());
        let record = Self::decode(whole.ok_or_else(|| io::Error::other("its checksum is wrong"))?.1)?;
        for file in record.files.iter().filter(|file| file.kind() != ArtifactKind::File) {
            if copy_and_hash(File::open(folder.join(&file.sha256))?, io::sink())?.1 != file.sha256 {
                return Err(io::Error::other("a file that it names has changed"));
            }
        }
        Ok(record)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let body = self.encode_to_vec();
        [sha256(&body).as_bytes(), &body].concat()
    }

    /// As the result of an attempt that got no further.
    pub fn ended_by(self, failure: Failure) -> Self {
        Self { checkpoint: 0, result: AttemptResult { failure: Some(failure), ..self.result }, ..self }
    }

    pub fn to_checkpoint(&self) -> Checkpoint {
        let AttemptResult { attempt_id, base, .. } = self.result.clone();
        Checkpoint { attempt_id, number: self.checkpoint, base, state: self.agent().cloned() }
    }

    /// Of the attempt's edits, if it made any.
    pub fn diff(&self) -> Option<&UploadHeader> {
        self.agent().and(self.files.iter().find(|file| file.kind() == ArtifactKind::Diff))
    }

    pub(super) fn agent(&self) -> Option<&AgentEvidence> {
        agent(&self.result)
    }
}

fn agent(result: &AttemptResult) -> Option<&AgentEvidence> {
    match &result.evidence {
        Some(Evidence::Agent(agent)) => Some(agent),
        _ => None,
    }
}

/// Without their sizes.
pub(super) fn named_by(result: &AttemptResult) -> Vec<UploadHeader> {
    let file = |kind: ArtifactKind, name: &str, sha256: &str| UploadHeader {
        kind: kind.into(),
        name: name.to_owned(),
        sha256: sha256.to_owned(),
        ..UploadHeader::default()
    };
    let mut files = Vec::new();
    let work = match &result.evidence {
        Some(Evidence::Sync(sync)) => sync.work.as_ref(),
        _ => agent(result).and_then(|agent| agent.work.as_ref()),
    };
    if let Some(work) = work {
        files.push(file(ArtifactKind::Bundle, "", &work.bundle_sha256));
        files.push(file(ArtifactKind::Diff, "", &work.diff_sha256));
        files.extend(work.lfs_objects.iter().map(|id| file(ArtifactKind::Lfs, id, id)));
    }
    if let Some(conversation) = agent(result).and_then(|agent| agent.conversation.as_ref()) {
        files.extend(conversation.parts.iter().map(|part| file(ArtifactKind::Conversation, "", part)));
    }
    files.extend(agent(result).map(|agent| file(ArtifactKind::Document, "", &agent.document_sha256)));
    if let Some(Evidence::Command(checks)) = &result.evidence {
        files.extend(checks.results.iter().map(|check| file(ArtifactKind::Tests, &check.name, &check.tests_sha256)));
    }
    files.retain(|file| !file.sha256.is_empty());
    files
}
