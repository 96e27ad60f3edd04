//! Moving LFS objects between a remote and the worker.

use std::path::Path;

use longshore_proto::v1::FailureKind;

use super::{
    Commit, Git, Keyring, Remote,
    lfs::{self, Endpoint, ObjectId},
    url::may_lead_to,
};
use crate::fault::Fault;

/// What git-lfs knows the remote as.
const NAME: &str = "longshore";

/// Over the worker's own configuration. The storage is relative, since a local remote inherits the setting.
const SETTINGS: [&str; 4] =
    ["lfs.storage=lfs", "lfs.fetchrecentalways=false", "lfs.allowincompletepush=false", "lfs.locksverify=false"];

impl Remote {
    /// Brings into `directory` the objects of the files of `commit` that it lacks.
    pub async fn fetch_lfs(
        &self,
        directory: &Path,
        endpoint: &Endpoint,
        commit: &Commit,
        keyring: &impl Keyring,
    ) -> Result<(), Fault> {
        let git = self.lfs(directory, endpoint, keyring).await?.args([
            "fetch",
            "--include=",
            "--exclude=",
            NAME,
            commit.as_str(),
        ]);
        self.transfer(git, "fetch LFS objects from").await
    }

    pub async fn push_lfs(
        &self,
        directory: &Path,
        endpoint: &Endpoint,
        objects: &[ObjectId],
        keyring: &impl Keyring,
    ) -> Result<(), Fault> {
        let git = self.lfs(directory, endpoint, keyring).await?.args(["push", "--object-id", NAME]);
        self.transfer(git.args(objects.iter().map(ObjectId::as_str)), "push LFS objects to").await
    }

    async fn lfs(&self, directory: &Path, endpoint: &Endpoint, keyring: &impl Keyring) -> Result<Git, Fault> {
        lfs::require()?;
        let remote = format!("remote.{NAME}.url={}", self.url());
        let credential = keyring.credential(self.url()).await?;
        let mut git = Git::remote(directory, "lfs", credential)?.settings(SETTINGS).settings([remote]);
        for (key, url) in [("lfs.url", &endpoint.url), ("lfs.pushurl", &endpoint.push_url)] {
            let Some(url) = url else { continue };
            if !may_lead_to(self.url(), url) {
                let message = format!("{key} in .lfsconfig is {:?}, which is not a server", self.redact(url));
                return Err(Fault::new(FailureKind::SetupFailed, message).hint("give it an HTTP or SSH URL"));
            }
            git = git.settings([format!("{key}={url}")]);
        }
        Ok(git)
    }

    async fn transfer(&self, git: Git, doing: &str) -> Result<(), Fault> {
        let output = git.output().await?;
        if output.status.success() {
            return Ok(());
        }
        let message = format!("cannot {doing} {}: {}", self.shown(), self.reason(&output));
        Err(Fault::new(FailureKind::RemoteUnreachable, message)
            .hint("check that `git lfs fetch` and `git lfs push` work with the repo's --git-secret, or else for the worker's user"))
    }
}
