//! The brief's contract, and protected paths.

use longshore_rules::{
    contract::Demand,
    paths::{Concern, Hit},
    task::{AgentEvidence, Evidence, Input, Outcome, State},
};
use serde_json::{Value, json};

use crate::run::Run;

fn hit(concern: Concern, digest: &str) -> Hit {
    Hit { concern, paths: vec!["db/1.sql".into()], count: 1, written: 1, digest: digest.into() }
}

fn edits_with(run: &mut Run, evidence: AgentEvidence) -> &mut Run {
    let work = Some(run.new_work());
    run.attempt(Evidence::Agent(AgentEvidence { work, ..evidence }))
}

fn touching(hit: Hit) -> AgentEvidence {
    AgentEvidence { hits: vec![hit], ..AgentEvidence::default() }
}

#[test]
fn a_blocked_or_frozen_path_goes_back_until_the_repairs_run_out() {
    for concern in [Concern::Block, Concern::Frozen] {
        let (mut run, evidence) = (Run::of("quick"), touching(hit(concern, "a")));
        assert!(edits_with(&mut run, evidence.clone()).prompt().contains("the commits change db/1.sql"));
        for _ in 0..3 {
            run.attempt(Evidence::Agent(evidence.clone()));
        }
        run.ended(Outcome::Rejected, "author author author author");
    }
}

#[test]
fn a_push_is_held_for_approval_or_sent_back() {
    let held = |concerns: &[Concern]| Evidence::Held { hits: concerns.iter().map(|it| hit(it.clone(), "a")).collect() };
    let mut run = Run::of("quick");
    edits_with(&mut run, touching(hit(Concern::Approve, "a"))).passes().attempt(held(&[Concern::Approve]));
    assert!(run.is_at("publish", State::NeedsInput).task.cleared.is_empty());
    assert!(run.approves().is_at("publish", State::Queued).task.cleared.contains("a"));
    run.attempt(held(&[Concern::Approve, Concern::Block])).is_at("author", State::Queued);
    assert_eq!((&run.task.target.tip, &run.task.target.in_doubt), (&None, &None));
}

#[test]
fn declared_outputs_and_required_screenshots_must_be_there() {
    let mut run = Run::of("quick");
    run.settings.contract.outputs = vec!["docs/*.md".into()];
    run.settings.contract.screenshots = Some(Demand::Required);
    let output = hit(Concern::Output("docs/*.md".into()), "a");
    assert!(run.reports(json!({"status": "no_change"})).prompt().contains("declares docs/*.md as output"));
    let prompt = edits_with(&mut run, touching(Hit { written: 0, ..output.clone() })).prompt();
    assert!(prompt.contains("declares docs/*.md as output") && prompt.contains("no image was left"), "{prompt}");
    let images = [("a.png".to_owned(), "hash".to_owned())].into();
    edits_with(&mut run, AgentEvidence { images, ..touching(output) }).is_at("check", State::Queued);
}

#[test]
fn a_reviewer_approves_only_with_evidence_for_each_criterion() {
    let verdict = |criteria: Value| {
        let mut run = Run::of("reviewed");
        run.settings.contract.criteria = vec!["It logs in".into(), "It logs out".into()];
        assert!(run.edits().passes().prompt().contains("1. It logs in\n2. It logs out"));
        run.reports(json!({"verdict": "approve", "criteria": criteria})).task.cursor.stage().unwrap().0.clone()
    };
    let answer = |number: Value, met, evidence| json!({"number": number, "met": met, "evidence": evidence});
    let first = answer(json!(1), true, "a.rs:1");
    assert_eq!(verdict(json!([first, answer(json!("2"), true, "a.rs:2")])), "publish");
    assert_eq!(verdict(json!([first, answer(json!(2), false, "")])), "author");
    assert_eq!(verdict(json!([first, answer(json!(2), true, "a"), answer(json!(2), false, "b")])), "author");
    for second in [first.clone(), answer(json!(2), true, " "), answer(json!(3), true, "a"), json!({"number": 2})] {
        assert_eq!(verdict(json!([first, second])), "review", "{second}");
    }
    assert_eq!(verdict(Value::Null), "review");
}

#[test]
fn the_claim_that_nothing_needs_changing_meets_the_briefs_own_checks() {
    let start = || {
        let mut run = Run::of("quick");
        let check = run.settings.repo.checks.shift_remove("test").unwrap();
        run.settings.contract.checks.insert("test".into(), check);
        run.reports(json!({"status": "no_change"}));
        run
    };
    start().passes().ended(Outcome::NoChange, "author check");
    let mut run = start();
    run.attempt(run.commands(1, "")).is_at("author", State::Queued);
}

#[test]
fn findings_that_the_author_leaves_alone_end_the_task_as_rejected() {
    let mut run = Run::of("reviewed");
    run.edits().passes().reviews("reject").reports(Value::Null).reports(Value::Null).reports(Value::Null);
    run.ended(Outcome::Rejected, "author check review author author author");
    assert!(run.decide(Input::Approve { by: "ann".into(), commit: None }).is_err());
}
