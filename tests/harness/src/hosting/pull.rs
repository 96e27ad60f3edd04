//! A pull request, and what people have said on it.

use std::collections::BTreeMap;

use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub state: PullState,
    /// The full name of the repo that holds `branch`.
    pub source: String,
    pub branch: String,
    /// It follows the branch while the pull request is open.
    pub head: String,
    pub base: String,
    /// The base's tip when the head or the base was last set. Forges report this one, and not the current tip.
    pub base_commit: String,
    pub labels: Vec<String>,
    /// Those whose review is asked for and not yet given.
    pub requested: Vec<String>,
    pub reviews: Vec<Review>,
    pub comments: Vec<Comment>,
    pub created: Timestamp,
    /// A check's result and a push to the base do not move it.
    pub updated: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged { commit: String, by: String },
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub author: String,
    pub verdict: Verdict,
    pub body: String,
    pub commit: String,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    RequestChanges,
    Comment,
    Dismissed,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// The id of the review that it belongs to.
    pub review: Option<u64>,
    pub place: Option<Place>,
    /// The head when it was written.
    pub commit: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    /// In the new file.
    pub line: u64,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == PullState::Open
    }

    pub fn request_review(&mut self, login: &str) {
        self.requested.retain(|requested| requested != login);
        self.requested.push(login.into());
    }

    /// Those whose last word, plain comments aside, is this verdict.
    pub fn standing(&self, verdict: Verdict) -> Vec<&str> {
        let opinions = self.reviews.iter().filter(|review| review.verdict != Verdict::Comment);
        let last: BTreeMap<_, _> = opinions.map(|review| (review.author.as_str(), review.verdict)).collect();
        last.into_iter().filter(|(_, last)| *last == verdict).map(|(author, _)| author).collect()
    }
}
