//! Reviews, their comments on lines, and the conversation.

use serde_json::{Value, json};

use super::{
    Call, Outcome, invalid,
    pulls::check_lengths,
    shapes::{self, Fields},
};
use crate::hosting::{Comment, Place, Pull, Reply, Review, Verdict};

impl Call<'_> {
    /// One comment that is refused keeps the whole review from being made.
    pub(super) fn create_review(&mut self, pull: &Pull) -> Outcome {
        let (asked, repo) = (&self.request.body, self.stored());
        let refuse = |why: &str| invalid(&why.into());
        let (body, commit) =
            (asked["body"].as_str().unwrap_or_default(), asked["commit_id"].as_str().unwrap_or(&pull.head));
        let verdict = match asked["event"].as_str() {
            Some("APPROVE") if self.by == pull.author => {
                return Err(refuse("Review Can not approve your own pull request"));
            }
            Some("REQUEST_CHANGES") if self.by == pull.author => {
                return Err(refuse("Review Can not request changes on your own pull request"));
            }
            Some("APPROVE") => Verdict::Approve,
            Some("REQUEST_CHANGES" | "COMMENT") if body.is_empty() => return Err(refuse("Review Body can't be blank")),
            Some("REQUEST_CHANGES") => Verdict::RequestChanges,
            Some("COMMENT") => Verdict::Comment,
            _ => return Err(refuse("The fake makes no pending reviews")),
        };
        check_lengths(asked).map_err(|_| refuse("Body is too long (maximum is 65536 characters)"))?;
        repo.bare.resolve(commit).ok_or_else(|| refuse("The commitOID is not part of the pull request"))?;
        let (diff, mut inline) = (repo.bare.diff(repo.base_tip(pull), commit), vec![]);
        for comment in asked["comments"].as_array().into_iter().flatten() {
            let file = diff
                .iter()
                .find(|file| comment["path"] == file.path)
                .ok_or_else(|| refuse("Path could not be resolved"))?;
            let line = comment["line"].as_u64().filter(|line| file.shows(*line));
            let place =
                Place { path: file.path.clone(), line: line.ok_or_else(|| refuse("Line could not be resolved"))? };
            inline.push((place, comment["body"].as_str().unwrap_or_default().to_owned()));
        }
        self.host.review(&self.by, &self.repo, pull.number, verdict, body, &inline);
        let review = self.host.pull(&self.repo, pull.number).reviews.last_mut().unwrap();
        review.commit = commit.into();
        let review = review.clone();
        Ok(Reply::json(200, &self.review(pull, &review)))
    }

    pub(super) fn review(&self, pull: &Pull, review: &Review) -> Value {
        let state = match review.verdict {
            Verdict::Approve => "APPROVED",
            Verdict::RequestChanges => "CHANGES_REQUESTED",
            Verdict::Comment => "COMMENTED",
            Verdict::Dismissed => "DISMISSED",
        };
        self.remark(pull, review.id, &review.author, &review.body)
            .and(json!({"state": state, "commit_id": review.commit, "submitted_at": review.at}))
    }

    pub(super) fn create_comment(&mut self, pull: &Pull) -> Outcome {
        check_lengths(&self.request.body)?;
        let body = self.request.body["body"].as_str().filter(|body| !body.trim().is_empty());
        let body = body
            .ok_or_else(|| invalid(&json!({"resource": "IssueComment", "field": "body", "code": "missing_field"})))?;
        self.host.comment(&self.by, &self.repo, pull.number, body, None);
        Ok(Reply::json(201, &self.comment(pull, self.stored().pulls[&pull.number].comments.last().unwrap())))
    }

    pub(super) fn comments(&self, pull: &Pull, on_lines: bool) -> Reply {
        self.list(pull.comments.iter().filter(|it| it.place.is_some() == on_lines).map(|it| self.comment(pull, it)))
    }

    fn comment(&self, pull: &Pull, comment: &Comment) -> Value {
        let said = self
            .remark(pull, comment.id, &comment.author, &comment.body)
            .each("created_at updated_at", json!(comment.at));
        let Some(place) = &comment.place else {
            return said.each("issue_url", self.url(&format!("issues/{}", pull.number)));
        };
        let mut said = said
            .and(json!({"pull_request_review_id": comment.review, "path": place.path, "original_line": place.line}))
            .and(json!({"commit_id": pull.head, "original_commit_id": comment.commit, "diff_hunk": ""}));
        // An outdated comment has only its original line.
        if comment.commit == pull.head {
            said["line"] = place.line.into();
        }
        let first = threads(pull).filter(|first| first.place == comment.place && first.id <= comment.id).last();
        if let Some(first) = first.filter(|first| first.id != comment.id) {
            said["in_reply_to_id"] = first.id.into();
        }
        said
    }

    fn remark(&self, pull: &Pull, id: u64, author: &str, body: &str) -> Value {
        let url = self.url(&format!("pulls/{}", pull.number));
        let user = (!self.api.deleted.contains(author)).then(|| shapes::user(self.host, author));
        shapes::node("IC", id, &url)
            .and(json!({"user": user, "body": body, "html_url": self.page_of(pull), "pull_request_url": url}))
            .each("author_association", "CONTRIBUTOR")
            .and(shapes::hypermedia(&url, "self html pull_request"))
    }
}

/// The first comment of each thread. One that belongs to no review answers the thread at its place, if there is one.
pub(super) fn threads(pull: &Pull) -> impl Iterator<Item = &Comment> {
    let answers = |comment: &Comment| {
        comment.review.is_none() && pull.comments.iter().any(|it| it.id < comment.id && it.place == comment.place)
    };
    pull.comments.iter().filter(move |comment| comment.place.is_some() && !answers(comment))
}
