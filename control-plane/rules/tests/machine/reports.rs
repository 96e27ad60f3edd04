//! What agents report, and what they are told in return.

use longshore_rules::{
    task::{Input, State},
    workflow::Workflow,
};
use serde_json::json;

use crate::run::Run;

fn own(stages: &str) -> Run {
    Run::new(Workflow::parse(&format!("{{name: own, stages: [{stages}]}}")).unwrap(), |_| {})
}

#[test]
fn fields_that_are_for_another_role_fail_nobody() {
    let mut run = Run::of("reviewed");
    run.edits_and_reports(json!({"status": "done", "criteria": ["1: met"], "findings": "none", "stages": 3}));
    run.passes().reports(json!({"verdict": "approve", "removed_tests": ["a"], "criteria": "none were given"}));
    run.is_at("publish", State::Queued);
}

#[test]
fn an_agent_is_told_what_its_report_lacks() {
    for (report, cause) in [
        (json!({"summary": "Done"}), "has no `status`, which must be done,"),
        (json!({"status": "done", "removed_tests": ["a"]}), "expected an object with `test` and `reason`"),
    ] {
        assert!(Run::of("quick").edits_and_reports(report).prompt().contains(cause), "{cause}");
    }
    for (report, cause) in [
        (json!({"verdict": "approve", "findings": ["Broken"]}), "in `findings`"),
        (json!([null, "approve", null, null, null, null, null, null]), "must be one JSON object"),
    ] {
        let prompt = Run::of("reviewed").edits().passes().reports(report).is_at("review", State::Queued).prompt();
        assert!(prompt.contains(cause), "{prompt}");
    }
}

#[test]
fn an_author_keeps_its_findings_until_it_has_finished_the_repair() {
    let mut run = Run::of("reviewed");
    run.edits().passes().reviews("reject").edits_and_reports(json!({"status": "continue"}));
    assert!(run.prompt().contains("Name it better"));
    assert_eq!(run.edits().task.notes.feedback, None);
}

#[test]
fn the_review_of_a_spec_is_not_held_to_the_criteria_of_the_work() {
    let mut run = own("{name: spec, use: report}, {name: vet, use: review}, {use: author}, {use: check}, \
                       {use: review}, {use: publish}");
    run.settings.contract.criteria = vec!["It logs in".into()];
    let prompt = run.reports(json!({"status": "done", "summary": "A plan"})).prompt();
    assert!(prompt.contains("The document spec.md") && !prompt.contains("1. It logs in"), "{prompt}");
    run.reviews("approve").is_at("author", State::Queued);
    assert!(!run.edits().passes().prompt().contains("The document spec.md"));
    run.reviews("approve").is_at("review", State::Queued);

    let mut run = own("{use: report}, {use: review}");
    run.settings.contract.criteria = vec!["It names the cause".into()];
    run.reports(json!({"status": "done", "summary": "A triage"})).reviews("approve").is_at("review", State::Queued);
}

#[test]
fn no_document_is_delivered_past_an_unread_message() {
    let mut run = own("{use: report}, {use: approval}");
    run.reports(json!({"status": "done", "summary": "A triage"}));
    run.feed(Input::Send { by: "ann".into(), text: "Cover the import too".into() }).approves();
    assert!(run.is_at("report", State::Queued).prompt().contains("Cover the import too"));
}

#[test]
fn a_claim_of_no_change_that_held_keeps_its_reason() {
    let mut run = Run::of("reviewed");
    run.settings.contract.criteria = vec!["It logs in".into()];
    run.reports(json!({"status": "no_change", "summary": "It was fixed in May"}));
    run.reports(json!({"verdict": "approve", "summary": "So it was", "criteria": [{"number": 1, "met": true, "evidence": "a.rs:1"}]}));
    assert_eq!(run.task.reason, "there is nothing to push: It was fixed in May");
}

#[test]
fn only_commands_that_work_are_offered() {
    let mut run = own("{use: approval}, {use: report}, {name: sign-off, use: approval}");
    let offers_an_answer = |run: &Run| run.task.ways_out().iter().any(|way| way.contains("answer"));
    assert!(!offers_an_answer(&run));
    let refusal = run.decide(Input::Resume { by: "ann".into(), message: None, from: None }).unwrap_err();
    assert!(refusal.hint.unwrap().contains("longshore approve ls-42"));
    assert!(offers_an_answer(run.approves().reports(json!({"status": "done", "summary": "A plan"}))));
}
