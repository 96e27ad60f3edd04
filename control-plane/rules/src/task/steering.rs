//! Which tasks an agent that may not merge can start, answer or send a message to.

use super::{PullRequest, Task};
use crate::{refusal::Refusal, resource::Repo, settings::Settings};

impl Task {
    /// Refuses a task in which the agent's words could become merged code with no further word from a person. `repo` is
    /// the task's as it is now, and `auto_merging` names those of its project that have `auto_merge`.
    pub fn check_open_to_agents(
        &self,
        settings: &Settings,
        repo: &Repo,
        auto_merging: &[String],
    ) -> Result<(), Refusal> {
        let (workflow, supervised) = (&settings.workflow, settings.chosen.supervised);
        let has_forge = self.target.pull_request != PullRequest::Unavailable;
        let proposes = workflow.pushes() && self.target.writable && has_forge;
        // A planner chooses its children's repos.
        let delegates = workflow.has_planner() || workflow.waits_for_children();
        let cause = match auto_merging.first() {
            _ if self.cursor.outcome().is_some() => return Ok(()),
            _ if repo.pull_requests.asks_for_merge(&self.pull.labels) => {
                format!("its pull request has the label {}", repo.pull_requests.merge_label())
            }
            _ if supervised => return Ok(()),
            _ if proposes && repo.auto_merge => format!("repo {} has auto-merge", settings.repo_name),
            Some(other) if delegates => format!("it may have children in repo {other}, which has auto-merge"),
            _ => return Ok(()),
        };
        let number = self.number;
        Err(Refusal::wrong_state(format!("the work of {number} could be merged with no person's word, since {cause}"))
            .hint("leave this to a person, or file a task of your own"))
    }
}
