//! Forges for tests, and what people and CI do on them. A test written against [`TestForge`] runs on every one.

mod checkout;
mod gitea;
mod gitea_server;
mod github;
mod gitlab;

use async_trait::async_trait;
pub use checkout::Checkout;
pub use gitea_server::Gitea;
pub use github::{Api as GitHubApi, App, GitHub, Limits, Run};
pub use gitlab::{Api as GitLabApi, GitLab};

/// The accounts that every test forge has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum User {
    /// Longshore's own, with write access and no more.
    Longshore,
    /// Owns and administers every repo.
    Owner,
    /// Has write access.
    Writer,
    /// May read, comment, review and fork.
    Outsider,
}

impl User {
    pub const ALL: [Self; 4] = [Self::Longshore, Self::Owner, Self::Writer, Self::Outsider];

    /// As the forge spells it, which for one is not in lower case.
    pub fn login(self) -> &'static str {
        match self {
            Self::Longshore => "longshore",
            Self::Owner => "acme",
            Self::Writer => "Wanda",
            Self::Outsider => "oscar",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ci {
    Pending,
    Passed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    RequestChanges,
    Comment,
}

/// What a person changes on a pull request's page.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    Close,
    Reopen,
    /// With a merge commit, as [`User::Owner`].
    Merge,
    Base(&'a str),
    Label(&'a str),
    RequestReview(User),
}

#[derive(Clone, Debug, Default)]
pub struct Protection {
    pub checks: Vec<&'static str>,
    pub approvals: u32,
    pub up_to_date: bool,
}

/// A pull request as its page shows it, read without Longshore's client.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub number: u64,
    pub url: String,
    /// Without a draft's prefix.
    pub title: String,
    pub body: String,
    pub open: bool,
    pub merged: bool,
    pub draft: bool,
    pub head: String,
    pub head_branch: String,
    pub base_branch: String,
    pub requested_reviewers: Vec<User>,
}

/// Something written on a pull request: a review's body, a comment on a line, or one in the conversation.
#[derive(Clone, Debug)]
pub struct Said {
    pub by: User,
    pub body: String,
    /// Of a review.
    pub verdict: Option<Verdict>,
    pub place: Option<(String, u32)>,
}

/// A `repo` is a path that [`TestForge::create_repo`] returned. Each method returns once the API shows its effect.
#[async_trait]
pub trait TestForge: Send + Sync {
    /// As `connection add --kind` takes it.
    fn kind(&self) -> &'static str;

    /// As `connection add --url` takes it.
    fn url(&self) -> String;

    /// Good for the API, and as git's password with any user name.
    fn token(&self, user: User) -> String;

    /// Whether [`Self::report`] keeps its log.
    fn keeps_logs(&self) -> bool;

    /// A private repo, `acme/NAME`, with a README.md on `main`, that allows every merge method.
    async fn create_repo(&self, name: &str) -> String;

    /// Returns the fork's path.
    async fn fork(&self, repo: &str, by: User) -> String;

    async fn protect(&self, repo: &str, branch: &str, protection: Protection);

    async fn allow_only_squash(&self, repo: &str);

    /// From now on the repo's pushes, pull requests, reviews, comments and CI results are sent to `url`.
    async fn add_webhook(&self, repo: &str, url: &str, secret: &str);

    /// Opens one into `main` from `branch` of `from`, which is `repo` or `by`'s fork of it.
    async fn open_pull(&self, repo: &str, by: User, from: &str, branch: &str) -> u64;

    /// As [`User::Owner`].
    async fn change(&self, repo: &str, number: u64, change: Change<'_>);

    /// Reviews the current head, with comments as (path, line, text).
    async fn review(&self, repo: &str, number: u64, by: User, verdict: Verdict, body: &str, on: &[(&str, u32, &str)]);

    async fn comment(&self, repo: &str, number: u64, by: User, body: &str);

    /// A new run of the check `name`.
    async fn report(&self, repo: &str, commit: &str, name: &str, state: Ci, log: &str);

    /// In every state, oldest first.
    async fn pulls(&self, repo: &str) -> Vec<Seen>;

    async fn said(&self, repo: &str, number: u64) -> Vec<Said>;

    /// While it is down, neither the API nor git answers properly. It comes back at the same address.
    async fn set_down(&self, down: bool);

    fn git_url(&self, repo: &str) -> String {
        format!("{}/{repo}.git", self.url())
    }

    /// A person's clone.
    async fn checkout(&self, repo: &str, by: User) -> Checkout {
        Checkout::new(&self.git_url(repo), by, &self.token(by)).await
    }
}
