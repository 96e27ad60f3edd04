//! Looks for secrets in the commits that a person resumes a task from, so that they are not stored with it.
//! It sees only what their diff adds. A worker finds the rest, before anything is pushed.

use std::collections::{BTreeMap, BTreeSet};

use longshore_rules::{task::Work, text};
use longshore_runtime::{mask::Masks, problem::Problem};

use super::Api;
use crate::{
    error::{Error, Result},
    store::{self, task::Record},
};

pub async fn refuse_secrets(api: &Api, record: &Record, work: &Work) -> Result<()> {
    let usable = store::secret::of_project(&api.store.get().await?, record.settings.repo.project()).await?;
    if usable.is_empty() {
        return Ok(());
    }
    let prints = api.secrets.fingerprints(&usable).await?.fingerprints;
    let diff = api.objects.whole_blob(&work.diff).await?;
    let search = move || added(&Masks::new(prints.into_iter().filter(|print| !print.commonplace).collect())?, &diff);
    let found = async { anyhow::Ok(tokio::task::spawn_blocking(search).await??) }.await;
    let found = found.map_err(|error| Error::internal("cannot search the diff", error))?;
    if found.is_empty() {
        return Ok(());
    }
    let unneeded: Vec<_> = work.artifacts().filter(|hash| record.machine.artifacts().all(|it| it != *hash)).collect();
    store::purge::uploads(&api.store.get().await?, record.id, &unneeded).await?;
    let each = found.iter().map(|(secret, file)| format!("the secret {secret} in {file}"));
    Err(Problem::invalid(format!("the commits hold {}, so they are not kept", text::list(each)))
        .hint("take it out of every commit, and resume from those")
        .into())
}

/// Each secret that only added lines have, with a file that has it.
fn added(masks: &Masks, diff: &[u8]) -> std::io::Result<BTreeMap<String, String>> {
    let (mut new, mut old, mut file) = (BTreeMap::new(), BTreeSet::new(), &b""[..]);
    for line in diff.split(|byte| *byte == b'\n') {
        file = line.strip_prefix(b"+++ ").map_or(file, |name| name.strip_prefix(b"b/").unwrap_or(name));
        for print in masks.find(line)? {
            if line.starts_with(b"+") {
                let name = masks.mask(file.to_vec(), longshore_runtime::mask::redacted);
                new.entry(print.secret.clone()).or_insert_with(|| text::line(&String::from_utf8_lossy(&name), 200));
            } else {
                old.insert(&print.secret);
            }
        }
    }
    new.retain(|secret, _| !old.contains(secret));
    Ok(new)
}
