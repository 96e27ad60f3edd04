//! The flags of `project` that set its `intake`.

use std::num::NonZeroU32;

use clap::Args;

use super::Document;
use crate::values::Pair;

#[derive(Args)]
pub struct Intake {
    /// The connection that its tickets are on
    #[arg(long, value_name = "CONNECTION")]
    tracker: Option<String>,
    /// What its tickets' keys begin with, or OWNER/NAME [default on a forge: each of its repos]
    #[arg(long, value_name = "KEY")]
    board: Option<String>,
    /// The repo of tickets that name none
    #[arg(long, value_name = "NAME")]
    ticket_repo: Option<String>,
    /// Start the tickets that are in this state
    #[arg(long, value_name = "STATE")]
    watch_state: Option<String>,
    /// Start the tickets that have this label
    #[arg(long, value_name = "LABEL")]
    watch_label: Option<String>,
    /// Start the tickets that this finds, in the tracker's own terms
    #[arg(long, value_name = "QUERY", allow_hyphen_values = true)]
    watch_query: Option<String>,
    /// Start no ticket while this many are waiting, queued or running [default: 5]
    #[arg(long, value_name = "N")]
    max_in_progress: Option<NonZeroU32>,
    /// Start no ticket while this many have a pull request open [default: no limit]
    #[arg(long, value_name = "N")]
    max_in_review: Option<NonZeroU32>,
    /// Start a ticket although the tracker does not tell what blocks it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    ignore_unknown_blockers: Option<bool>,
    /// The state that shows a phase, such as 'in_review=Code Review' or cancelled=none; may be repeated
    #[arg(long, value_name = "PHASE=STATE")]
    status: Vec<Pair>,
    /// How long a question waits before a reminder, or never [default: 1d]
    #[arg(long, value_name = "DURATION")]
    remind_of_questions: Option<String>,
    /// How long a pull request or an approval waits before a reminder, or never [default: 3d]
    #[arg(long, value_name = "DURATION")]
    remind_of_reviews: Option<String>,
}

impl Intake {
    pub fn add_to(self, document: &mut Document) {
        for (field, value) in [
            ("connection", self.tracker),
            ("board", self.board),
            ("repo", self.ticket_repo),
            ("state", self.watch_state),
            ("label", self.watch_label),
            ("query", self.watch_query),
            ("remind_of_questions", self.remind_of_questions),
            ("remind_of_reviews", self.remind_of_reviews),
        ] {
            document.put(&["intake", field], value);
        }
        document.put(&["intake", "max_in_progress"], self.max_in_progress.map(NonZeroU32::get));
        document.put(&["intake", "max_in_review"], self.max_in_review.map(NonZeroU32::get));
        document.put(&["intake", "ignore_unknown_blockers"], self.ignore_unknown_blockers);
        for Pair(phase, state) in self.status {
            document.put(&["intake", "statuses", &phase], Some(state));
        }
    }
}
