//! People's changes to a task's branch and base.

use longshore_rules::{
    pull::view::PullState,
    step::{Brief, Step},
    task::{AgentEvidence, Base, Evidence, FaultKind, Outcome, PullRequest, State, SyncStep, Synced},
    workflow::Verdict,
};
use serde_json::json;

use crate::run::{Run, commit, workflow};

fn proposed() -> Run {
    let mut run = Run::new(workflow("quick"), |target| target.pull_request = PullRequest::Wanted);
    run.edits().passes().pushes();
    run
}

fn step(run: &Run) -> Step {
    Step::resolve(&run.task, &run.settings, Brief { title: "", text: "" }).unwrap()
}

fn sync_step(run: &Run) -> SyncStep {
    let Step::Sync(step) = step(run) else { panic!("{:?}", run.task.cursor) };
    step
}

#[test]
fn a_push_that_finds_the_branch_moved_is_synced_and_checked_again() {
    let mut run = Run::of("quick");
    run.edits().passes().fault(FaultKind::BranchMoved).syncs().passes().pushes();
    run.ended(Outcome::Delivered, "author check publish publish.sync publish.recheck publish");
}

#[test]
fn a_branch_that_never_holds_still_is_put_to_a_person() {
    let mut run = proposed();
    run.hears(Verdict::Behind);
    for _ in 0..50 {
        run.is_at("publish.sync", State::Queued).syncs().passes().fault(FaultKind::BranchMoved);
    }
    run.is_at("publish.sync", State::NeedsInput).answers("Go on").syncs().passes().pushes();
}

#[test]
fn a_rewritten_branch_is_taken_only_after_a_person_was_told_of_it() {
    let mut run = proposed();
    assert!(!sync_step(run.hears(Verdict::Behind)).take);
    assert!(!sync_step(run.fault(FaultKind::SyncBlocked).answers("The base is back")).take);
    run.fault(FaultKind::BranchRewritten).is_at("publish.sync", State::NeedsInput);
    assert!(sync_step(run.answers("Take it")).take);
    assert!(!sync_step(run.syncs().passes().pushes().hears(Verdict::Behind)).take);
}

#[test]
fn a_conflict_stays_in_the_prompt_until_no_marker_is_left() {
    let mut run = proposed();
    run.hears(Verdict::Behind).conflicts().reports(json!({"status": "blocked", "question": "Which side?"}));
    assert!(run.answers("Both").prompt().contains("Merge conflict in a.rs"));
    let (work, unresolved) = (Some(run.new_work()), Some("conflict markers are left in a.rs".into()));
    run.attempt(Evidence::Agent(AgentEvidence { work, unresolved, ..AgentEvidence::default() }));
    assert!(run.is_at("author", State::Queued).prompt().contains("markers are left"));
    assert!(!run.edits().fails().prompt().contains("Merge conflict"));
}

#[test]
fn a_new_base_is_taken_by_a_sync_and_only_a_rebase_may_replace_the_branch() {
    let replaces = |run: &Run| matches!(step(run), Step::Push { replaces: true, .. });
    let mut run = proposed();
    run.task.drift.next_base = Some("release".into());
    assert!(sync_step(run.hears(Verdict::Behind)).may_outgrow_base);
    let base = Base { branch: Some("release".into()), commit: commit(900) };
    let rebased = Synced { base, rebased: true, ..run.synced() };
    assert!(replaces(run.attempt(Evidence::Synced(rebased.into())).passes()));
    assert_eq!((run.task.target.base_branch.as_deref(), &run.task.drift.next_base), (Some("release"), &None));
    assert_eq!(run.task.target.base, Some(commit(900)));
    assert!(!replaces(run.pushes().hears(Verdict::CiFailed).edits().passes()));
}

#[test]
fn an_adopted_pull_request_is_fetched_before_its_author_runs_and_may_need_no_change() {
    let mut run = Run::new(workflow("quick"), |target| target.pull_request = PullRequest::Open);
    let SyncStep { take, merge_base, .. } = sync_step(run.hears(Verdict::CiFailed));
    assert!(take && !merge_base);
    assert!(run.fault(FaultKind::Interrupted).syncs().prompt().contains("word of ci_failed"));
    run.reports(json!({"status": "no_change"}))
        .passes()
        .pushes()
        .sees(PullState::Open)
        .is_at("publish.follow", State::PrOpen);
}
