//! Gitea's JSON. An empty list is often null.

use longshore_rules::{
    ids::Commit,
    pull::view::{self, Check, CheckState, Login, PullNumber, PullState},
};
use serde::Deserialize;

use crate::{Error, Result};

/// Those of a Gitea whose settings are unchanged.
pub const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

#[derive(Debug, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Debug, Deserialize)]
pub struct Label {
    name: String,
}

#[derive(Debug, Deserialize)]
pub struct Pull {
    pub number: PullNumber,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    pub state: String,
    #[serde(default)]
    draft: bool,
    /// False in a conflict, but also for a draft and while Gitea looks for one.
    #[serde(default)]
    pub mergeable: bool,
    #[serde(default)]
    merged: bool,
    merged_by: Option<User>,
    merge_commit_sha: Option<String>,
    pub head: Side,
    pub base: Side,
    labels: Option<Vec<Option<Label>>>,
    /// Also those who have reviewed.
    requested_reviewers: Option<Vec<Option<User>>>,
    updated_at: String,
    comments: Option<u64>,
    review_comments: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Side {
    /// The branch's name, which `ref` loses once the branch is deleted. Empty for a pull request made by a push alone.
    pub label: String,
    pub sha: String,
    repo_id: i64,
}

#[derive(Debug, Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub state: String,
    pub body: Option<String>,
    pub commit_id: Option<String>,
    #[serde(default)]
    pub dismissed: bool,
    /// It counts towards the approvals that protection asks for.
    #[serde(default)]
    pub official: bool,
    #[serde(default)]
    pub comments_count: u64,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub user: Option<User>,
    pub body: String,
    pub path: Option<String>,
    /// A line of the head, or 0 for a comment on one that the change removes.
    pub position: Option<u32>,
    pub resolver: Option<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    id: Option<u64>,
    context: Option<String>,
    status: Option<String>,
    target_url: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
pub struct Branch {
    pub commit: Tip,
    #[serde(default)]
    pub required_approvals: usize,
    #[serde(default)]
    pub enable_status_check: bool,
    pub status_check_contexts: Option<Vec<String>>,
    pub user_can_merge: Option<bool>,
    /// Empty for all but the repo's admins.
    #[serde(default)]
    pub effective_branch_protection_name: String,
}

#[derive(Deserialize)]
pub struct Tip {
    pub id: String,
}

pub fn login(user: Option<&User>) -> Login {
    user.map_or_else(Login::unknown, |user| Login::new(&user.login))
}

pub fn commit(id: &str) -> Result<Commit> {
    Commit::parse(id).map_err(|refusal| Error::Transient(refusal.message))
}

impl Pull {
    pub fn is_fork(&self) -> bool {
        self.head.repo_id != self.base.repo_id || self.head.label.is_empty()
    }

    pub fn has_reviewers(&self) -> bool {
        self.requested_reviewers.as_ref().is_some_and(|reviewers| !reviewers.is_empty())
    }

    /// Empty unless it is a draft.
    pub fn draft_prefix(&self) -> &str {
        let used = |prefix: &&str| self.title.get(..prefix.len()).filter(|it| it.eq_ignore_ascii_case(prefix));
        DRAFT_PREFIXES.iter().find_map(used).filter(|_| self.draft).unwrap_or_default()
    }

    /// `updated_at` counts whole seconds, so it would hide the second of two changes in one.
    pub fn signs(&self) -> String {
        let Self { updated_at, head, base, draft, mergeable, labels, comments, review_comments, .. } = self;
        format!("{:?}", (updated_at, &head.sha, &base.label, draft, mergeable, labels, comments, review_comments))
    }

    pub fn view(self, requested_reviewers: Vec<Login>) -> Result<view::Pull> {
        let state = match (self.merged, self.state.as_str()) {
            (true, _) => PullState::Merged {
                by: self.merged_by.as_ref().map(|user| Login::new(&user.login)),
                commit: self.merge_commit_sha.as_deref().and_then(|id| Commit::parse(id).ok()),
            },
            (false, "open") => PullState::Open,
            (false, _) => PullState::Closed,
        };
        Ok(view::Pull {
            number: self.number,
            title: self.title[self.draft_prefix().len()..].trim_start().to_owned(),
            author: login(self.user.as_ref()),
            state,
            draft: self.draft,
            head: commit(&self.head.sha)?,
            fork: self.is_fork(),
            url: self.html_url,
            body: self.body.unwrap_or_default(),
            head_branch: self.head.label,
            base_branch: self.base.label,
            labels: self.labels.into_iter().flatten().flatten().map(|label| label.name).collect(),
            requested_reviewers,
            updated: self.updated_at,
        })
    }
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        Self {
            name: status.context.unwrap_or_default(),
            state: match status.status.as_deref() {
                Some("success") => CheckState::Passed,
                Some("failure" | "error") => CheckState::Failed,
                Some("skipped" | "warning") => CheckState::Skipped,
                _ => CheckState::Pending,
            },
            id: status.id.unwrap_or_default().to_string(),
            job: None,
            url: status.target_url.filter(|url| !url.is_empty()),
            summary: status.description.unwrap_or_default(),
        }
    }
}
