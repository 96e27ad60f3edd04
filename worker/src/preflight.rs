//! What can be found out and done before a worker runs, for `doctor` and `service install`.

use longshore_runtime::problem::Problem;

use crate::{Options, adapter, link, sandbox};

/// Fails as a worker with these options would for want of its sandbox. Its folder is not touched.
pub async fn try_sandbox(options: &Options) -> Result<(), Problem> {
    let scratch = tempfile::TempDir::with_prefix("longshore-")
        .map_err(|error| Problem::failed(format!("cannot make a temporary folder: {error}")))?;
    sandbox::Sandbox::open(options, scratch.path(), scratch.path()).await.map(drop)
}

/// Trades the token for a certificate, unless the folder has one. It waits while the server is out of reach.
pub async fn join(options: &Options) -> Result<(), Problem> {
    link::join::credentials(options, &crate::Folder::make(&options.dir)?).await.map(drop)
}

/// The names of the variables that a worker reads for its agents and its sandbox.
pub fn variables() -> Vec<&'static str> {
    adapter::variables().chain(sandbox::variables()).collect()
}
