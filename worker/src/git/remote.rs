//! The three things that a worker asks of a remote: what it has, a fetch and a push.

use std::{collections::BTreeMap, path::Path, process::Output, time::Duration};

use longshore_proto::v1::FailureKind;
use tokio::time::timeout;

use super::{Branch, Commit, Credential, Git};
use crate::fault::Fault;

/// A remote that is silent this long is out of reach. Transfers are bounded by the attempt's time limit.
const LISTING_TIMEOUT: Duration = Duration::from_secs(120);

const BRANCHES_IN_A_HINT: usize = 5;

pub struct Remote {
    url: String,
}

/// What a listing tells. `ls-remote` applies patterns itself, so a remote can be asked only for its branches or for
/// all its refs, which on a forge are mostly tags and pull requests. HEAD comes only with all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Extent {
    Branches,
    WithHead,
}

/// A remote's branches at one moment.
#[derive(Default)]
pub struct Listing {
    pub(super) default_branch: Option<Branch>,
    head: Option<Commit>,
    pub(super) branches: BTreeMap<Branch, Commit>,
}

impl Remote {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL without its credentials.
    pub fn shown(&self) -> String {
        self.redact(&self.url)
    }

    pub(super) async fn list(
        &self,
        directory: &Path,
        extent: Extent,
        credential: Option<&Credential>,
    ) -> Result<Listing, Fault> {
        let git = Git::remote(directory, "ls-remote", credential)?;
        let git = match extent {
            Extent::Branches => git.args(["--heads", "--", &self.url]),
            Extent::WithHead => git.args(["--symref", "--", &self.url, "HEAD", "refs/heads/*"]),
        };
        let output =
            timeout(LISTING_TIMEOUT, git.output()).await.map_err(|_| self.unreachable("it does not answer"))??;
        if !output.status.success() {
            return Err(self.unreachable(&self.reason(&output)));
        }
        let branch = |reference: &str| Branch::parse(reference.strip_prefix("refs/heads/")?).ok();
        let mut listing = Listing::default();
        for (value, name) in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once('\t')) {
            match (value.strip_prefix("ref: "), name) {
                (Some(target), "HEAD") => listing.default_branch = branch(target),
                (None, "HEAD") => listing.head = Commit::parse(value).ok(),
                _ => listing.branches.extend(branch(name).zip(Commit::parse(value).ok())),
            }
        }
        Ok(listing)
    }

    /// Finds a branch, or else the remote's HEAD, in a listing.
    pub(super) fn tip(&self, listing: &Listing, branch: Option<&Branch>) -> Result<(Option<Branch>, Commit), Fault> {
        let found = match branch {
            Some(branch) => listing.branches.get(branch),
            None => listing.head.as_ref(),
        };
        if let Some(commit) = found {
            return Ok((branch.or(listing.default_branch.as_ref()).cloned(), commit.clone()));
        }
        let missing = |message| Fault::new(FailureKind::BaseMissing, message);
        if listing.branches.is_empty() {
            return Err(missing(format!("the repo at {} is empty", self.shown())).hint("push a first commit to it"));
        }
        let others = listing.branches.keys().filter(|name| Some(*name) != listing.default_branch.as_ref());
        let names: Vec<_> =
            listing.default_branch.iter().chain(others).take(BRANCHES_IN_A_HINT).map(Branch::as_str).collect();
        let message = match branch {
            Some(branch) => format!("the base branch {:?} does not exist at {}", branch.as_str(), self.shown()),
            None => format!("the default branch (HEAD) of {} does not exist", self.shown()),
        };
        Err(missing(message).hint(format!("give --base-branch one that exists, such as: {}", names.join(", "))))
    }

    /// Fetches a ref or a commit into the ref `local`, with the tags that point into its history.
    pub async fn fetch(
        &self,
        directory: &Path,
        wanted: &str,
        local: &str,
        credential: Option<&Credential>,
    ) -> Result<Commit, Fault> {
        let flags = ["--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--update-shallow"];
        let git = Git::remote(directory, "fetch", credential)?.args(flags).args([
            "--",
            &self.url,
            &format!("+{wanted}:{local}"),
        ]);
        let output = git.output().await?;
        if !output.status.success() {
            return Err(self.unreachable(&self.reason(&output)));
        }
        let fetched = Git::local(directory, "rev-parse")?.args(["--verify", &format!("{local}^{{commit}}")]);
        Ok(Commit::parse(&fetched.line().await?)?)
    }

    /// Moves `branch` to `commit` only if it is at `expected`, or is absent where that is `None`.
    /// A branch that is at `commit` already is a success.
    pub async fn push(
        &self,
        directory: &Path,
        commit: &Commit,
        branch: &Branch,
        expected: Option<&Commit>,
        credential: Option<&Credential>,
    ) -> Result<(), Fault> {
        let reference = branch.reference();
        let lease = format!("--force-with-lease={reference}:{}", expected.map_or("", Commit::as_str));
        let flags =
            ["--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", &lease];
        let git = Git::remote(directory, "push", credential)?.args(flags).args([
            "--",
            &self.url,
            &format!("{commit}:{reference}"),
        ]);
        let output = git.output().await?;
        if output.status.success() {
            return Ok(());
        }
        let report = String::from_utf8_lossy(&output.stdout);
        let verdict =
            report.lines().find_map(|line| line.strip_prefix("!\t")?.split_once('\t')).map(|(_, verdict)| verdict);
        let refused = |why: &str| {
            Fault::new(FailureKind::PushRefused, format!("{} refused the push to {branch}: {why}", self.shown()))
        };
        Err(match verdict {
            // The second is the remote's own word, where the branch moved during the push.
            Some(verdict) if verdict.contains("stale info") || self.reason(&output).contains(" but expected ") => {
                let message = match expected {
                    Some(expected) => format!("{branch} is no longer at {}", expected.short()),
                    None => format!("the branch exists already, with other commits: {branch}"),
                };
                Fault::new(FailureKind::BranchMoved, message).hint(
                    "nothing was overwritten; put that branch right, or take the work with `longshore task checkout`",
                )
            }
            Some(verdict) if verdict.contains("rejected]") => {
                refused(&format!("{} {}", self.redact(verdict), self.reason(&output)))
                    .hint("check the remote's hooks and branch rules, or take the work with `longshore task checkout`")
            }
            // Without a verdict the remote may even have taken the push, which a repeat finds out.
            _ => self.unreachable(&self.reason(&output)),
        })
    }

    fn unreachable(&self, reason: &str) -> Fault {
        let hint = match reason.contains("returned error: 30") {
            true => "give the repo the URL that this one redirects to: git follows no redirect with a secret",
            false => {
                "check the repo's URL, and that its --git-secret, its connection's token or else git on the worker has access to it"
            }
        };
        Fault::new(FailureKind::RemoteUnreachable, format!("cannot reach the remote {}: {reason}", self.shown()))
            .hint(hint)
    }

    /// What git and the remote said, without git's stock advice.
    pub(super) fn reason(&self, output: &Output) -> String {
        let stock = ["hint:", "Please make sure", "and the repository exists", "error: failed to push some refs"];
        let said = self.redact(&String::from_utf8_lossy(&output.stderr));
        let lines = said.lines().map(str::trim).filter(|line| !stock.iter().any(|start| line.starts_with(start)));
        let lines =
            lines.map(|line| line.trim_start_matches("fatal: ").trim_end_matches('.')).filter(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join("; ")
    }

    /// Drops the user and password of every URL in `text`: the worker's git settings can add their own.
    pub fn redact(&self, text: &str) -> String {
        // This URL's password may hold a slash or a space, which would end the search below too soon.
        let own = self.url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        let text = match own.filter(|(user, _)| user.contains(':')) {
            Some((credentials, _)) => text.replace(&format!("{credentials}@"), ""),
            None => text.to_owned(),
        };
        let mut pieces = text.split("://");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |shown, piece| {
            let authority = piece.split(|character: char| character == '/' || character.is_whitespace()).next();
            let host = authority.and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{shown}://{}", &piece[host..])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_credentials_are_shown() {
        for (url, shown) in [
            ("https://token@example.test/a.git", "https://example.test/a.git"),
            ("https://me:p@ss/w d@example.test/a.git", "https://example.test/a.git"),
            ("https://example.test/@scope/a.git", "https://example.test/@scope/a.git"),
            ("git@example.test:a.git", "git@example.test:a.git"),
            ("/srv/git/a@b.git", "/srv/git/a@b.git"),
        ] {
            assert_eq!(Remote::new(url).shown(), shown);
        }
        assert_eq!(
            Remote::new("work:a").redact("could not read Password for 'https://token@example.test': no"),
            "could not read Password for 'https://example.test': no"
        );
    }
}
