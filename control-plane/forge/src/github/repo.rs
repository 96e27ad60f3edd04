//! The interface, in terms of the modules beside this one.

use async_trait::async_trait;
use longshore_rules::{
    ids::Commit,
    pull::view::{
        Check, Discussion, Login, MergeMessage, MergeMethod, MergePolicy, MergeState, NewPull, NewReview, Pull,
        PullEdit, PullNumber, PullState, Pulse,
    },
};
use reqwest::Method;
use serde_json::json;

use super::Repo;
use crate::{ForgeRepo, GitCredential, Merged, Result};

#[async_trait]
impl ForgeRepo for Repo {
    async fn git_credential(&self) -> Result<GitCredential> {
        self.credential().await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.list_open().await
    }

    async fn pulses(&self, numbers: &[PullNumber]) -> Result<Vec<Pulse>> {
        self.feel(numbers).await
    }

    async fn pulls_from(&self, branch: &str) -> Result<Vec<Pull>> {
        self.list_from(branch).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Pull> {
        self.read(number).await
    }

    async fn create(&self, new: &NewPull) -> Result<Pull> {
        self.open(new).await
    }

    async fn edit(&self, number: PullNumber, edit: &PullEdit) -> Result<()> {
        let fields = [("title", &edit.title), ("body", &edit.body)];
        let given: serde_json::Map<_, _> =
            fields.into_iter().filter_map(|(name, text)| Some((name.into(), text.clone()?.into()))).collect();
        self.patch(number, given.into()).await
    }

    async fn close(&self, number: PullNumber) -> Result<()> {
        match self.read(number).await?.state {
            PullState::Open => self.patch(number, json!({"state": "closed"})).await,
            PullState::Closed | PullState::Merged { .. } => Ok(()),
        }
    }

    async fn reopen(&self, number: PullNumber) -> Result<()> {
        self.patch(number, json!({"state": "open"})).await
    }

    async fn branch_tip(&self, branch: &str) -> Result<Option<Commit>> {
        self.tip(branch).await
    }

    async fn merge_state(&self, pull: &Pull) -> Result<MergeState> {
        self.state(pull).await
    }

    async fn merge_policy(&self, base_branch: &str) -> Result<MergePolicy> {
        self.policy(base_branch).await
    }

    async fn checks(&self, commit: &Commit) -> Result<Vec<Check>> {
        self.all_checks(commit).await
    }

    async fn log_tail(&self, check: &Check, max: usize) -> Result<Option<String>> {
        match check.job {
            Some(job) => self.job_log(job, max).await,
            None => Ok(None),
        }
    }

    async fn discussion(&self, number: PullNumber) -> Result<Discussion> {
        self.all_said(number).await
    }

    async fn can_write(&self, login: &Login) -> Result<bool> {
        self.may_write(login).await
    }

    async fn request_review(&self, number: PullNumber, reviewers: &[Login]) -> Result<()> {
        self.ask(number, reviewers).await
    }

    async fn comment(&self, number: PullNumber, body: &str) -> Result<()> {
        self.write(Method::POST, &["issues", &number.to_string(), "comments"], json!({"body": body})).await
    }

    async fn post_review(&self, number: PullNumber, review: &NewReview) -> Result<()> {
        self.submit(number, review).await
    }

    async fn merge(
        &self,
        number: PullNumber,
        head: &Commit,
        method: MergeMethod,
        message: &MergeMessage,
    ) -> Result<Merged> {
        self.land(number, head, method, message).await
    }
}
