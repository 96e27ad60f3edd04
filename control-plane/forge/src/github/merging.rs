//! How a pull request stands to its base, and merging or queueing it.

use longshore_rules::{
    ids::Commit,
    pull::view::{MergeMessage, MergeMethod, MergeState, Pull, PullNumber},
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Repo;
use crate::{Error, Merged, Result, http::Request};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Standing {
    id: String,
    state: String,
    head_ref_oid: Commit,
    is_draft: bool,
    mergeable: String,
    merge_state_status: String,
    review_decision: Option<String>,
    is_in_merge_queue: bool,
    is_merge_queue_enabled: bool,
    base_ref: Option<Branch>,
}

#[derive(Deserialize)]
struct Branch {
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    oid: Commit,
}

impl Standing {
    fn must_update(&self) -> bool {
        self.merge_state_status == "BEHIND" && !self.is_merge_queue_enabled
    }

    /// Other than being behind.
    fn obstacle(&self) -> Option<&'static str> {
        let clear =
            matches!(self.merge_state_status.as_str(), "CLEAN" | "HAS_HOOKS" | "UNSTABLE" | "UNKNOWN" | "BEHIND");
        match self.review_decision.as_deref() {
            _ if self.state != "OPEN" => Some("it is not open"),
            _ if self.is_draft => Some("it is a draft"),
            _ if self.mergeable == "CONFLICTING" => Some("it conflicts with its base"),
            Some("REVIEW_REQUIRED") => Some("it needs an approval"),
            Some("CHANGES_REQUESTED") => Some("a reviewer has requested changes"),
            // The status is that of a direct merge. A queue judges for itself, and takes no admin's word.
            _ if clear || self.is_merge_queue_enabled => None,
            _ => Some("a rule of its base is not met, such as a required check or a resolved conversation"),
        }
    }
}

impl Repo {
    async fn standing(&self, number: PullNumber) -> Result<Standing> {
        self.query(include_str!("queries/standing.graphql"), json!({"number": number}), "/pullRequest").await
    }

    pub(super) async fn state(&self, pull: &Pull) -> Result<MergeState> {
        #[derive(Deserialize)]
        struct Comparison {
            behind_by: u64,
        }
        let standing = self.standing(pull.number).await?;
        let base = standing.base_ref.as_ref().ok_or_else(|| Error::NotFound(format!("branch {}", pull.base_branch)))?;
        let base_tip = base.target.oid.clone();
        // The status names one obstacle only, and says "behind" only where protection minds, so git is asked.
        let range = format!("{}...{}", base_tip.as_str(), pull.head.as_str());
        let comparison: Comparison =
            self.call(self.get(["compare", &range]).query("per_page", 1), Request::one).await?;
        let behind = comparison.behind_by > 0;
        let known = standing.mergeable != "UNKNOWN" && standing.head_ref_oid == pull.head;
        Ok(MergeState {
            base_tip,
            conflict: if behind { known.then(|| standing.mergeable == "CONFLICTING") } else { Some(false) },
            behind,
            must_update: behind && standing.must_update(),
            blocked: standing.obstacle().map(Into::into),
            queued: standing.is_in_merge_queue,
        })
    }

    pub(super) async fn land(
        &self,
        number: PullNumber,
        head: &Commit,
        method: MergeMethod,
        message: &MergeMessage,
    ) -> Result<Merged> {
        let standing = self.standing(number).await?;
        if standing.head_ref_oid != *head {
            return Err(Error::StaleHead);
        }
        if standing.is_in_merge_queue {
            return Ok(Merged::Queued);
        }
        // GitHub merges for an admin, or for one who may bypass a ruleset, whatever the protection says.
        let behind = standing.must_update().then_some("it must be up to date with its base");
        if let Some(obstacle) = standing.obstacle().or(behind) {
            return Err(Error::Blocked(obstacle.into()));
        }
        let landed = if standing.is_merge_queue_enabled {
            let variables = json!({"pull": standing.id, "head": head});
            self.graphql(include_str!("queries/enqueue.graphql"), variables)
                .await?
                .error
                .map_or(Ok(Merged::Queued), Err)
        } else if standing.merge_state_status == "UNKNOWN" {
            return Err(Error::Transient("it has yet to work out whether the pull request may be merged".into()));
        } else {
            let title = format!("{} (#{number})", message.title);
            let body =
                json!({"sha": head, "merge_method": method, "commit_title": title, "commit_message": message.body});
            self.write(Method::PUT, &["pulls", &number.to_string(), "merge"], body).await.map(|()| Merged::Now)
        };
        landed.map_err(refusal)
    }
}

fn refusal(error: Error) -> Error {
    let Error::Refused { status, message } = error else { return error };
    let says = |words: &str| message.to_lowercase().contains(words);
    match status {
        409 => Error::StaleHead,
        422 if says("expected head") => Error::StaleHead,
        405 if says("base branch was modified") || says("already in progress") => Error::Transient(message),
        405 if says("not allowed") => Error::Refused { status, message },
        405 | 422 => Error::Blocked(message),
        _ => Error::Refused { status, message },
    }
}
