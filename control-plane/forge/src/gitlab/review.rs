//! Asking for reviews, and giving one.

use longshore_rules::pull::view::{LineComment, Login, NewReview, PullNumber, ReviewVerdict};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Project,
    discussion::{Note, Version},
    wire::{self, MergeRequest, User},
};
use crate::{
    Error, Forge, ForgeRepo, Result,
    error::found,
    patch::{self, Line},
};

const DEVELOPER: u32 = 30;
/// So that the comment is not taken for a person's remark.
const MENTION: &str = "<!-- longshore:mention -->";

/// REST can add a reviewer, but cannot ask one again.
const ASK_AGAIN: &str = "mutation AskAgain($path: ID!, $iid: String!, $user: UserID!) {
  mergeRequestReviewerRereview(input: {projectPath: $path, iid: $iid, userId: $user}) { errors }
}";

#[derive(Deserialize)]
struct Member {
    access_level: u32,
    state: Option<String>,
}

#[derive(Deserialize)]
struct Changes {
    diffs: Vec<FileDiff>,
}

#[derive(Deserialize)]
struct FileDiff {
    old_path: String,
    new_path: String,
    diff: Option<String>,
}

impl Project {
    /// A token's bot is a member too, but it is no person: it counts only where a setting names it.
    pub(super) async fn is_developer(&self, login: &Login) -> Result<bool> {
        let Some(id) = self.user_id(login).await?.map(|id| id.to_string()) else { return Ok(false) };
        let member = found(self.get(&["members", "all", &id]).one::<Member>().await)?;
        let active = |member: &Member| member.state.as_deref().is_none_or(|state| state == "active");
        Ok(member.is_some_and(|member| member.access_level >= DEVELOPER && active(&member))
            && self.api.request(Method::GET, &["users", &id]).one::<User>().await?.bot != Some(true))
    }

    async fn user_id(&self, login: &Login) -> Result<Option<u64>> {
        let users: Vec<User> = self.api.request(Method::GET, &["users"]).query("username", login).all().await?;
        Ok(users.iter().find(|user| Login::new(&user.username) == *login).map(|user| user.id))
    }

    pub(super) async fn ask(&self, number: PullNumber, logins: &[Login]) -> Result<()> {
        let reviewers = self.merge_request(number).await?.reviewers.unwrap_or_default();
        let mut added = Vec::new();
        for login in logins {
            let Some(known) = reviewers.iter().find(|reviewer| Login::new(&reviewer.username) == *login) else {
                added.extend(self.user_id(login).await?.map(|id| (id, login)));
                continue;
            };
            let user = format!("gid://gitlab/User/{}", known.id);
            let variables = json!({"path": self.path.as_str(), "iid": number.to_string(), "user": user});
            let answer = self.api.graphql(ASK_AGAIN, variables).await?;
            if let Some(why) = answer["mergeRequestReviewerRereview"]["errors"][0].as_str() {
                return Err(Error::Refused { status: 422, message: why.into() });
            }
        }
        if added.is_empty() {
            return Ok(());
        }
        let ids: Vec<_> = reviewers.iter().map(|reviewer| reviewer.id).chain(added.iter().map(|(id, _)| *id)).collect();
        let request: MergeRequest = self.on(Method::PUT, number, &[]).json(json!({"reviewer_ids": ids})).one().await?;
        // GitLab Free keeps the first reviewer alone, and answers with a success.
        added.retain(|(id, _)| request.reviewers.iter().flatten().all(|reviewer| reviewer.id != *id));
        for (_, login) in added {
            self.mention(&request, login).await?;
        }
        Ok(())
    }

    /// It puts the merge request on their list of things to do, once for each head.
    async fn mention(&self, request: &MergeRequest, login: &Login) -> Result<()> {
        let (number, head) = (PullNumber(request.iid), request.sha.as_deref().unwrap_or("this"));
        let body = format!("@{login}, please review {head}.\n\n{MENTION}");
        if self.notes(number).await?.iter().all(|note| note.body.as_ref() != Some(&body)) {
            self.comment(number, &body).await?;
        }
        Ok(())
    }

