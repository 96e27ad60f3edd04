//! CI, and a base that moves.

use std::time::Duration;

use longshore_rules::{
    pull::{
        Act, Next, Syncing,
        view::{CheckState::*, ReviewState},
    },
    task::{Input, State},
};
use serde_json::json;

use super::{Forge, WAIT, check};

#[test]
fn failed_ci_goes_back_once_with_its_log_and_spends_a_budget() {
    let mut forge = Forge::new();
    let prompt = forge.ci("lint", Pending).ci("build", Failed).wakes();
    assert!(prompt.contains("check: build") && prompt.contains("error: no such table"), "{prompt}");
    assert_eq!(forge.run.task.spent("pull_request_repairs"), 1);

    forge.run.reports(json!({"status": "no_change", "summary": "It is flaky"})).is_at(WAIT, State::PrOpen);
    forge.waits("the author has changed nothing").waits("CI fails build");
    assert_eq!(forge.run.attempts.join(" "), "author check publish author");

    assert!(!forge.ci("lint", Failed).wakes().contains("check: build"));
    forge.repairs().waits("no CI check has passed").ci("build", Failed).wakes();
}

#[test]
fn when_the_repairs_run_out_a_person_is_asked_and_the_feedback_is_kept() {
    let mut forge = Forge::new();
    forge.run.settings.workflow.budgets.insert("pull_request_repairs".into(), 1);
    forge.ci("build", Failed).wakes();
    forge.repairs().ci("build", Failed).look().is_at("author", State::NeedsInput);
    assert!(forge.run.answers("Once more").prompt().contains("no such table"));
}

#[test]
fn only_ci_that_has_passed_in_full_is_green() {
    let mut forge = Forge::new();
    forge.details.auto_merge = true;
    forge.settle().waits("no CI check has passed");
    forge.ci("docs", Skipped).settle().waits("no CI check has passed");
    forge.ci("build", Cancelled).settle().waits("cancelled");
    forge.ci("build", Pending).settle().waits("CI is running build");
    forge.ci("build", Passed).waits("a moment to report");
    forge.details.protection.required_checks = vec!["e2e / *".into()];
    forge.settle().waits("yet to report e2e / *");
    assert!(forge.ci("e2e / linux", Passed).merges());
}

#[test]
fn an_ignored_check_neither_wakes_nor_blocks_nor_counts_as_green() {
    let mut forge = Forge::ready();
    forge.details.policy.ignored_checks = vec!["Review*".into()];
    assert!(forge.ci("review bot", Failed).settle().merges());
    forge.details.checks = vec![check("review bot", Passed)];
    forge.settle().waits("no CI check has passed");
}

#[test]
fn ci_that_is_red_on_the_base_wakes_nobody_until_the_base_is_mended() {
    let mut forge = Forge::new();
    let red = vec![check("build (push)", Failed)];
    (forge.details.base_checks, forge.details.start_checks) = (red.clone(), red);
    forge.ci("build (pull_request)", Failed).waits("failed on main too");
    assert!(matches!(forge.next(), Some(Next::Wait(waiting)) if waiting.on_base));

    forge.details.base_checks = vec![check("build (push)", Pending)];
    forge.base_moves().waits("failed on main too");
    forge.details.base_checks = vec![check("build (push)", Passed)];
    forge.syncs();
    forge.details.start_checks = forge.details.base_checks.clone();
    forge.ci("build (pull_request)", Failed).wakes();
}

#[test]
fn a_failure_waits_for_the_bases_own_run_but_not_for_ever() {
    let mut forge = Forge::new();
    let running = vec![check("build", Pending)];
    (forge.details.base_checks, forge.details.start_checks) = (running.clone(), running);
    forge.ci("build", Failed).settle().waits("still running on main");
    assert!(matches!(forge.next(), Some(Next::Wait(waiting)) if waiting.again == Some(Duration::from_secs(540))));
    forge.details.at += Duration::from_secs(540);
    forge.wakes();
}

#[test]
fn a_busy_base_costs_nothing_until_being_behind_is_all_that_holds_the_merge_up() {
    let mut forge = Forge::new();
    forge.ci("build", Passed).base_moves().waits("auto-merge is off");
    forge.details.protection.up_to_date = true;
    forge.base_moves().waits("behind main");
    forge.details.merge.blocked = Some("it needs 1 more approval".into());
    forge.review("wanda", ReviewState::Approved, "").base_moves().waits("1 more approval");
    forge.details.merge.blocked = None;
    forge.syncs();
    assert_eq!(forge.run.attempts.join(" "), "author check publish publish.sync publish.recheck publish");

    forge.details.policy.sync = Some(Syncing::Always);
    forge.base_moves().syncs();
}

#[test]
fn a_conflict_fires_once_for_each_tip_of_the_base() {
    let mut forge = Forge::new();
    forge.details.merge.conflict = Some(true);
    forge.waits("no CI check");
    // Git and the forge disagree, so the sync leaves the head where it is.
    let unmoved = |forge: &mut Forge| {
        let mut synced = forge.run.synced();
        synced.work = forge.run.task.head.clone();
        forge.wants_sync().attempt(longshore_rules::task::Evidence::Synced(synced.into())).passes().pushes();
    };
    unmoved(forge.base_moves());
    forge.waits("it conflicts with main").base_moves().wants_sync();
}

#[test]
fn each_trigger_can_be_switched_off_and_set_off_by_hand() {
    let act = |forge: &mut Forge, act| _ = forge.run.feed(Input::Act { by: "admin".into(), act });
    let mut forge = Forge::new();
    let policy = &mut forge.details.policy;
    (policy.fix_checks, policy.address_reviews, policy.fix_conflicts) = (Some(false), Some(false), Some(false));

    act(forge.ci("build", Failed).waits("fix_checks off"), Act::FixChecks);
    forge.wakes();
    forge.repairs().ci("build", Passed).review("wanda", ReviewState::ChangesRequested, "Rename it");
    act(forge.waits("address_reviews off"), Act::AddressReview);
    assert!(forge.wakes().contains("Rename it"));
    forge.repairs().base_moves().details.merge.conflict = Some(true);
    act(forge.waits("conflicts with main"), Act::FixConflicts);
    forge.syncs().ci("build", Failed).waits("fix_checks off");
}

#[test]
fn a_base_that_broke_after_the_branch_left_it_wakes_nobody_once_it_is_mended() {
    for (at_the_start, sync) in [(vec![check("build", Passed)], None), (vec![], Some(Syncing::Never))] {
        let mut forge = Forge::new();
        (forge.details.start_checks, forge.details.policy.sync) = (at_the_start, sync);
        forge.base_moves().details.base_checks = vec![check("build", Failed)];
        forge.ci("build", Failed).waits("failed on main too");
        forge.base_moves().details.base_checks = vec![check("build", Pending)];
        forge.waits("failed on main too").details.base_checks = vec![check("build", Passed)];
        match sync {
            None => _ = forge.syncs().ci("build", Failed).wakes(),
            Some(_) => _ = forge.waits("which main has mended since"),
        }
    }
}
