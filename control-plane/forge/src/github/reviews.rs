//! Reading and writing reviews and comments, and who has the standing to make them.

use std::collections::HashSet;

use longshore_rules::{
    ids::Commit,
    pull::view::{
        Comment, Discussion, LineComment, Login, NewReview, Place, PullNumber, Review, ReviewState, ReviewVerdict,
    },
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Account, Repo, login};
use crate::{
    Error, Result,
    error::found,
    http::{Request, nodes},
};

#[derive(Deserialize)]
struct Verdict {
    id: u64,
    user: Option<Account>,
    state: String,
    body: Option<String>,
    commit_id: Option<String>,
}

/// On a line, or in the conversation.
#[derive(Deserialize)]
struct Remark {
    id: u64,
    user: Option<Account>,
    body: Option<String>,
    path: Option<String>,
    original_line: Option<u32>,
    subject_type: Option<String>,
    pull_request_review_id: Option<u64>,
    in_reply_to_id: Option<u64>,
}

#[derive(Deserialize)]
struct ChangedFile {
    filename: String,
    /// A binary or a very large file has none.
    patch: Option<String>,
}

impl Repo {
    pub(super) async fn all_said(&self, pull: PullNumber) -> Result<Discussion> {
        let number = pull.to_string();
        // Reviews come first, so that none is seen without its comments.
        let verdicts: Vec<Verdict> = self.call(self.get(["pulls", &number, "reviews"]), Request::all).await?;
        let remarks = |section| self.call(self.get([section, number.as_str(), "comments"]), Request::all::<Remark>);
        let (on_lines, conversation) = tokio::try_join!(remarks("pulls"), remarks("issues"))?;
        let resolved = if on_lines.is_empty() { HashSet::new() } else { self.resolved_threads(pull).await? };
        let reviews: Vec<_> = verdicts.into_iter().filter_map(review).collect();
        let comments =
            on_lines.into_iter().chain(conversation).filter_map(|it| comment(it, &reviews, &resolved)).collect();
        Ok(Discussion { reviews, comments })
    }

    /// The id of the first comment of each.
    async fn resolved_threads(&self, number: PullNumber) -> Result<HashSet<u64>> {
        let threads = nodes(|after| {
            let variables = json!({"number": number, "after": after});
            self.query(include_str!("queries/threads.graphql"), variables, "/pullRequest/reviewThreads")
        });
        let first = |thread: &Value| thread["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse::<u64>().ok();
        Ok(threads.await?.iter().filter(|thread| thread["isResolved"] == true).filter_map(first).collect())
    }

    pub(super) async fn may_write(&self, login: &Login) -> Result<bool> {
        let request = self.get(["collaborators", login.as_str(), "permission"]);
        let access = found(self.call(request, Request::one::<Value>).await)?.unwrap_or_default();
        // Maintainers and custom roles are reported as one of these.
        Ok(matches!(access["permission"].as_str(), Some("admin" | "write")))
    }

    /// One at a time, since GitHub refuses a whole list for one who has left. Apps cannot be asked.
    pub(super) async fn ask(&self, number: PullNumber, reviewers: &[Login]) -> Result<()> {
        let (number, mut outcome) = (number.to_string(), Ok(()));
        for reviewer in reviewers.iter().filter(|reviewer| !reviewer.is_bot()) {
            let body = json!({"reviewers": [reviewer]});
            match self.write(Method::POST, &["pulls", &number, "requested_reviewers"], body).await {
                Err(refusal @ Error::Refused { status: 422, .. }) => outcome = Err(refusal),
                asked => asked?,
            }
        }
        outcome
    }

    /// A refused review leaves nothing behind, so it is sent again with less until GitHub takes it.
    pub(super) async fn submit(&self, number: PullNumber, review: &NewReview) -> Result<()> {
        let number = number.to_string();
        let mut files: Vec<ChangedFile> = Vec::new();
        if !review.comments.is_empty() {
            files = self.call(self.get(["pulls", &number, "files"]), Request::all).await?;
        }
        let mut event = match review.verdict {
            ReviewVerdict::Approve => "APPROVE",
            ReviewVerdict::RequestChanges => "REQUEST_CHANGES",
            ReviewVerdict::Comment => "COMMENT",
        };
        loop {
            let (inline, outside): (Vec<_>, Vec<_>) =
                review.comments.iter().partition(|it| files.iter().any(|file| file.shows(it)));
            let comments: Value = inline
                .iter()
                .map(|it| json!({"path": it.path, "line": it.line, "side": "RIGHT", "body": it.body}))
                .collect();
            let body = json!({"commit_id": review.commit, "event": event, "body": review.body_with(outside), "comments": comments});
            match self.write(Method::POST, &["pulls", &number, "reviews"], body).await {
                Err(Error::Refused { status: 422, message })
                    if event != "COMMENT" && message.contains("your own pull request") =>
                {
                    event = "COMMENT";
                }
                // The head has moved, and its diff is not the one that was judged.
                Err(Error::Refused { status: 422, .. }) if !inline.is_empty() => files.clear(),
                submitted => return submitted,
            }
        }
    }
}

impl ChangedFile {
    /// GitHub takes a comment only on a line that a hunk shows.
    fn shows(&self, comment: &LineComment) -> bool {
        self.filename == comment.path
            && self.patch.as_deref().and_then(|it| crate::patch::line(it, comment.line)).is_some()
    }
}

fn review(verdict: Verdict) -> Option<Review> {
    let state = match verdict.state.as_str() {
        "PENDING" => return None,
        "APPROVED" => ReviewState::Approved,
        "CHANGES_REQUESTED" => ReviewState::ChangesRequested,
        "DISMISSED" => ReviewState::Dismissed,
        _ => ReviewState::Commented,
    };
    Some(Review {
        id: verdict.id.to_string(),
        author: login(verdict.user),
        state,
        body: verdict.body.unwrap_or_default(),
        commit: verdict.commit_id.and_then(|commit| Commit::parse(&commit).ok()),
    })
}

/// `None` for one whose review is not submitted, or was only a moment ago: the next look has both.
fn comment(remark: Remark, reviews: &[Review], resolved: &HashSet<u64>) -> Option<Comment> {
    let review = match remark.pull_request_review_id {
        Some(id) => Some(reviews.iter().find(|review| review.id == id.to_string())?),
        None => None,
    };
    let line = remark.original_line.filter(|_| remark.subject_type.as_deref() != Some("file"));
    Some(Comment {
        id: format!("{}-{}", if remark.path.is_some() { "line" } else { "issue" }, remark.id),
        // Some bots sign their review with one name and its comments with another.
        author: review.map_or_else(|| login(remark.user), |review| review.author.clone()),
        body: remark.body.unwrap_or_default(),
        resolved: remark.path.is_some() && resolved.contains(&remark.in_reply_to_id.unwrap_or(remark.id)),
        place: remark.path.map(|path| Place { path, line }),
        review: review.map(|review| review.id.clone()),
    })
}
