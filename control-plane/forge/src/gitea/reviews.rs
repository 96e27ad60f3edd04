//! Reviews and comments. Gitea lists a request for a review as a review.

use std::collections::BTreeMap;

use longshore_rules::{
    ids::Commit,
    pull::view::{Comment, Discussion, Login, NewReview, Place, PullNumber, Review, ReviewState, ReviewVerdict},
};
use reqwest::Method;
use serde_json::json;

use super::{Repo, wire};
use crate::{Error, Result};

/// Oldest first, and without those that are still being written.
pub async fn list(repo: &Repo, number: PullNumber) -> Result<Vec<wire::Review>> {
    let mut reviews: Vec<wire::Review> = repo.get(&["pulls", &number.to_string(), "reviews"]).all().await?;
    reviews.retain(|review| review.state != "PENDING");
    reviews.sort_by_key(|review| review.id);
    Ok(reviews)
}

/// Saves the request where there can be none.
pub async fn of_listed(repo: &Repo, pull: &wire::Pull) -> Result<Vec<wire::Review>> {
    if pull.has_reviewers() { list(repo, pull.number).await } else { Ok(Vec::new()) }
}

pub fn owed(reviews: &[wire::Review]) -> Vec<Login> {
    let by_people = reviews.iter().filter_map(|review| Some((Login::new(&review.user.as_ref()?.login), review)));
    let latest: BTreeMap<_, _> = by_people.collect();
    latest.into_iter().filter(|(_, review)| review.state == "REQUEST_REVIEW").map(|(login, _)| login).collect()
}

pub async fn discussion(repo: &Repo, number: PullNumber) -> Result<Discussion> {
    let (mut discussion, pull) = (Discussion::default(), number.to_string());
    let reviews = list(repo, number).await?;
    let standing = reviews.iter().filter(|it| !it.dismissed && matches!(&*it.state, "APPROVED" | "REQUEST_CHANGES"));
    let standing: BTreeMap<_, _> = standing.map(|it| (wire::login(it.user.as_ref()), it.id)).collect();
    for review in reviews {
        let author = wire::login(review.user.as_ref());
        // Each verdict marks its writer's earlier ones as dismissed, though nobody has withdrawn what they say.
        let is_followed = standing.get(&author).is_some_and(|last| *last > review.id);
        let state = match review.state.as_str() {
            "REQUEST_REVIEW" => continue,
            _ if review.dismissed && !is_followed => ReviewState::Dismissed,
            "APPROVED" => ReviewState::Approved,
            "REQUEST_CHANGES" => ReviewState::ChangesRequested,
            _ => ReviewState::Commented,
        };
        let id = review.id.to_string();
        if review.comments_count > 0 {
            let comments = repo.get(&["pulls", &pull, "reviews", &id, "comments"]).all().await?;
            discussion.comments.extend(comments.into_iter().map(|it| comment(it, Some(&id))));
        }
        discussion.reviews.push(Review {
            id,
            author,
            state,
            body: review.body.unwrap_or_default(),
            commit: review.commit_id.and_then(|id| Commit::parse(&id).ok()),
        });
    }
    let conversation = repo.get(&["issues", &pull, "comments"]).all().await?;
    discussion.comments.extend(conversation.into_iter().map(|it| comment(it, None)));
    Ok(discussion)
}

fn comment(comment: wire::Comment, review: Option<&String>) -> Comment {
    Comment {
        id: comment.id.to_string(),
        author: wire::login(comment.user.as_ref()),
        body: comment.body,
        place: comment.path.map(|path| Place { path, line: comment.position.filter(|line| *line > 0) }),
        review: review.cloned(),
        resolved: comment.resolver.is_some(),
    }
}

/// Gitea takes a comment on any line of any file.
pub async fn post(repo: &Repo, number: PullNumber, review: &NewReview) -> Result<()> {
    let comments = review.comments.iter().map(|it| json!({"path": it.path, "new_position": it.line, "body": it.body}));
    let comments: Vec<_> = comments.collect();
    let submit = |event: &str| {
        let body = json!({"event": event, "body": review.body, "commit_id": review.commit, "comments": comments});
        repo.request(Method::POST, &["pulls", &number.to_string(), "reviews"]).json(body).send()
    };
    let event = match review.verdict {
        ReviewVerdict::Approve => "APPROVED",
        ReviewVerdict::RequestChanges => "REQUEST_CHANGES",
        ReviewVerdict::Comment => "COMMENT",
    };
    match submit(event).await {
        Err(Error::Refused { message, .. }) if message.contains("your own pull") => submit("COMMENT").await.map(drop),
        submitted => submitted.map(drop),
    }
}
