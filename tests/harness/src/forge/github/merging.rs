//! Whether a pull request can be merged, merging it, and the merge queue.

use serde_json::json;

use super::{Call, Outcome, refusal};
use crate::hosting::{Access, CheckState, Method, Pull, Reply, Unmergeable};

impl Call<'_> {
    pub(super) fn mergeable(&self, pull: &Pull) -> Option<bool> {
        (pull.is_open() && !self.api.computing).then(|| !self.stored().conflicts(pull))
    }

    /// As GraphQL spells it. It is the same for an admin, who could merge all the same.
    pub(super) fn merge_status(&self, pull: &Pull) -> &'static str {
        let unwell = |state| !matches!(state, CheckState::Passed | CheckState::Skipped);
        match self.stored().obstacle(pull) {
            _ if self.api.computing => "UNKNOWN",
            Some(Unmergeable::NotOpen) => "UNKNOWN",
            Some(Unmergeable::Conflict) => "DIRTY",
            Some(Unmergeable::Draft) => "DRAFT",
            Some(Unmergeable::Behind) => "BEHIND",
            Some(_) => "BLOCKED",
            None if self.stored().latest_checks(&pull.head).iter().any(|check| unwell(check.state)) => "UNSTABLE",
            None => "CLEAN",
        }
    }

    pub(super) fn has_queue(&self, branch: &str) -> bool {
        self.stored().protections.get(branch).is_some_and(|protection| protection.queue)
    }

    pub(super) fn merge(&mut self, pull: &Pull) -> Outcome {
        self.must_write()?;
        let (asked, repo) = (&self.request.body, self.stored());
        let name = asked["merge_method"].as_str().unwrap_or("merge");
        let (method, sort) = match name {
            "squash" => (Method::Squash, "Squash merges"),
            "rebase" => (Method::Rebase, "Rebase merges"),
            _ => (Method::Merge, "Merge commits"),
        };
        if pull.is_open() && asked["sha"].as_str().is_some_and(|head| head != pull.head) {
            return Err(refusal(409, "Head branch was modified. Review and try the merge again."));
        }
        let bound =
            repo.protections.contains_key(&pull.base) && !(self.api.classic_protection && self.access == Access::Admin);
        let ruled_out = self.api.ruleset_methods.as_ref().is_some_and(|allowed| !allowed.contains(&name))
            || (self.api.linear_history && method == Method::Merge);
        let absolute =
            |it: &Unmergeable| matches!(it, Unmergeable::NotOpen | Unmergeable::Conflict | Unmergeable::Draft);
        if let Some(obstacle) = repo.obstacle(pull).filter(|obstacle| bound || absolute(obstacle)) {
            return Err(refusal(405, &explain(&obstacle)));
        } else if bound && self.has_queue(&pull.base) {
            return Err(refusal(
                405,
                "Repository rule violations found\n\nChanges must be made through the merge queue",
            ));
        } else if !repo.methods.contains(&method) || (bound && ruled_out) {
            return Err(refusal(405, &format!("{sort} are not allowed on this repository.")));
        }
        let title = asked["commit_title"].as_str().map_or(format!("{} (#{})", pull.title, pull.number), Into::into);
        let message = format!("{title}\n\n{}", asked["commit_message"].as_str().unwrap_or_default());
        let merged = self.host.merge(&self.by, &self.repo, pull.number, method, &message);
        let commit = merged.map_err(|_| refusal(405, "This branch can't be rebased"))?;
        Ok(Reply::json(200, &json!({"sha": commit, "merged": true, "message": "Pull Request successfully merged"})))
    }

    /// The error is GraphQL's message.
    pub(super) fn enqueue(&mut self, pull: &Pull, head: Option<&str>) -> Result<(), String> {
        if !self.has_queue(&pull.base) {
            Err(format!("No merge queue found for branch '{}'", pull.base))
        } else if head.is_some_and(|head| head != pull.head) {
            Err("Expected head oid does not match the current head oid".into())
        } else if self.stored().queue.contains(&pull.number) {
            Err("Pull request is already in the queue".into())
        } else if let Some(obstacle) = self.stored().obstacle(pull) {
            Err(explain(&obstacle))
        } else {
            self.host.enqueue(&self.by, &self.repo, pull.number);
            Ok(())
        }
    }
}

fn explain(obstacle: &Unmergeable) -> String {
    match obstacle {
        Unmergeable::NotOpen | Unmergeable::Conflict => "Pull Request is not mergeable".into(),
        Unmergeable::Draft => "Pull Request is still a draft".into(),
        Unmergeable::Behind => "The head branch is not up to date with the base branch.".into(),
        Unmergeable::Check(name) => format!("Required status check \"{name}\" is expected."),
        Unmergeable::ChangesRequested => "1 review requesting changes by reviewers with write access.".into(),
        Unmergeable::Approvals(count) => {
            format!("At least {count} approving review is required by reviewers with write access.")
        }
    }
}
