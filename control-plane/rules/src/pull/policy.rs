//! What a repo wants done with its pull requests. It is read live, so a change reaches those that are open.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::{Check, Login, MergeMethod, Pull};
use crate::{
    refusal::{At, Refusal},
    text,
};

const DEFAULT_MERGE_LABEL: &str = "longshore:merge";
const DEFAULT_REVIEW_LABEL: &str = "longshore:review";

/// How a repo's pull requests are followed. A change also applies to those that are open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "PullRequests")]
pub struct Policy {
    /// Opens them as drafts. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<bool>,
    /// Sends failed CI back to the author. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix_checks: Option<bool>,
    /// Sends requested changes and review comments back to the author. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_reviews: Option<bool>,
    /// Asks those reviewers to look again afterwards. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_reviews: Option<bool>,
    /// Merges the base into a branch that conflicts with it, with the author's help. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix_conflicts: Option<bool>,
    /// When the base is merged into a branch that is only behind it. Default: `when_needed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync: Option<Syncing>,
    /// CI checks that count for nothing, in any letter case. `*` stands for any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_checks: Vec<String>,
    /// CI is not green until these have reported, beside those that the branch's protection requires.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expected_checks: Vec<String>,
    /// Accounts whose comments reach the author, though they have no write access.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bots: Vec<String>,
    /// Default: the forge's default for the repo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_method: Option<MergeMethod>,
    /// The label that turns auto-merge on for one pull request. Default: `longshore:merge`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_label: Option<String>,
    /// Reviews each pull request that asks the connection's account for a review, or has the review label. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review_requested: Option<bool>,
    /// The label that asks for that review. Default: `longshore:review`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review_label: Option<String>,
    /// Posts an agent's review as an approval or a request for changes, which the branch's protection counts as it does
    /// a person's. Default: false, so it is a comment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review_votes: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Syncing {
    /// When nothing else stands in the way of a merge, or when the base has mended a check that the branch fails.
    #[default]
    WhenNeeded,
    Always,
    Never,
}

impl Policy {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn merge_label(&self) -> &str {
        self.merge_label.as_deref().unwrap_or(DEFAULT_MERGE_LABEL)
    }

    pub(crate) fn asks_for_merge(&self, labels: &[String]) -> bool {
        let label = self.merge_label().to_lowercase();
        labels.iter().any(|it| it.to_lowercase() == label)
    }

    /// The label is for accounts that cannot be asked, such as a GitHub App.
    pub fn asks_for_review(&self, pull: &Pull, account: Option<&Login>) -> bool {
        let label = self.review_label.as_deref().unwrap_or(DEFAULT_REVIEW_LABEL).to_lowercase();
        account.is_some_and(|account| pull.requested_reviewers.contains(account))
            || pull.labels.iter().any(|it| it.to_lowercase() == label)
    }

    pub fn names_bot(&self, login: &Login) -> bool {
        self.bots.iter().any(|name| login.is_named(name))
    }

    pub(super) fn ignores(&self, check: &Check) -> bool {
        self.ignored_checks.iter().any(|pattern| is_called(check, pattern))
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        let lists = [
            ("ignored_checks", &self.ignored_checks),
            ("expected_checks", &self.expected_checks),
            ("bots", &self.bots),
        ];
        for (field, names) in lists {
            names.iter().try_for_each(|name| text::check_value("name", name, 200)).at([field])?;
        }
        self.review_label.iter().try_for_each(|label| text::check_value("label", label, 100)).at(["review_label"])?;
        self.merge_label.iter().try_for_each(|label| text::check_value("label", label, 100)).at(["merge_label"])
    }
}

pub(super) fn is_called(check: &Check, pattern: &str) -> bool {
    Check { name: check.name.to_lowercase(), ..check.clone() }.answers(&pattern.trim().to_lowercase())
}
