//! Where things are on a forge: its site, its repos and their pull requests.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{pull::view::PullNumber, refusal::Refusal, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// GitHub, also Enterprise.
    GitHub,
    GitLab,
    /// Gitea or Forgejo.
    Gitea,
}

impl ForgeKind {
    /// The ref of the base repo that holds a pull request's head, also one from a fork.
    pub fn head_ref(self, number: PullNumber) -> String {
        match self {
            Self::GitHub | Self::Gitea => format!("refs/pull/{number}/head"),
            Self::GitLab => format!("refs/merge-requests/{number}/head"),
        }
    }
}

/// `owner/name`, or on GitLab `group/subgroup/name`. Forges ignore its letter case, so it is kept in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RepoPath(String);

impl RepoPath {
    pub fn parse(path: &str) -> Result<Self, Refusal> {
        let lower = path.trim().trim_matches('/').to_ascii_lowercase();
        let bare = lower.strip_suffix(".git").unwrap_or(&lower);
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
        let named = |part: &str| !matches!(part, "" | "." | "..") && part.chars().all(plain);
        if bare.len() <= 500 && bare.contains('/') && bare.split('/').all(named) {
            return Ok(Self(bare.to_owned()));
        }
        Err(Refusal::invalid(format!("{:?} is not the path of a repo on a forge", text::clip(path, 120)))
            .hint("write it as OWNER/NAME, or as GROUP/SUBGROUP/NAME on GitLab"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split('/')
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A forge's front page, such as `https://github.com` or `https://example.com/git`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub kind: ForgeKind,
    pub url: Url,
}

impl Site {
    /// Whether a git URL leads to this site over HTTP, so that the site's token may go along.
    pub fn serves(&self, git_url: &str) -> bool {
        Url::parse(git_url).is_ok_and(|url| url.origin() == self.url.origin() && self.beneath(url.path()).is_some())
    }

    /// The repo that a git URL names, in any of git's spellings. SSH often has a host name of its own.
    pub fn repo(&self, git_url: &str) -> Option<RepoPath> {
        match Url::parse(git_url).ok().filter(Url::has_host) {
            Some(url) if url.scheme().starts_with("http") => {
                self.path(self.beneath(url.path()).filter(|_| url.host() == self.url.host())?)
            }
            Some(url) => self.path(url.path()),
            None => self.path(git_url.split_once(':').filter(|(host, _)| !host.contains('/') && *host != "file")?.1),
        }
    }

    /// The pull request whose page, or a tab of it, is at `url`.
    pub fn pull(&self, url: &str) -> Option<(RepoPath, PullNumber)> {
        let url = Url::parse(url.trim()).ok().filter(|url| url.host() == self.url.host())?;
        if url.port() != self.url.port() {
            return None;
        }
        let marker = match self.kind {
            ForgeKind::GitHub => "/pull/",
            ForgeKind::GitLab => "/-/merge_requests/",
            ForgeKind::Gitea => "/pulls/",
        };
        let (repo, rest) = self.beneath(url.path())?.rsplit_once(marker)?;
        Some((self.path(repo)?, PullNumber(rest.split(['/', '.']).next()?.parse().ok()?)))
    }

    /// Only GitLab nests groups.
    pub fn path(&self, path: &str) -> Option<RepoPath> {
        RepoPath::parse(path).ok().filter(|path| self.kind == ForgeKind::GitLab || path.segments().count() == 2)
    }

    fn beneath<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(self.url.path().trim_end_matches('/'))?.strip_prefix('/')
    }
}
