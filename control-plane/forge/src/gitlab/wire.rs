//! GitLab's accounts and merge requests, as its API writes them.

use longshore_rules::{
    ids::Commit,
    pull::view::{Login, Pull, PullNumber, PullState},
};
use serde::Deserialize;

pub(super) const DRAFT: &str = "Draft: ";

#[derive(Deserialize)]
pub(super) struct User {
    pub id: u64,
    pub username: String,
    /// Only an account's own page says.
    pub bot: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct MergeRequest {
    pub squash: Option<bool>,
    pub iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    pub author: Option<User>,
    pub state: String,
    #[serde(default)]
    pub draft: bool,
    /// Missing until GitLab has prepared a new merge request.
    pub sha: Option<String>,
    pub source_branch: String,
    pub target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    pub labels: Option<Vec<String>>,
    /// Also those who have answered.
    pub reviewers: Option<Vec<User>>,
    pub updated_at: String,
    merge_user: Option<User>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    pub merge_status: Option<String>,
    pub detailed_merge_status: Option<String>,
    pub merge_error: Option<String>,
    /// Any kind of auto-merge sets it, and so does a place in a train.
    pub merge_when_pipeline_succeeds: Option<bool>,
    pub diverged_commits_count: Option<u64>,
}

pub(super) fn login(user: Option<&User>) -> Login {
    user.map_or_else(Login::unknown, |user| Login::new(&user.username))
}

pub(super) fn commit(sha: Option<&str>) -> Option<Commit> {
    Commit::parse(sha?).ok()
}

/// REST writes a reviewer's state in lower case, and GraphQL in capitals.
pub(super) fn owes_review(state: &str) -> bool {
    matches!(state.to_ascii_lowercase().as_str(), "unreviewed" | "review_started")
}

impl MergeRequest {
    /// It is `locked` while a merge is under way, which may yet fail.
    pub fn is_open(&self) -> bool {
        !matches!(self.state.as_str(), "closed" | "merged")
    }

    pub fn is_fork(&self) -> bool {
        self.source_project_id != Some(self.target_project_id)
    }

    pub fn is_at(&self, head: &Commit) -> bool {
        self.sha.as_deref() == Some(head.as_str())
    }

    pub fn needs_update(&self) -> bool {
        self.detailed_merge_status.as_deref() == Some("need_rebase")
    }

    pub fn has_reviewers(&self) -> bool {
        self.reviewers.as_ref().is_some_and(|reviewers| !reviewers.is_empty())
    }

    /// `detailed_merge_status` names one obstacle only, so a draft or a red pipeline would hide a conflict.
    pub fn conflict(&self) -> Option<bool> {
        match self.merge_status.as_deref()? {
            "can_be_merged" => Some(false),
            "cannot_be_merged" => Some(self.detailed_merge_status.as_deref() != Some("commits_status")),
            _ => None,
        }
    }

    pub fn into_pull(self, head: Commit, requested_reviewers: Vec<Login>) -> Pull {
        let state = match self.state.as_str() {
            "closed" => PullState::Closed,
            // A fast-forward makes no commit of its own.
            "merged" => PullState::Merged {
                by: self.merge_user.as_ref().map(|user| Login::new(&user.username)),
                commit: [&self.merge_commit_sha, &self.squash_commit_sha, &self.sha]
                    .into_iter()
                    .find_map(|sha| commit(sha.as_deref())),
            },
            _ => PullState::Open,
        };
        Pull {
            number: PullNumber(self.iid),
            title: without_draft_prefix(&self.title).to_owned(),
            author: login(self.author.as_ref()),
            fork: self.is_fork(),
            url: self.web_url,
            body: self.description.unwrap_or_default(),
            state,
            draft: self.draft,
            head,
            head_branch: self.source_branch,
            base_branch: self.target_branch,
            labels: self.labels.unwrap_or_default(),
            requested_reviewers,
            updated: self.updated_at,
        }
    }
}

fn without_draft_prefix(title: &str) -> &str {
    let rest = |prefix: &str| {
        let (start, rest) = title.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest.trim_start())
    };
    ["draft:", "[draft]", "(draft)"].into_iter().find_map(rest).unwrap_or(title)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_title_is_read_without_its_mark_of_a_draft(
            mark in r"((?i-u:draft:|\[draft\]|\(draft\)) {0,2})?",
            title in "(Drafts|é|語|a)[a-z語: ]{0,8}",
        ) {
            assert_eq!(without_draft_prefix(&format!("{mark}{title}")), title);
        }
    }
}
