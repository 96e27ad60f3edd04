//! What a merge into a branch must meet: the repo's settings, classic protection and rulesets together.

use longshore_rules::pull::view::{MergeMethod, MergePolicy};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Repo;
use crate::{Error, Result, http::Request, tracker::list};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    merge_commit_allowed: bool,
    squash_merge_allowed: bool,
    rebase_merge_allowed: bool,
    viewer_default_merge_method: String,
    merge_queue: Value,
    #[serde(rename = "ref")]
    branch: Value,
}

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    parameters: Value,
}

impl Repo {
    pub(super) async fn policy(&self, branch: &str) -> Result<MergePolicy> {
        let variables = json!({"branch": branch, "ref": format!("refs/heads/{branch}")});
        let settings: Settings = self.query(include_str!("queries/policy.graphql"), variables, "").await?;
        // The protection itself is for admins to read, but the branch shows its required checks to all.
        let shown: Value = self.call(self.get(["branches"].into_iter().chain(branch.split('/'))), Request::one).await?;
        let classic = &shown["protection"]["required_status_checks"];
        let mut policy = MergePolicy {
            methods: settings.methods(),
            required_checks: list(&classic["contexts"]).iter().filter_map(Value::as_str).map(Into::into).collect(),
            up_to_date: classic["strict"] == true,
            queue: !settings.merge_queue.is_null(),
        };
        if classic["enforcement_level"] == "off" {
            policy.required_checks.clear();
        }
        if settings.branch["refUpdateRule"]["requiresLinearHistory"] == true {
            forbid_merge_commits(&mut policy);
        }
        for rule in self.rules(branch).await? {
            rule.tighten(&mut policy);
        }
        policy.required_checks.sort();
        policy.required_checks.dedup();
        // A queue tests each pull request on top of the base by itself.
        policy.up_to_date &= !policy.queue;
        Ok(policy)
    }

    async fn rules(&self, branch: &str) -> Result<Vec<Rule>> {
        match self.call(self.get(["rules", "branches"].into_iter().chain(branch.split('/'))), Request::all).await {
            // A private repo on the free plan has no rulesets.
            Err(Error::Refused { status: 403, message }) if message.starts_with("Upgrade to GitHub") => Ok(Vec::new()),
            rules => rules,
        }
    }
}

impl Settings {
    fn methods(&self) -> Vec<MergeMethod> {
        let mut methods = [
            ("MERGE", MergeMethod::Merge, self.merge_commit_allowed),
            ("SQUASH", MergeMethod::Squash, self.squash_merge_allowed),
            ("REBASE", MergeMethod::Rebase, self.rebase_merge_allowed),
        ];
        methods.sort_by_key(|(name, ..)| *name != self.viewer_default_merge_method);
        methods.into_iter().filter_map(|(_, method, allowed)| allowed.then_some(method)).collect()
    }
}

impl Rule {
    fn tighten(&self, policy: &mut MergePolicy) {
        match self.kind.as_str() {
            "required_status_checks" => {
                let names =
                    list(&self.parameters["required_status_checks"]).iter().filter_map(|it| it["context"].as_str());
                policy.required_checks.extend(names.map(Into::into));
                policy.up_to_date |= self.parameters["strict_required_status_checks_policy"] == true;
            }
            "pull_request" => {
                if let Some(allowed) = self.parameters["allowed_merge_methods"].as_array() {
                    policy.methods.retain(|method| allowed.contains(&json!(method)));
                }
            }
            "required_linear_history" => forbid_merge_commits(policy),
            "merge_queue" => policy.queue = true,
            _ => {}
        }
    }
}

fn forbid_merge_commits(policy: &mut MergePolicy) {
    policy.methods.retain(|method| *method != MergeMethod::Merge);
}
