//! Checkpoints, and what people do to a task: messages, pauses, resumes and successors.

use longshore_rules::{
    ids::TaskNumber,
    task::{
        AgentEvidence, AttemptReport, Base, Checkpoint, Conversation, Evidence, Fault, FaultKind, Input, Lease,
        Outcome, State, Unsaved, Work,
    },
};
use serde_json::json;

use crate::run::{Run, agent, commit, with_base};

fn send(text: &str) -> Input {
    Input::Send { by: "ops".into(), text: text.into() }
}

fn resume(message: Option<&str>, from: Option<Work>) -> Input {
    Input::Resume { by: "ops".into(), message: message.map(Into::into), from }
}

fn pause() -> Input {
    Input::Pause { by: "ops".into() }
}

fn state(work: &Work, part: u64) -> AgentEvidence {
    AgentEvidence {
        work: Some(work.clone()),
        conversation: Some(Conversation { handle: "memory".into(), parts: vec![format!("part {part}")] }),
        ..AgentEvidence::default()
    }
}

impl Run {
    fn leases(&mut self) -> Lease {
        let lease = self.new_lease();
        self.feed(Input::Lease(lease.clone()));
        lease
    }

    fn checkpoints(&mut self, lease: &Lease, number: u32) -> Work {
        let work = self.new_work();
        let base = Base { branch: Some("main".into()), commit: commit(0) };
        let checkpoint = Checkpoint { number, base, state: state(&work, number.into()) };
        self.feed(Input::Checkpoint(lease.clone(), Box::new(checkpoint)));
        work
    }

    fn ends(&mut self, lease: Lease, report: impl Into<AttemptReport>) -> &mut Self {
        self.feed(Input::AttemptEnded(lease, Box::new(report.into())))
    }
}

#[test]
fn a_lost_attempt_leaves_its_latest_checkpoint_which_its_successor_may_find_complete() {
    let mut run = Run::of("quick");
    let lease = run.leases();
    let (latest, _late) = (run.checkpoints(&lease, 2), run.checkpoints(&lease, 1));
    assert_eq!(run.task.head, None);

    run.ends(lease, Fault::new(FaultKind::LeaseLost, "silence")).is_at("author", State::Queued);
    assert_eq!(run.task.head.as_ref(), Some(&latest));
    assert_eq!(run.task.conversation().unwrap().parts, ["part 2"]);
    assert!(run.prompt().contains("If you remember working on this task"));
    run.reports(json!(null)).passes().pushes().ended(Outcome::Delivered, "author author check publish");
    assert_eq!(run.task.artifacts().count(), 2);
}

#[test]
fn a_checkpoint_counts_only_for_its_own_attempt_and_only_where_that_left_nothing_newer() {
    let mut run = Run::of("quick");
    let lease = run.leases();
    let (_, newer) = (run.checkpoints(&lease, 1), run.new_work());
    let interrupted = Some(Fault::new(FaultKind::Interrupted, "halted"));
    run.ends(lease, AttemptReport { fault: interrupted, ..Evidence::Agent(state(&newer, 5)).into() });
    run.fault(FaultKind::LeaseLost).fault(FaultKind::LeaseLost);
    assert_eq!(run.task.head.as_ref(), Some(&newer));

    // An agent that undid its edits and ended cleanly has no changes, whatever it once had.
    let mut run = Run::of("quick");
    let lease = run.leases();
    run.checkpoints(&lease, 1);
    run.ends(lease, with_base(agent(None, &json!({"status": "no_change"})))).ended(Outcome::NoChange, "author");

    // Nor has one that undid them and was then halted.
    let mut run = Run::of("quick");
    let lease = run.leases();
    run.checkpoints(&lease, 1);
    let halted = Some(Fault::new(FaultKind::Interrupted, "halted"));
    run.ends(lease, AttemptReport { fault: halted, ..with_base(agent(None, &json!(null))) });
    assert!(run.task.head.is_none() && run.task.conversation().is_some());
}

#[test]
fn a_message_goes_ahead_of_a_push_that_was_refused_but_not_of_one_that_may_have_landed() {
    let mut run = Run::of("quick");
    run.edits().passes().fault(FaultKind::PushRefused).feed(send("Drop that file")).answers("Go on");
    run.is_at("author", State::Queued).edits().passes().fault(FaultKind::LeaseLost);
    run.feed(send("One more thing")).is_at("publish", State::Queued).pushes().is_at("author", State::Queued);
}

#[test]
fn what_one_attempt_could_not_save_is_told_to_the_next_and_stays_named() {
    let mut run = Run::of("quick");
    let not_saved = vec![Unsaved { path: "vendor/lib".into(), reason: "it is in a submodule".into() }];
    run.attempt(Evidence::Agent(AgentEvidence { not_saved: not_saved.clone(), ..AgentEvidence::default() }));
    assert!(run.task.reason.starts_with("none of the agent's edits could be saved"), "{}", run.task.reason);
    assert!(run.prompt().ends_with("could not be saved\n\n- \"vendor/lib\": it is in a submodule\n"));
    assert_eq!(run.edits().passes().pushes().task.not_saved(), not_saved);
}

