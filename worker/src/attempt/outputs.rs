//! What an agent leaves outside the tree: its report, and files to keep.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use longshore_proto::v1::ArtifactKind;
use longshore_runtime::{digest::MAX_ARTIFACT_BYTES, mask::Masked};

use super::{Attempt, start::Start};
use crate::{
    adapter::Place,
    disk::{blocking, open_regular},
    worktree::{Kind, Manifest},
};

const REPORT: &str = "report.json";
const ARTIFACTS: &str = "artifacts";

/// One byte past the limit tells the server that the report is too long.
const REPORT_READ_BYTES: u64 = (256 << 10) + 1;

const MAX_NAME_BYTES: usize = 2048;
const MAX_FILES: usize = 200;
const MAX_TOTAL_BYTES: u64 = 1 << 30;
const MAX_NAMED_SKIPS: usize = 20;

pub struct Outputs<'a> {
    attempt: &'a Attempt<'a>,
    pub folder: Place,
}

impl<'a> Outputs<'a> {
    pub fn new(attempt: &'a Attempt<'a>, start: &Start) -> Self {
        Self { attempt, folder: attempt.worker.sandbox.place(start.folder.path().join("out"), "out") }
    }

    pub fn artifacts(&self) -> Place {
        Place { host: self.folder.host.join(ARTIFACTS), inside: self.folder.inside.join(ARTIFACTS) }
    }

    pub fn variables(&self) -> [(&'static str, PathBuf); 2] {
        [("LONGSHORE_REPORT", self.folder.inside.join(REPORT)), ("LONGSHORE_ARTIFACTS", self.artifacts().inside)]
    }

    pub async fn report(&self) -> Option<Bytes> {
        let path = self.folder.host.join(REPORT);
        let read = blocking(move || {
            let mut report = Vec::new();
            open_regular(&path)?.take(REPORT_READ_BYTES).read_to_end(&mut report)?;
            io::Result::Ok(report)
        });
        match read.await {
            Ok(report) => return Some(report.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => self.attempt.log.note(format!("the report is not read: {error}")).await,
        }
        None
    }

    /// A file that cannot be kept is named in the log, and fails nothing.
    pub async fn keep_artifacts(&self) {
        let folder = self.artifacts().host;
        let mut skipped = Vec::new();
        let listed = folder.clone();
        let files = blocking(move || list(&listed)).await.unwrap_or_else(|error| {
            skipped.push((PathBuf::from("."), error.to_string()));
            Vec::new()
        });
        let (mut count, mut total) = (0, 0);
        for (path, kind, size) in files {
            let refusal = match path.to_str() {
                None => Some("its name is not UTF-8".to_owned()),
                Some(name) if name.len() > MAX_NAME_BYTES => Some("its name is over 2,048 bytes".to_owned()),
                _ if kind != Kind::File => Some("it is not a regular file".to_owned()),
                _ if size > MAX_ARTIFACT_BYTES => Some("it is over 256 MiB".to_owned()),
                _ if count == MAX_FILES => Some(format!("an attempt keeps {MAX_FILES} files")),
                _ if total + size > MAX_TOTAL_BYTES => Some("an attempt keeps 1 GiB of files".to_owned()),
                Some(name) => {
                    (count, total) = (count + 1, total + size);
                    self.spool(folder.join(&path), name).await.err().map(|error| error.to_string())
                }
            };
            skipped.extend(refusal.map(|why| (path, why)));
        }
        for (path, why) in skipped.iter().take(MAX_NAMED_SKIPS) {
            self.attempt.log.note(format!("the artifact {path:?} is not kept: {why}")).await;
        }
        if let Some(more @ 1..) = skipped.len().checked_sub(MAX_NAMED_SKIPS) {
            self.attempt.log.note(format!("{more} more artifacts are not kept")).await;
        }
    }

    async fn spool(&self, path: PathBuf, name: &str) -> io::Result<()> {
        let file = blocking(move || open_regular(&path)).await?;
        let (redactor, mut name) = (self.attempt.log.redactor(), name.to_owned());
        redactor.text(&mut name);
        self.attempt.parcel.add(ArtifactKind::File, &name, Masked::new(file, redactor.masks())).await.map(drop)
    }
}

/// All but folders, by name.
fn list(folder: &Path) -> io::Result<Vec<(PathBuf, Kind, u64)>> {
    match fs::symlink_metadata(folder) {
        Ok(found) if found.is_dir() => {}
        Ok(_) => return Err(io::Error::other("LONGSHORE_ARTIFACTS is not a folder")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(error),
    }
    let manifest = Manifest::scan(folder)?;
    let files = manifest.entries().filter(|(_, entry)| entry.kind != Kind::Folder);
    let mut files: Vec<_> = files.map(|(path, entry)| (path, entry.kind, entry.size)).collect();
    files.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(files)
}
