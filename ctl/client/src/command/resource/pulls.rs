//! The flags of `repo` that are about its pull requests.

use std::num::NonZeroU32;

use clap::Args;

use super::Document;

#[derive(Args)]
pub struct Pulls {
    /// Merge a task's pull request once its checks and CI have passed, and the forge allows it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    auto_merge: Option<bool>,
    /// How to merge [default: the forge's default for the repo]
    #[arg(long, value_name = "METHOD", value_parser = ["merge", "squash", "rebase"], ignore_case = true)]
    merge_method: Option<String>,
    /// Start no new task while this many have a pull request open, or are working towards one
    #[arg(long, value_name = "N")]
    max_open_prs: Option<NonZeroU32>,
    /// Open pull requests as drafts
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    draft_prs: Option<bool>,
    /// A CI check that counts for nothing; may be repeated, and replaces the list
    #[arg(long, value_name = "NAME")]
    ignore_check: Vec<String>,
    /// A bot whose review comments reach the author; may be repeated, and replaces the list
    #[arg(long, value_name = "LOGIN")]
    review_bot: Vec<String>,
    /// Review each pull request that asks the connection's account for a review, or has the label longshore:review
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    review_requested: Option<bool>,
    /// Post an agent's review as an approval or a request for changes, which counts as a person's does
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    review_votes: Option<bool>,
}

impl Pulls {
    pub fn put_in(self, document: &mut Document) {
        document.put(&["auto_merge"], self.auto_merge);
        document.put(&["max_open_prs"], self.max_open_prs.map(NonZeroU32::get));
        document.put(&["pull_requests", "merge_method"], self.merge_method.map(|method| method.to_lowercase()));
        document.put(&["pull_requests", "draft"], self.draft_prs);
        document.put(&["pull_requests", "review_requested"], self.review_requested);
        document.put(&["pull_requests", "review_votes"], self.review_votes);
        for (field, names) in [("ignored_checks", self.ignore_check), ("bots", self.review_bot)] {
            document.put(&["pull_requests", field], Some(names).filter(|names| !names.is_empty()));
        }
    }
}
