//! Receiving an artifact from a worker, a part at a time and with no transaction held open.

use std::time::Duration;

use bytes::BytesMut;
use longshore_proto::v1::{Artifact, ArtifactKind, Principal, UploadArtifactRequest, UploadHeader};
use longshore_runtime::{
    digest::{Hasher, MAX_ARTIFACT_BYTES, MAX_PART_BYTES},
    problem::Problem,
};
use tonic::Streaming;
use uuid::Uuid;

use super::{Api, claimed_lease, lease_is_over, storable};
use crate::{
    error::{Error, Result},
    store::{
        self, artifact,
        blob::{Blob, Packed},
    },
};

const SILENCE: Duration = Duration::from_secs(60);
const MAX_NAME_BYTES: usize = 2048;

pub async fn receive(api: &Api, caller: Principal, mut messages: Streaming<UploadArtifactRequest>) -> Result<Artifact> {
    let mut message = next(&mut messages).await?;
    let header = message.as_mut().and_then(|first| first.header.take());
    let header = header.ok_or_else(|| Problem::invalid("an upload must begin with its header"))?;
    check(&header)?;
    let lease = claimed_lease(&caller.name, &header.attempt_id)?;
    let current = async || store::lease::current(&api.store.get().await?, &lease).await?.ok_or_else(lease_is_over);
    current().await?;

    let mismatch = || Problem::invalid("the uploaded bytes do not match the header's size and hash");
    let mut parts = Parts { api, upload: Uuid::new_v4(), first: None, count: 0 };
    let (mut hasher, mut size, mut pending) = (Hasher::default(), 0, BytesMut::new());
    while let Some(UploadArtifactRequest { data, .. }) = message {
        size += data.len() as u64;
        if size > header.size {
            return Err(mismatch().into());
        }
        hasher.update(&data);
        pending.extend_from_slice(&data);
        while pending.len() > MAX_PART_BYTES {
            parts.push(&pending.split_to(MAX_PART_BYTES)).await?;
        }
        message = next(&mut messages).await?;
    }
    if size != header.size || hasher.finish() != header.sha256 {
        return Err(mismatch().into());
    }
    parts.push(&pending).await?;

    let (task, attempt) = current().await?;
    let (kind, UploadHeader { name, sha256, .. }) = (header.kind(), header);
    let first_part = parts.first.ok_or_else(mismatch)?;
    let blob = Blob { sha256: sha256.clone(), size, first_part, upload: (parts.count > 1).then_some(parts.upload) };
    artifact::insert(&api.store.get().await?, &[artifact::New { task, attempt, kind, name: name.clone(), blob }])
        .await?;
    Ok(Artifact { kind: kind.into(), name, attempt: Some(attempt), size, sha256, created_at: None })
}

/// The first part is held back until the hash is known to be right, since writing it is what makes the blob.
struct Parts<'a> {
    api: &'a Api,
    upload: Uuid,
    first: Option<Packed>,
    count: i32,
}

impl Parts<'_> {
    async fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let part = Packed::new(bytes)?;
        match self.first {
            None => self.first = Some(part),
            Some(_) => store::blob::insert_part(&self.api.store.get().await?, self.upload, self.count, &part).await?,
        }
        self.count += 1;
        Ok(())
    }
}

fn check(header: &UploadHeader) -> Result<()> {
    let named = !storable("the file's name", &header.name)?.is_empty();
    let fault = match header.kind() {
        _ if header.size > MAX_ARTIFACT_BYTES => "the artifact is larger than 256 MiB",
        _ if header.name.len() > MAX_NAME_BYTES => "the file's name is longer than 2,048 bytes",
        ArtifactKind::File if named => return Ok(()),
        ArtifactKind::Diff | ArtifactKind::Bundle if !named => return Ok(()),
        _ => "a worker uploads a diff, a bundle, or a file with its name",
    };
    Err(Problem::invalid(fault).into())
}

async fn next(messages: &mut Streaming<UploadArtifactRequest>) -> Result<Option<UploadArtifactRequest>> {
    let message =
        tokio::time::timeout(SILENCE, messages.message()).await.map_err(|_| Error::not_ready("the upload stalled"))?;
    Ok(message.map_err(Problem::from)?)
}
