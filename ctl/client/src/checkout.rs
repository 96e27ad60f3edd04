//! The git checkout that the person is standing in.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use longshore_runtime::{digest::MAX_ARTIFACT_BYTES, problem::Problem};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use crate::Result;

pub struct Checkout {
    /// The top of this working tree.
    pub root: PathBuf,
    /// What to fetch from and push to. Linked worktrees share it with their main checkout.
    pub repository: PathBuf,
}

impl Checkout {
    /// The checkout around the current folder.
    pub async fn find() -> Result<Self> {
        let paths = git(Path::new("."), ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]);
        let paths = paths.await.map_err(|problem| match problem.hint {
            // Git did not run, so the folder is not at fault.
            Some(_) => problem,
            None => Problem::invalid(format!("this folder is not in a git checkout: {}", problem.message))
                .hint("go to a clone of the repo"),
        })?;
        let [root, shared] = paths.lines().map(Path::new).collect::<Vec<_>>()[..] else {
            return Err(Problem::invalid("the path of this checkout has a line break in it").hint("rename the folder"));
        };
        let repository = shared.parent().filter(|_| shared.ends_with(".git")).unwrap_or(shared);
        Ok(Self { root: root.to_owned(), repository: repository.to_owned() })
    }

    /// Runs git here, for its output without the last line break.
    pub async fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Result<String> {
        git(&self.root, arguments).await
    }

    /// Runs git on `input`, for its exact output. That is cut one byte past the size of an artifact.
    pub async fn pipe(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        pipe(&self.root, arguments, input).await
    }

    pub async fn descends(&self, newer: &str, older: &str) -> bool {
        self.git(["--no-replace-objects", "merge-base", "--is-ancestor", older, newer]).await.is_ok()
    }

    pub async fn is_shallow(&self) -> Result<bool> {
        Ok(self.git(["rev-parse", "--is-shallow-repository"]).await? == "true")
    }

    /// The commit that `revision` names, if this clone has it.
    pub async fn commit(&self, revision: &str) -> Option<String> {
        self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).await.ok()
    }

    /// `None` on a detached HEAD.
    pub async fn branch(&self) -> Option<String> {
        self.git(["branch", "--show-current"]).await.ok().filter(|name| !name.is_empty())
    }

    /// How many paths differ from HEAD. A new folder counts as one.
    pub async fn uncommitted(&self, untracked: Untracked) -> Result<usize> {
        let untracked = match untracked {
            Untracked::Counted => "--untracked-files=normal",
            Untracked::PassedOver => "--untracked-files=no",
        };
        // Without the first option, `status` rewrites the index.
        Ok(self.git(["--no-optional-locks", "status", "--porcelain", untracked]).await?.lines().count())
    }

    /// Whether `url` names this very repository.
    pub fn is_at(&self, url: &str) -> bool {
        self.repository.to_str().is_some_and(|own| identity(own) == identity(url))
    }

    /// Whether `url` names its `origin`.
    pub async fn is_clone_of(&self, url: &str) -> bool {
        self.origin().await.is_some_and(|origin| identity(&origin) == identity(url))
    }

    /// How many commits `git rev-list` finds for these arguments.
    pub async fn count_commits(&self, range: &[&str]) -> Result<u64> {
        let count = self.git([&["rev-list", "--count"], range, &["--"]].concat()).await?;
        count.parse().map_err(|_| Problem::failed(format!("git counted {count:?} commits")))
    }

    pub async fn origin(&self) -> Option<String> {
        let url = self.git(["remote", "get-url", "origin"]).await.ok()?;
        Some(if is_path(&url) { self.repository.join(url).to_string_lossy().into_owned() } else { url })
    }
}

#[derive(Clone, Copy)]
pub enum Untracked {
    Counted,
    PassedOver,
}

/// A name and an address.
pub type Author = (Option<String>, Option<String>);

/// Who this person's own commits credit here.
pub async fn author() -> Author {
    let found = git(Path::new("."), ["config", "--null", "--get-regexp", r"^user\.(name|email)$"]).await;
    let found = found.unwrap_or_default();
    // Later entries come from nearer files.
    let last = |key| found.rsplit('\0').find_map(|entry| entry.strip_prefix(key)).filter(|value| !value.is_empty());
    (last("user.name\n").map(str::to_owned), last("user.email\n").map(str::to_owned))
}

/// Git's own rule: anything with a colon before its first slash is an address.
pub fn is_path(url: &str) -> bool {
    !url.split('/').next().is_some_and(|first| first.contains(':'))
}

/// Equal for the ways of writing one repository, such as `git@host:a/b.git` and `https://host/a/b`.
pub fn identity(url: &str) -> String {
    let url = url.strip_prefix("file://").unwrap_or(url);
    if is_path(url) {
        let path = std::fs::canonicalize(url).unwrap_or_else(|_| url.into());
        return path.to_string_lossy().trim_end_matches("/.git").to_owned();
    }
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':'),
    }
    .unwrap_or((url, ""));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    // One forge serves SSH and HTTPS on different ports.
    let host = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(host, _)| host);
    format!("{host}:{}", path.trim_matches('/').trim_end_matches(".git")).to_lowercase()
}

async fn git<S: AsRef<OsStr>>(folder: &Path, arguments: impl IntoIterator<Item = S>) -> Result<String> {
    Ok(String::from_utf8_lossy(&pipe(folder, arguments, b"").await?).trim_end_matches('\n').to_owned())
}

async fn pipe<S: AsRef<OsStr>>(folder: &Path, arguments: impl IntoIterator<Item = S>, input: &[u8]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(folder).kill_on_drop(true);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| Problem::failed(format!("cannot run git: {error}")).hint("install git"))?;
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let feed = async {
        // Git's exit status tells why it stopped reading.
        let _ = stdin?.write_all(input).await;
        Some(())
    };
    let read = async {
        let mut bytes = Vec::new();
        stdout.ok_or(io::ErrorKind::BrokenPipe)?.take(MAX_ARTIFACT_BYTES + 1).read_to_end(&mut bytes).await?;
        io::Result::Ok(bytes)
    };
    let (_, bytes, ended) = tokio::join!(feed, read, child.wait_with_output());
    let broken = |error| Problem::failed(format!("cannot read what git says: {error}"));
    let (bytes, ended) = (bytes.map_err(broken)?, ended.map_err(broken)?);
    if !ended.status.success() && bytes.len() as u64 <= MAX_ARTIFACT_BYTES {
        let said = String::from_utf8_lossy(&ended.stderr);
        return Err(Problem::failed(said.trim().trim_start_matches("fatal: ")));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_repository_has_one_identity() {
        for url in [
            "git@forge.example:Acme/api.git",
            "ssh://git@forge.example:2222/acme/api.git",
            "https://token@Forge.example/acme/api/",
        ] {
            assert_eq!(identity(url), identity("https://forge.example/acme/api"), "{url}");
        }
        assert_ne!(identity("https://forge.example/acme/api"), identity("https://forge.example/other/api"));
        assert_ne!(identity("/srv/api"), identity("/srv/api.git"));
        assert_eq!(identity("file:///srv/api/.git"), identity("/srv/api"));
    }
}
