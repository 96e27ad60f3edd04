//! Whole artifacts, from the server and to it.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use indicatif::HumanBytes;
use longshore_proto::v1::{
    Artifact, ArtifactKind, GetArtifactRequest, UploadArtifactRequest, UploadHeader,
    artifact_service_client::ArtifactServiceClient,
};
use longshore_runtime::{
    digest::{self, MAX_PART_BYTES},
    problem::{Kind, Problem},
};

use crate::{
    Result,
    link::{ANSWER_TIMEOUT, BRIEFLY, Link, Patience},
    output::{Output, Progress, json, text},
    rpc,
};

pub struct Download {
    pub artifact: Artifact,
    pub bytes: Vec<u8>,
}

/// Fetches a whole artifact and checks its hash, so that a part of one is never passed on.
pub async fn download(output: &Output, link: &Link, request: GetArtifactRequest) -> Result<Download> {
    let progress = Progress::start(output, "downloading");
    let mut patience = Patience::new(BRIEFLY);
    loop {
        let whole = async {
            let mut parts = link.call_once(rpc!(ArtifactServiceClient::get_artifact, request.clone())).await?;
            let mut download = Download { artifact: Artifact::default(), bytes: Vec::new() };
            while let Some(part) = parts.message().await? {
                download.artifact = part.artifact.unwrap_or(download.artifact);
                download.bytes.extend_from_slice(&part.data);
                let (done, size) = (HumanBytes(download.bytes.len() as u64), HumanBytes(download.artifact.size));
                progress.say(&format!("downloading: {done} of {size}"));
            }
            if digest::sha256(&download.bytes) != download.artifact.sha256 {
                return Err(Problem::new(Kind::CannotConnect, "the artifact did not arrive whole").hint("try again"));
            }
            Ok(download)
        };
        match whole.await {
            Ok(download) => return Ok(download),
            Err(problem) => link.recover(problem, &mut patience).await?,
        }
    }
}

/// Gives the task an artifact, and answers with its hash.
pub async fn upload(link: &Link, task: &str, kind: ArtifactKind, name: &str, bytes: Vec<u8>) -> Result<String> {
    const SLOWEST_BYTES_A_SECOND: u64 = 64 << 10;
    let (bytes, task, name) = (Bytes::from(bytes), task.to_owned(), name.to_owned());
    let (size, sha256) = (bytes.len() as u64, digest::sha256(&bytes));
    let header = UploadHeader { task, kind: kind.into(), name, size, sha256, ..Default::default() };
    let parts =
        bytes.chunks(MAX_PART_BYTES).map(|part| UploadArtifactRequest { header: None, data: bytes.slice_ref(part) });
    let first = UploadArtifactRequest { header: Some(header), data: Bytes::new() };
    let messages = futures::stream::iter(std::iter::once(first).chain(parts).collect::<Vec<_>>());
    let limit = ANSWER_TIMEOUT + Duration::from_secs(size / SLOWEST_BYTES_A_SECOND);
    Ok(link.call_slow(limit, rpc!(ArtifactServiceClient::upload_artifact, messages)).await?.sha256)
}

impl Download {
    pub fn print(&self, output: &Output) -> Result<()> {
        if output.is_json() {
            let mut document = json::render(&self.artifact)?;
            let text = str::from_utf8(&self.bytes).ok();
            document["text"] = text.into();
            document["base64"] = text.is_none().then(|| BASE64_STANDARD.encode(&self.bytes)).into();
            return output.either(|| Ok(document), String::new);
        }
        if !io::stdout().is_terminal() {
            return output.bytes(&self.bytes);
        }
        if self.bytes.contains(&0) {
            return Err(Problem::invalid("this artifact is not text").hint("redirect it to a file"));
        }
        let is_diff = self.artifact.kind() == ArtifactKind::Diff;
        let paint = |line: &str| {
            let style = match line.as_bytes() {
                _ if !is_diff => text::PLAIN,
                [b'd', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => text::STRONG,
                [b'+', ..] => text::GOOD,
                [b'-', ..] => text::BAD,
                [b'@', ..] => text::ACTIVE,
                _ => text::PLAIN,
            };
            text::paint(style, line) + "\n"
        };
        output.styled(&text::lines(&String::from_utf8_lossy(&self.bytes)).lines().map(paint).collect::<String>())
    }
}
