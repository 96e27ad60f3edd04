//! Finding, opening and changing merge requests.

use longshore_rules::pull::view::{Login, NewPull, Pull, PullEdit, PullNumber};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, json};

use super::{
    Project,
    wire::{self, DRAFT, MergeRequest, User},
};
use crate::{Error, ForgeRepo, Result};

#[derive(Deserialize)]
struct Reviewer {
    user: User,
    state: String,
}

impl Project {
    pub(super) async fn merge_request(&self, number: PullNumber) -> Result<MergeRequest> {
        self.on(Method::GET, number, &[]).one().await
    }

    pub(super) async fn list_from(&self, branch: &str) -> Result<Vec<Pull>> {
        let listed: Vec<MergeRequest> = self.get(&["merge_requests"]).query("source_branch", branch).all().await?;
        let mut pulls = Vec::new();
        for request in listed.into_iter().filter(|request| !request.is_fork()) {
            pulls.push(self.complete(request).await?);
        }
        Ok(pulls)
    }

    /// Asks for what a merge request's own answer leaves out.
    pub(super) async fn complete(&self, request: MergeRequest) -> Result<Pull> {
        let head = match wire::commit(request.sha.as_deref()) {
            None if !request.is_fork() => self.branch_tip(&request.source_branch).await?,
            head => head,
        };
        let head = head.ok_or_else(|| Error::Transient(format!("merge request {} has no head yet", request.iid)))?;
        let reviewers: Vec<Reviewer> = match request.has_reviewers() {
            true => self.on(Method::GET, PullNumber(request.iid), &["reviewers"]).all().await?,
            false => Vec::new(),
        };
        let owing = reviewers.iter().filter(|reviewer| wire::owes_review(&reviewer.state));
        Ok(request.into_pull(head, owing.map(|reviewer| Login::new(&reviewer.user.username)).collect()))
    }

    pub(super) async fn open(&self, new: &NewPull) -> Result<Pull> {
        let fields = json!({
            "source_branch": new.head_branch,
            "target_branch": new.base_branch,
            "title": titled(&new.title, new.draft),
            "description": new.body,
        });
        match self.request(Method::POST, &["merge_requests"]).json(fields).one().await {
            Err(Error::Refused { status: 409, .. }) => Err(Error::Duplicate),
            created => self.complete(created?).await,
        }
    }

    pub(super) async fn rewrite(&self, number: PullNumber, edit: &PullEdit) -> Result<()> {
        let mut fields = Map::new();
        if let Some(title) = &edit.title {
            fields.insert("title".into(), titled(title, self.merge_request(number).await?.draft).into());
        }
        fields.extend(edit.body.as_deref().map(|body| ("description".into(), body.into())));
        if !fields.is_empty() {
            self.on(Method::PUT, number, &[]).json(fields.into()).send().await?;
        }
        Ok(())
    }

    /// Sends `event` to one that is in the state `from`, and to no other.
    pub(super) async fn change_state(&self, number: PullNumber, from: &str, event: &str) -> Result<()> {
        if self.merge_request(number).await?.state == from {
            let changed = self.on(Method::PUT, number, &[]).json(json!({"state_event": event}));
            // GitLab answers a change that it passes over with a success.
            if changed.one::<MergeRequest>().await?.state == from {
                let message = format!("GitLab would not {event} merge request {number}");
                return Err(Error::Refused { status: 422, message });
            }
        }
        Ok(())
    }
}

/// The title is all that makes a draft.
fn titled(title: &str, draft: bool) -> String {
    format!("{}{title}", if draft { DRAFT } else { "" })
}
