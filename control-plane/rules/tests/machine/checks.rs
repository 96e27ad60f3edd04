//! Checks against the base.

use longshore_rules::{
    judge::{Lists, Test, TestStatus},
    step::Step,
    task::{CheckResult, CheckResult::*, Evidence, FaultKind, Input, Outcome, State},
    workflow::Workflow,
};
use serde_json::json;

use crate::run::Run;

fn with_junit(workflow: &str) -> Run {
    let mut run = Run::of(workflow);
    run.settings.repo.checks["test"].junit = Some("*.xml".into());
    run
}

/// An exit code, and then tests: `a` passes, `!a` fails, `~a` is flaky and `-a` is skipped.
fn ran(run: &Run, words: &str) -> (Evidence, Lists) {
    let mut words = words.split(' ');
    let mut evidence = run.commands(words.next().unwrap().parse().unwrap(), "the output");
    let test = |word: &str| {
        let marks = [('!', TestStatus::Failed), ('~', TestStatus::Flaky), ('-', TestStatus::Skipped)];
        let status = marks.iter().find(|(mark, _)| word.starts_with(*mark)).map_or(TestStatus::Passed, |it| it.1);
        Test { id: word.trim_start_matches(['!', '~', '-']).into(), status, message: "1 is not 2".into() }
    };
    let tests: Vec<_> = words.map(test).collect();
    if let Evidence::Commands { results, .. } = &mut evidence {
        results[0].tests = (!tests.is_empty()).then(|| "hash".into());
    }
    (evidence, Some(("test".to_owned(), tests)).filter(|(_, tests)| !tests.is_empty()).into_iter().collect())
}

fn check<'a>(run: &'a mut Run, base: &str, head: &str) -> &'a mut Run {
    let (evidence, own) = ran(run, head);
    if run.attempt(evidence).task.awaited_baseline().is_some() {
        let (evidence, base) = ran(run.feed(Input::RunBaseline), base);
        let compared = run.attempt(evidence).compared(own, base);
        run.feed(compared);
    }
    run
}

fn result(run: &Run) -> CheckResult {
    run.task.checks().next().unwrap().result
}

#[test]
fn only_what_the_work_broke_or_lost_counts_against_it() {
    for (base, head, expected) in [
        ("0 a b", "0 a b c", Passed),
        ("1 a !b", "0 a b", Passed),
        ("0", "0 a", Passed),
        ("0 a -b", "0 a", Passed),
        ("1 a !file", "0 a file::b", Passed),
        ("0 a", "0 ~a", Flaky),
        ("1 a !b", "1 a !b", AlreadyFailing),
        ("1 !a !b", "1 a !b", AlreadyFailing),
        ("0 a b", "1 a !b", Failed),
        ("0 a b", "0 a !b", Failed),
        ("0 a ~b", "1 a !b", Failed),
        ("1 a !b", "1 !a !b", Failed),
        ("1 a !b", "1 !a b", Failed),
        ("1 a !b", "1 a !b !c", Failed),
        ("1 a !b", "0 a", Failed),
        ("1 a !b", "0 a -b", Failed),
        ("1 a !b", "0 a bc", Failed),
        ("1 a !b", "1", Failed),
        ("1 a !b", "139 a !b", Failed),
        ("0 a", "1 a", Failed),
        ("0 a", "0", Failed),
        ("127", "127", Failed),
        ("1", "1", Undecided),
        ("1", "0 a", Undecided),
        ("137 a b", "0 a", Undecided),
        ("1", "1 !a", Undecided),
        ("137 !a", "1 !a", Undecided),
        ("1 !a", "1 a", Undecided),
    ] {
        let mut run = with_junit("quick");
        assert_eq!(result(check(run.edits(), base, head)), expected, "base {base}, head {head}");
        match expected {
            Failed => run.is_at("author", State::Queued),
            Undecided => run.is_at("check", State::NeedsInput),
            _ => run.is_at("publish", State::Queued),
        };
    }
}

#[test]
fn the_author_reads_which_failures_are_its_own() {
    let mut run = with_junit("quick");
    let prompt = check(run.edits(), "1 a !b c", "1 !a !b").prompt();
    for part in ["the output", "fail:\n\n- a: 1 is not 2\n", "missing or skipped:\n\n- c\n", "against you:\n\n- b\n"] {
        assert!(prompt.contains(part), "{part:?} in {prompt}");
    }
}

#[test]
fn a_green_check_without_a_list_needs_no_baseline() {
    Run::of("quick").edits().passes().is_at("publish", State::Queued);
}

