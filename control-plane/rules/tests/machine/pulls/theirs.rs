//! A task that reviews somebody else's pull request.

use longshore_rules::{
    forge::ForgeKind,
    pull::{
        Act, News, Role, Theirs,
        view::{Pull, PullState},
    },
    task::{Effect, Evidence, Input, Outcome, State, Synced},
};
use serde_json::json;

use super::{Forge, pull};
use crate::run::{Run, workflow};

fn review() -> Forge {
    let pull = pull(&Run::of("quick"), PullState::Open);
    let theirs = Theirs::new(Role::Review, &pull, ForgeKind::Gitea).unwrap();
    let mut forge = Forge::around(Run::new(workflow("pr-review"), |target| *target = theirs.target()));
    forge.pushed();
    forge
}

impl Forge {
    /// Its author pushes, and the task sees that.
    fn pushed(&mut self) -> &mut Self {
        self.pull = Pull { head: self.run.new_work().commit, ..self.pull.clone() };
        self.look().is_at("fetch", State::Queued);
        self
    }

    fn fetches(&mut self) -> &mut Run {
        let mut synced = Synced { tip: Some(self.pull.head.clone()), ..self.run.synced() };
        synced.work.iter_mut().for_each(|work| work.commit = self.pull.head.clone());
        self.run.attempt(Evidence::Synced(synced.into()))
    }

    fn posts(&mut self) -> &mut Run {
        let commit = self.run.task.unposted_review().unwrap().commit.clone();
        let attempts = self.run.task.attempt_count();
        self.run.is_at("follow", State::Waiting).feed(super::news(News::Posted { commit, attempts }))
    }
}

#[test]
fn a_verdict_is_posted_once_and_no_edit_is_kept() {
    let mut forge = review();
    assert_eq!(forge.run.effects, [Effect::ReconcilePullRequest]);
    forge.fetches().edits_and_reports(json!({"verdict": "irreparable"}));
    forge.posts();
    forge.look().is_at("follow", State::PrOpen);
    assert_eq!((forge.run.task.commit(), forge.run.task.unposted_review()), (Some(&forge.pull.head), None));
    forge.run.feed(Input::Act { by: "ann".into(), act: Act::ReReview });
    forge.fetches().reviews("approve");
    forge.posts().sees(PullState::Closed).ended(Outcome::ClosedUnmerged, "fetch review fetch review");
    assert_eq!(forge.run.task.reviews_posted_of(&forge.pull.head), 2);
}

#[test]
fn another_base_or_a_push_while_it_was_closed_is_reviewed() {
    let mut forge = review();
    forge.fetches().reviews("approve");
    forge.pull.base_branch = "release".into();
    forge.look().is_at("fetch", State::Queued);
    forge.fetches().sees(PullState::Closed);
    forge.pushed();
}

#[test]
fn a_reviewer_that_keeps_failing_asks_a_person_until_the_next_push() {
    let mut forge = review();
    forge.fetches().edits().edits().edits().is_at("review", State::NeedsInput);
    assert!(forge.pushed().run.task.inbox.is_none());
}

#[test]
fn pushes_cost_only_so_many_reviews_without_a_persons_word() {
    let mut forge = review();
    for _ in 0..20 {
        forge.pushed().fetches().reviews("reject");
    }
    forge.pushed().fetches().is_at("review", State::NeedsInput);
    forge.pushed().fetches().is_at("review", State::NeedsInput).answers("Go on").is_at("review", State::Queued);
}