#[test]
fn an_agent_that_failed_starts_a_new_conversation_and_one_that_repairs_keeps_its_own() {
    let mut run = Run::of("quick");
    let work = run.new_work();
    assert!(run.attempt(Evidence::Agent(state(&work, 1))).fails().task.conversation().is_some());
    assert!(run.fault(FaultKind::Idle).task.conversation().is_some());
    assert!(run.fault(FaultKind::AgentFailed).task.conversation().is_none());
}

#[test]
fn no_work_is_delivered_until_an_agent_has_had_every_message() {
    // It comes too late for the author, for the check, and for the push.
    let mut run = Run::of("quick");
    let (lease, work) = (run.leases(), run.new_work());
    run.feed(send("Use tabs")).ends(lease, with_base(agent(Some(work), &json!(null))));
    assert!(run.prompt().ends_with("## A new message from ops\n\nUse tabs\n"));
    run.reports(json!(null)).is_at("check", State::Queued).feed(send("And spaces"));
    assert!(run.prompt().contains("## An earlier message from ops\n\nUse tabs\n\n## A new message"));
    let lease = run.edits().passes().leases();
    let pushed = Evidence::Pushed { commit: run.commit() };
    run.feed(send("One more thing")).ends(lease, pushed).edits().passes().pushes();
    run.ended(Outcome::Delivered, "author author author check publish author check publish");
    assert!(run.decide(send("Too late")).is_err());
}

#[test]
fn a_message_that_the_running_agent_heard_costs_no_further_attempt() {
    let mut run = Run::of("reviewed");
    let (lease, work) = (run.leases(), run.new_work());
    let steering: Vec<_> =
        run.feed(send("Use tabs")).task.steering(&crate::run::workflow("reviewed")).cloned().collect();
    assert_eq!((steering.len(), run.task.unread()), (1, 1));
    run.ends(lease, with_base(Evidence::Agent(AgentEvidence { heard: 1, ..state(&work, 1) }))).passes();

    // A reviewer is told nothing, so this one goes back to the author.
    let lease = run.leases();
    assert_eq!(run.feed(send("And spaces")).task.steering(&crate::run::workflow("reviewed")).count(), 0);
    run.ends(lease, agent(None, &json!({"verdict": "approve"}))).is_at("author", State::Queued);
}

#[test]
fn a_pause_waits_for_the_edits_spends_nothing_and_holds_in_every_state() {
    let mut run = Run::of("quick");
    let lease = run.leases();
    run.feed(pause()).is_at("author", State::Running).ends(lease, Fault::new(FaultKind::Interrupted, "paused"));
    let next = run.is_at("author", State::Paused).new_lease();
    assert!(run.task.spent.is_empty() && run.decide(Input::Lease(next)).is_err());
    run.feed(resume(None, None)).fault(FaultKind::RateLimit).feed(pause()).is_at("author", State::Paused);
    run.feed(resume(None, None)).reports(json!({"status": "blocked", "question": "Which?"}));
    assert!(run.decide(resume(None, None)).unwrap_err().hint.unwrap().contains("longshore answer"));
    run.feed(pause()).answers("That one").is_at("author", State::Paused);
    run.feed(resume(None, None)).edits().passes().pushes();
    assert!(run.decide(resume(None, None)).unwrap_err().message.contains("nothing to resume"));
}

#[test]
fn a_task_that_ran_out_of_repairs_resumes_at_its_author_knowing_why() {
    let mut run = Run::of("quick");
    (0..4).for_each(|_| _ = run.edits().fails());
    assert_eq!(run.task.cursor.outcome(), Some(Outcome::CheckFailed));
    let prompt = run.feed(resume(Some("Look at the fixture"), None)).prompt();
    assert!(prompt.contains("assertion failed") && prompt.contains("Look at the fixture"));
    run.edits().fails().is_at("author", State::Queued);
}

#[test]
fn a_persons_commits_go_through_the_checks_wherever_the_task_stood() {
    let mut run = Run::of("quick");
    let theirs = run.edits().passes().feed(Input::Cancel { by: "ops".into() }).new_work();
    run.feed(resume(None, Some(theirs.clone()))).reports(json!(null)).passes().pushes();
    run.ended(Outcome::Delivered, "author check author check publish");
    assert_eq!(run.task.target.tip, Some(theirs.commit));
}

#[test]
fn only_a_retarget_may_supersede_a_task_that_has_not_finished() {
    let supersede = |retargeted| Input::Supersede { by: "ops".into(), successor: TaskNumber(43), retargeted };
    let mut run = Run::of("quick");
    assert!(run.decide(supersede(false)).is_err() && run.task.check_deletable().is_err());
    run.feed(supersede(true)).ended(Outcome::Cancelled, "");
    assert_eq!((run.task.reason.as_str(), run.task.check_deletable()), ("ops retargeted it as ls-43", Ok(())));
    assert!(run.feed(Input::Keep(true)).task.check_deletable().is_err());
}

#[test]
fn work_whose_base_is_lost_goes_back_to_the_author_and_onto_the_new_base() {
    let mut run = Run::of("quick");
    let moved = run.edits().fault(FaultKind::BaseMissing).is_at("author", State::Queued).new_work();
    let new_base = Some(Base { branch: None, commit: commit(77) });
    run.attempt(Evidence::Agent(AgentEvidence { new_base, ..state(&moved, 1) })).is_at("check", State::Queued);
    assert_eq!((run.task.target.base, run.task.head), (Some(commit(77)), Some(moved)));
}
