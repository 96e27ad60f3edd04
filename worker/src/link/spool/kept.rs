//! Work that the server will not take, put where a person can find it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use longshore_proto::v1::ArtifactKind;
use serde_json::{Value, json};

use super::{Record, Spool, sync_folder};
use crate::disk::{self, blocking};

const NOTE: &str = "note.json";

impl Spool {
    /// Answers with the work's new folder in `kept`. The spool's own files stay, so this can be repeated.
    pub(in crate::link) async fn keep(&self, record: &Record, why: &str, kept: &Path) -> io::Result<PathBuf> {
        let Record { origin, result, files, .. } = record;
        let base = result.base.clone().unwrap_or_default();
        let note = json!({
            "task": format!("ls-{}", origin.task_number),
            "task_id": origin.task_id,
            "stage": origin.stage,
            "repo": origin.repo,
            "base_branch": base.branch,
            "base_commit": base.commit,
            "commit": record.agent().and_then(|agent| agent.work.as_ref()).map(|work| &work.commit),
            "why": why,
        });
        let named = files.iter().filter_map(|file| {
            let name = match file.kind() {
                ArtifactKind::Diff => "work.diff".to_owned(),
                ArtifactKind::Bundle => "work.bundle".to_owned(),
                ArtifactKind::Lfs => format!("{}.lfs", file.sha256),
                _ => return None,
            };
            Some((self.path_of(file), name))
        });
        let (named, folder): (Vec<_>, _) = (named.collect(), kept.join(self.attempt_id()));
        blocking(move || {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(NOTE), format!("{note:#}\n"))?;
            for (from, name) in named {
                // A link needs no room on a disk that is full.
                let to = folder.join(name);
                disk::remove(&to)?;
                fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
            }
            sync_folder(&folder).map(|()| folder)
        })
        .await
    }
}

/// Such as `ls-42`.
pub fn task_of_kept(folder: &Path) -> Option<String> {
    let note: Value = serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()?;
    note["task"].as_str().map(str::to_owned)
}