#[test]
fn a_person_decides_where_a_red_base_lists_no_tests() {
    let undecided = || {
        let mut run = Run::of("reviewed");
        check(run.edits(), "1", "1").is_at("check", State::NeedsInput);
        run
    };
    let mut run = undecided();
    assert!(run.task.notes.question.as_ref().unwrap().contains("the output"));
    assert!(run.decide(Input::Approve { by: "ann".into(), commit: Some("beef".into()) }).is_err());
    assert_eq!(result(run.approves().is_at("review", State::Queued)), Accepted);
    // The yes was to that commit.
    check(run.reviews("reject").edits(), "1", "1").is_at("check", State::NeedsInput);

    assert!(undecided().answers("Fix it anyway").is_at("author", State::Queued).prompt().contains("Fix it anyway"));
    let no = Input::Reject { by: "ann".into(), reason: "Not like this".into() };
    undecided().feed(no).ended(Outcome::Rejected, "author check baseline");
}

#[test]
fn a_removed_test_needs_an_account_and_someone_who_agrees() {
    let account = |reason| json!({"status": "done", "removed_tests": [{"test": "old_*", "reason": reason}]});
    let mut run = with_junit("quick");
    assert_eq!(result(check(run.edits_and_reports(account(" ")), "0 a m::old_b", "0 a")), Failed);
    assert_eq!(result(check(run.edits_and_reports(account("Gone")), "0 a m::old_b c", "0 a")), Failed);
    check(run.edits(), "0 a m::old_b", "0 a").is_at("publish", State::NeedsInput);
    run.approves().pushes();
    assert_eq!(run.task.removed_tests().names, ["m::old_b"]);
    assert!(run.task.reason.contains("1 removed test"), "{}", run.task.reason);

    let mut run = with_junit("reviewed");
    let prompt = check(run.edits_and_reports(account("Its API is gone")), "0 a m::old_b", "0 a").prompt();
    assert!(prompt.contains("- m::old_b") && prompt.contains("Its API is gone"), "{prompt}");
    run.reviews("approve").is_at("publish", State::Queued);
}

#[test]
fn a_baseline_runs_on_the_base_and_is_given_up_when_its_attempt_is_lost() {
    let mut run = with_junit("quick");
    run.settings.repo.checks["test"].paths = vec!["src".into()];
    let (on_the_head, own) = ran(run.edits(), "1 !a");
    run.attempt(on_the_head.clone()).is_at("check", State::Waiting).feed(Input::RunBaseline);
    assert!(matches!(run.step(), Step::Commands(commands) if commands[0].paths.is_empty()));
    run.fault(FaultKind::LeaseLost).is_at("check", State::Waiting).feed(Input::RunBaseline);
    run.attempt(on_the_head).feed(Input::DelayElapsed).feed(Input::RunBaseline);

    let (evidence, base) = ran(&run, "1 !a");
    let compared = run.attempt(evidence).compared(own, base);
    assert!(run.decide(Input::RunBaseline).is_err());
    assert!(run.feed(compared.clone()).is_at("publish", State::Queued).decide(compared).is_err());
}

#[test]
fn no_workflow_takes_failed_work_to_a_reviewer() {
    let stages = "[{use: author}, {use: check, on: {failed: next}}, {use: review}, {use: publish}]";
    let mut run = Run::new(Workflow::parse(&format!("{{name: lax, stages: {stages}}}")).unwrap(), |_| {});
    run.edits().fails().ended(Outcome::CheckFailed, "author check");
}

#[test]
fn a_commit_that_failed_and_then_passes_unchanged_is_flaky() {
    let done = || json!({"status": "done"});
    assert_eq!(result(Run::of("quick").edits().fails().reports(done()).passes()), Flaky);
    assert_eq!(result(Run::of("quick").edits().fails().edits().passes()), Passed);

    let mut run = with_junit("quick");
    check(run.edits(), "1 a !b", "1 !a !b");
    let again = check(run.reports(done()), "1 a !b", "1 a !b").task.checks().next().unwrap();
    assert_eq!(again.tests.as_ref().unwrap().flaky.names, ["a"]);

    let mut run = with_junit("quick");
    check(run.edits(), "0 a b", "0 a");
    let account = json!({"status": "done", "removed_tests": [{"test": "b", "reason": "Gone"}]});
    assert_eq!(result(check(run.reports(account), "0 a b", "0 a")), Passed);
}
