//! A task that reviews somebody else's pull request: each head once, and never one that has been replaced.

use super::{EventKind, Review, Task, turn::Turn};
use crate::{
    ids::Commit,
    judge::Judgement,
    pull::{Act, Hold, Theirs, view::Pull},
    refusal::Refusal,
    text,
    workflow::Verdict,
};

const POSTS_KEPT: usize = 100;

impl Task {
    /// The pull request, if all that the task does is review it.
    pub fn reviewed(&self) -> Option<&Theirs> {
        self.target.theirs.as_ref().filter(|_| !self.target.writable)
    }

    /// At its wait, the review that the pull request has yet to get.
    pub fn unposted_review(&self) -> Option<&Review> {
        self.reviewed().and(self.review()).filter(|_| self.pull.posted_after != self.attempt_count())
    }

    /// A commit can have had a review before, if a person asked for another or a force-push brought it back.
    pub fn reviews_posted_of(&self, commit: &Commit) -> usize {
        self.pull.posted.iter().filter(|posted| *posted == commit).count()
    }

    pub(super) fn hold_of_review(&self) -> Option<Hold> {
        let review = self.reviewed().and(self.review())?;
        let (commit, did) = (review.commit.short(), if review.approved { "approves" } else { "asks for changes" });
        let (why, who) = match self.unposted_review() {
            Some(_) => (format!("the review of {commit} is being posted"), "Longshore"),
            None => (
                format!("the review of {commit} is posted, and {did}"),
                "its author, by pushing, or whoever may merge or close it",
            ),
        };
        Some(Hold { why, who: who.into() })
    }
}

impl Turn<'_> {
    /// Another base makes another diff of the same head.
    pub(super) fn see_reviewed(&mut self, pull: &Pull) {
        let Some(theirs) = self.task.target.theirs.as_mut().filter(|_| !self.task.target.writable) else { return };
        let reason = if theirs.head != pull.head {
            format!("somebody pushed {}", pull.head.short())
        } else if theirs.base_branch != pull.base_branch {
            format!("a person changed the pull request's base to {}", text::line(&pull.base_branch, 255))
        } else {
            return;
        };
        (theirs.head, theirs.base_branch) = (pull.head.clone(), pull.base_branch.clone());
        self.review_anew(reason);
    }

    pub(super) fn act_on_review(&mut self, by: &str, act: Act) -> Result<(), Refusal> {
        if act != Act::ReReview {
            return Err(Refusal::wrong_state(format!("{} only reviews its pull request", self.task.number))
                .hint("it takes re-review; `longshore pr adopt` makes a task that repairs and merges one"));
        }
        self.review_anew(format!("{by} asked for another review"));
        Ok(())
    }

    /// From any state. A reviewer that is running is stopped, and the next one starts afresh.
    fn review_anew(&mut self, reason: String) {
        let Some(wait) = self.workflow.pull_request_wait() else { return };
        self.revoke_lease("superseded", &reason);
        (self.task.saved, self.task.notes.question) = Default::default();
        self.follow(wait, Judgement::new(Verdict::Behind, reason));
    }

    pub(super) fn note_posted(&mut self, commit: Commit, attempts: u32) {
        self.note(EventKind::PullRequest, None, format!("the review of {} is posted", commit.short()));
        let followed = &mut self.task.pull;
        followed.posted_after = attempts;
        followed.posted.push(commit);
        followed.posted.drain(..followed.posted.len().saturating_sub(POSTS_KEPT));
    }

    pub(super) fn check_has_author(&self) -> Result<(), Refusal> {
        let number = self.task.number;
        self.task.reviewed().map_or(Ok(()), |_| {
            Err(Refusal::wrong_state(format!("{number} reviews a pull request, and has no author to read a message"))
                .hint("cancel it, and give the reviewer your words with `longshore pr review PR --brief TEXT`"))
        })
    }
}
