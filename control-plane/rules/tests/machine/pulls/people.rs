//! Closing, reopening, merging and cancelling, and looks that come late.

use longshore_rules::{
    dispatch::Permit,
    ids::TaskNumber,
    pull::{
        News, Observation, Wish,
        view::{CheckState, PullState},
    },
    task::{Evidence, Input, Outcome, PullRequest, State},
};

use super::{Forge, MERGED, WAIT, news};
use crate::run::{Run, workflow};

fn by() -> String {
    "admin".into()
}

#[test]
fn a_task_is_not_pr_open_until_it_knows_its_pull_request() {
    let mut run = Run::new(workflow("quick"), |target| target.pull_request = PullRequest::Wanted);
    run.edits().passes().pushes().is_at(WAIT, State::Waiting).feed(Input::CancelAndClose { by: by() });
    assert!(run.sees(PullState::Open).task.check_deletable().is_err());
    assert_eq!(run.task.pull.wish, Some(Wish::Close));
    run.sees(PullState::Closed).ended(Outcome::Cancelled, "author check publish");
    assert!(run.task.check_deletable().is_ok() && run.task.permits.is_empty());
}

#[test]
fn a_merge_stops_a_running_repair_and_nothing_undoes_it() {
    let mut forge = Forge::new();
    forge.ci("build", CheckState::Failed).wakes();
    let lease = forge.run.new_lease();
    forge.run.feed(Input::Lease(lease));
    assert!(forge.run.decide(super::is(&forge.run, MERGED)).unwrap().ended.unwrap().revoked);
    forge.run.sees(MERGED).sees(PullState::Open).sees(PullState::Closed);
    forge.run.ended(Outcome::Merged, "author check publish author");
}

#[test]
fn reopening_resumes_the_task_and_resuming_reopens_the_pull_request() {
    let mut run = Forge::new().run;
    assert_eq!(run.sees(PullState::Closed).task.cursor.outcome(), Some(Outcome::ClosedUnmerged));
    run.sees(PullState::Open).is_at(WAIT, State::PrOpen).sees(PullState::Closed);
    run.feed(Input::Resume { by: by(), message: None, from: None }).sees(PullState::Closed).is_at(WAIT, State::Waiting);
    assert_eq!(run.task.pull.wish, Some(Wish::Reopen));
    run.sees(PullState::Open).sees(PullState::Closed).sees(MERGED).ended(Outcome::Merged, "author check publish");
}

#[test]
fn nothing_on_the_forge_revives_a_task_that_was_cancelled_or_retried() {
    let mut forge = Forge::new();
    forge.run.feed(Input::Cancel { by: by() });
    forge.ci("build", CheckState::Failed).look().sees(MERGED).ended(Outcome::Cancelled, "author check publish");
    assert!(forge.run.decide(Input::Resume { by: by(), message: None, from: None }).is_err());

    let retry = || Input::Supersede { by: by(), successor: TaskNumber(43), retargeted: false };
    let mut run = Forge::new().run;
    run.sees(PullState::Closed)
        .feed(retry())
        .sees(PullState::Open)
        .ended(Outcome::ClosedUnmerged, "author check publish");
    assert_eq!(Forge::new().run.feed(Input::Cancel { by: by() }).feed(retry()).task.pull.wish, Some(Wish::Close));
}

#[test]
fn a_late_look_undoes_nothing() {
    let mut forge = Forge::new();
    let stale = forge.ci("build", CheckState::Failed).sight();
    forge.wakes();
    forge.repairs().run.feed(news(News::Seen(Box::new(stale)))).is_at(WAIT, State::PrOpen);

    let older = Observation { look: 0, news: News::Seen(Box::new(forge.sight())) };
    assert!(forge.run.sees(PullState::Closed).decide(Input::PullRequest(Box::new(older))).is_err());
}

#[test]
fn a_base_that_a_person_changes_during_a_repair_is_followed_afterwards() {
    let mut forge = Forge::new();
    forge.ci("build", CheckState::Failed).wakes();
    forge.pull.base_branch = "release".into();
    forge.look();
    assert_eq!(forge.repairs().syncs().waits("no CI").run.task.target.base_branch.as_deref(), Some("release"));
}

#[test]
fn trouble_that_needs_a_person_asks_once_and_clears_itself() {
    let trouble = |remedy: Option<&str>| news(News::Trouble { cause: "401".into(), remedy: remedy.map(Into::into) });
    let mut forge = Forge::new();
    forge.run.feed(trouble(None)).is_at(WAIT, State::PrOpen).feed(trouble(Some("renew it")));
    assert!(forge.run.is_at(WAIT, State::NeedsInput).decide(trouble(Some("renew it"))).unwrap().events.is_empty());
    forge.run.feed(news(News::Recovered)).is_at(WAIT, State::PrOpen);
}

#[test]
fn a_conflict_holds_its_permit_until_the_repair_is_pushed_or_waits_for_a_person() {
    let mut forge = Forge::new();
    forge.base_moves().details.merge.conflict = Some(true);
    let run = forge.wants_sync().conflicts();
    assert_eq!(run.task.lacking_permits(), [Permit::Conflict].into());
    run.reports(serde_json::json!({"status": "blocked", "question": "Whose?"}));
    assert_eq!(run.answers("Ours").task.lacking_permits(), [Permit::Conflict].into());
    assert_eq!(run.edits().passes().task.permits, Permit::ALL.into());
    assert_eq!(run.pushes().task.permits, [Permit::PullRequest].into());
}

#[test]
fn a_merge_that_a_push_came_too_late_for_says_so() {
    for in_time in [true, false] {
        let mut forge = Forge::new();
        forge.ci("build", CheckState::Failed).wakes();
        forge.run.edits().passes().pushes();
        if in_time {
            forge.shows_push();
        }
        forge.pull.state = MERGED;
        assert_eq!(forge.look().task.reason.contains("without the task's last commits"), !in_time);
    }
}

#[test]
fn calling_the_work_of_a_closed_task_done_reopens_its_pull_request() {
    let mut forge = Forge::new();
    forge.ci("build", CheckState::Failed).wakes();
    let run = forge.run.sees(PullState::Closed).feed(Input::CallDone { by: by() }).sees(PullState::Closed);
    assert_eq!((run.task.cursor.outcome(), run.task.pull.wish), (None, Some(Wish::Reopen)));
}

#[test]
fn work_that_the_base_has_taken_in_asks_a_person_whose_answer_reaches_the_author() {
    let mut forge = Forge::new();
    forge.base_moves().details.merge.conflict = Some(true);
    let run = forge.wants_sync();
    let mut synced = run.synced();
    synced.work.as_mut().unwrap().empty = true;
    run.attempt(Evidence::Synced(synced.into()));
    while run.task.state() == State::Queued {
        run.passes();
    }
    assert!(run.task.reason.contains("adds nothing to the base"), "{}", run.task.reason);
    assert!(run.task.hint.as_ref().unwrap().contains("--close-pr"));
    assert!(run.answers("Add the logout too").is_at("author", State::Queued).prompt().contains("the logout too"));
}
