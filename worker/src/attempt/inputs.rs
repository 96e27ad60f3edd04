//! Brings the files that earlier stages left for this one.

use std::{
    io,
    path::{Component, Path},
};

use futures::{StreamExt, TryStreamExt, stream};
use longshore_proto::v1::Exhibit;
use longshore_runtime::problem::Kind;

use super::Attempt;
use crate::fault::Fault;

const DOWNLOADS_AT_ONCE: usize = 4;

/// One that cannot be had is named in the log, and fails nothing.
pub async fn fetch(attempt: &Attempt<'_>, inputs: &[Exhibit], folder: &Path) -> Result<(), Fault> {
    tokio::fs::create_dir_all(folder).await?;
    let mut downloads = Vec::new();
    for input in inputs {
        match claim(folder, Path::new(&input.name)).await {
            Ok(()) => downloads.push(download(attempt, input, folder)),
            Err(error) => attempt.log.note(format!("the input {:?} is left out: {error}", input.name)).await,
        }
    }
    stream::iter(downloads).buffer_unordered(DOWNLOADS_AT_ONCE).try_collect().await
}

/// An agent chose the name.
async fn claim(folder: &Path, name: &Path) -> io::Result<()> {
    if !name.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::other("its name leads out of the folder"));
    }
    tokio::fs::create_dir_all(folder.join(name).with_file_name("")).await?;
    tokio::fs::File::create_new(folder.join(name)).await.map(drop)
}

async fn download(attempt: &Attempt<'_>, input: &Exhibit, folder: &Path) -> Result<(), Fault> {
    let path = folder.join(&input.name);
    match attempt.download(&input.sha256, &path).await {
        Err(problem) if problem.kind == Kind::NotFound => {
            attempt.log.note(format!("the input {:?} is left out: it was purged", input.name)).await;
            Ok(tokio::fs::remove_file(path).await?)
        }
        downloaded => Ok(downloaded?),
    }
}
