//! Finding, opening and changing pull requests, and reading branches.

use longshore_rules::{
    ids::Commit,
    pull::view::{NewPull, Pull, PullNumber, PullState},
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Account, Repo, login};
use crate::{Error, Result, error::found, http::Request};

#[derive(Deserialize)]
struct Shown {
    number: PullNumber,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<Account>,
    state: String,
    draft: Option<bool>,
    head: End,
    base: End,
    labels: Option<Vec<Option<Label>>>,
    requested_reviewers: Option<Vec<Option<Account>>>,
    updated_at: String,
    merged_at: Option<String>,
    merged_by: Option<Account>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: Commit,
    repo: Option<Home>,
}

#[derive(Deserialize, PartialEq)]
struct Home {
    id: u64,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl From<Shown> for Pull {
    fn from(shown: Shown) -> Self {
        let state = match (shown.state.as_str(), shown.merged_at) {
            ("open", _) => PullState::Open,
            (_, None) => PullState::Closed,
            (_, Some(_)) => PullState::Merged {
                by: shown.merged_by.map(|by| login(Some(by))),
                commit: shown.merge_commit_sha.and_then(|commit| Commit::parse(&commit).ok()),
            },
        };
        Self {
            number: shown.number,
            url: shown.html_url,
            title: shown.title,
            body: shown.body.unwrap_or_default(),
            author: login(shown.user),
            state,
            draft: shown.draft.unwrap_or_default(),
            fork: shown.head.repo.is_none() || shown.head.repo != shown.base.repo,
            head: shown.head.sha,
            head_branch: shown.head.branch,
            base_branch: shown.base.branch,
            labels: shown.labels.into_iter().flatten().flatten().map(|label| label.name).collect(),
            requested_reviewers: shown
                .requested_reviewers
                .into_iter()
                .flatten()
                .filter(Option::is_some)
                .map(login)
                .collect(),
            updated: shown.updated_at,
        }
    }
}

impl Repo {
    /// Oldest first, so that a new one changes the last page alone.
    pub(super) async fn list_open(&self) -> Result<Vec<Pull>> {
        self.list(self.get(["pulls"]).query("state", "open").query("direction", "asc")).await
    }

    pub(super) async fn list_from(&self, branch: &str) -> Result<Vec<Pull>> {
        let request = self.get(["pulls"]).query("state", "all").query("head", format!("{}:{branch}", self.owner()));
        // The filter goes by owner, who may also own a fork.
        Ok(self.list(request).await?.into_iter().filter(|pull| !pull.fork && pull.head_branch == branch).collect())
    }

    async fn list(&self, request: Request<'_>) -> Result<Vec<Pull>> {
        Ok(self.call(request, Request::all::<Shown>).await?.into_iter().map(Pull::from).collect())
    }

    pub(super) async fn read(&self, number: PullNumber) -> Result<Pull> {
        Ok(self.call(self.get(["pulls", &number.to_string()]), Request::one::<Shown>).await?.into())
    }

    pub(super) async fn open(&self, new: &NewPull) -> Result<Pull> {
        let body = json!({"head": new.head_branch, "base": new.base_branch, "title": new.title, "body": new.body, "draft": new.draft});
        match self.call(self.request(Method::POST, ["pulls"]).json(body), Request::one::<Shown>).await {
            Err(Error::Refused { status: 422, message }) if message.contains("already exists") => Err(Error::Duplicate),
            created => Ok(created?.into()),
        }
    }

    pub(super) async fn patch(&self, number: PullNumber, fields: Value) -> Result<()> {
        match self.write(Method::PATCH, &["pulls", &number.to_string()], fields).await {
            Err(Error::Refused { status: 422, message }) if message.contains("already exists") => Err(Error::Duplicate),
            patched => patched,
        }
    }

    pub(super) async fn tip(&self, branch: &str) -> Result<Option<Commit>> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            sha: Commit,
        }
        let request = self.get(["git", "ref", "heads"].into_iter().chain(branch.split('/')));
        let reference = match found(self.call(request, Request::one::<Reference>).await) {
            // The repo has no commit.
            Err(Error::Refused { status: 409, .. }) => None,
            reference => reference?,
        };
        if reference.is_none() {
            // A repo that is out of sight answers as a deleted branch does.
            self.call(self.get([]), Request::send).await?;
        }
        Ok(reference.map(|reference| reference.object.sha))
    }
}
