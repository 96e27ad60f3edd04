//! Posting a reviewer's verdict on somebody else's pull request.

use longshore_rules::{
    ids::Commit,
    pull::{
        News, Role, text,
        view::{Pull, ReviewVerdict},
    },
};

use super::look::{Look, Result};
use crate::store;

impl Look<'_> {
    pub(super) async fn post_review(&mut self, pull: &Pull) -> Result<()> {
        let (task, settings) = (self.task(), &self.record.settings);
        let is_due = task.follows(&settings.workflow) && task.paused_by.is_none();
        let Some(review) = task.unposted_review().filter(|review| is_due && review.commit == pull.head) else {
            return Ok(());
        };
        let mut new = text::review(self.record.id, review, &settings.contract.criteria);
        if self.reviews_on_the_forge(pull, &new.commit).await? <= task.reviews_posted_of(&new.commit) {
            if !self.may_vote(pull).await? {
                new.verdict = ReviewVerdict::Comment;
            }
            self.linked.client.post_review(pull.number, &new).await?;
        }
        let attempts = task.attempt_count();
        self.tell(News::Posted { commit: new.commit, attempts }).await
    }

    /// Anybody can copy a marker, so only those of the connection's own account count.
    async fn reviews_on_the_forge(&self, pull: &Pull, commit: &Commit) -> Result<usize> {
        let discussion = self.linked.client.discussion(pull.number).await?;
        let reviews = discussion.reviews.iter().map(|it| (&it.author, &it.body));
        let said = reviews.chain(discussion.comments.iter().map(|it| (&it.author, &it.body)));
        let marked: Vec<_> = said.filter(|(_, body)| text::is_review_of(body, self.record.id, commit)).collect();
        if marked.is_empty() {
            return Ok(0);
        }
        let account = self.linked.forge.whoami().await?;
        Ok(marked.into_iter().filter(|(author, _)| **author == account).count())
    }

    /// A vote counts towards the branch's protection, so the repo must have asked for votes. A stranger must not be able
    /// to talk an agent into one, and Longshore gives none to a pull request that it writes to itself.
    async fn may_vote(&self, pull: &Pull) -> Result<bool> {
        if self.repo.pull_requests.review_votes != Some(true) || pull.fork {
            return Ok(false);
        }
        let db = self.loops.store.get().await?;
        Ok(store::theirs::holder(&db, &self.claim.repo, pull, Role::Adopt).await?.is_none())
    }
}