    /// It takes many requests. The body, which shows that it is done, goes last, and the rest is safe to repeat.
    pub(super) async fn give(&self, number: PullNumber, review: &NewReview) -> Result<()> {
        let unplaced = self.place_comments(number, review).await?;
        let (request, account) = tokio::try_join!(self.merge_request(number), self.api.whoami())?;
        // A verdict is always on the current head, and some projects would let an author approve itself.
        if request.is_at(&review.commit) && wire::login(request.author.as_ref()) != account {
            self.pass_verdict(number, review).await?;
        }
        self.comment(number, &review.body_with(unplaced)).await
    }

    /// Returns those that have no place in the diff.
    async fn place_comments<'a>(&self, number: PullNumber, review: &'a NewReview) -> Result<Vec<&'a LineComment>> {
        let versions = if review.comments.is_empty() { Vec::new() } else { self.versions(number).await? };
        let Some(version) = versions.iter().find(|it| it.head_commit_sha.as_deref() == Some(review.commit.as_str()))
        else {
            return Ok(review.comments.iter().collect());
        };
        let changes = self.on(Method::GET, number, &["versions", &version.id.to_string()]).one::<Changes>();
        let (changes, notes) = tokio::try_join!(changes, self.notes(number))?;
        let mut unplaced = Vec::new();
        for comment in review.comments.iter().filter(|it| !notes.iter().any(|note| repeats(note, it, version))) {
            let Some(position) = position(comment, version, &changes) else {
                unplaced.push(comment);
                continue;
            };
            let thread = json!({"body": comment.body, "position": position});
            match self.on(Method::POST, number, &["discussions"]).json(thread).send().await {
                Err(Error::Refused { status: 400, .. }) => unplaced.push(comment),
                other => drop(other?),
            }
        }
        Ok(unplaced)
    }

    async fn pass_verdict(&self, number: PullNumber, review: &NewReview) -> Result<()> {
        let steps = match review.verdict {
            ReviewVerdict::Comment => vec![],
            ReviewVerdict::Approve => vec![(vec!["approve"], json!({"sha": review.commit.as_str()}))],
            // Older versions pass over the state, and there the approval must go all the same.
            ReviewVerdict::RequestChanges => vec![
                (vec!["unapprove"], json!({})),
                (vec!["draft_notes", "bulk_publish"], json!({"reviewer_state": "requested_changes"})),
            ],
        };
        for (path, fields) in steps {
            match self.on(Method::POST, number, &path).json(fields).send().await {
                // An account that may not approve, or already has, gets a 401. The body still says the verdict.
                Err(Error::BadCredentials(_) | Error::NotFound(_) | Error::Refused { .. }) => {}
                other => drop(other?),
            }
        }
        Ok(())
    }
}

fn repeats(note: &Note, comment: &LineComment, version: &Version) -> bool {
    note.body.as_deref() == Some(comment.body.trim_end())
        && note.position.as_ref().is_some_and(|at| {
            (at.new_path.as_ref(), at.new_line, &at.head_sha)
                == (Some(&comment.path), Some(comment.line), &version.head_commit_sha)
        })
}

/// GitLab takes an added line by its new number alone, and an unchanged one only by both of its numbers.
fn position(comment: &LineComment, version: &Version, changes: &Changes) -> Option<Value> {
    let file = changes.diffs.iter().find(|file| file.new_path == comment.path)?;
    let mut position = json!({
        "position_type": "text",
        "base_sha": version.base_commit_sha,
        "start_sha": version.start_commit_sha,
        "head_sha": version.head_commit_sha,
        "old_path": file.old_path,
        "new_path": file.new_path,
        "new_line": comment.line,
    });
    if let Line::Unchanged(old) = patch::line(file.diff.as_deref()?, comment.line)? {
        position["old_line"] = old.into();
    }
    Some(position)
}
