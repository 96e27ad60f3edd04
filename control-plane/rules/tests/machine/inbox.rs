//! The inbox, and claims on its items as time passes.

use std::time::Duration;

use longshore_rules::{
    ids::{ClaimId, TaskNumber},
    task::{FaultKind, Handling, Input, Need, Outcome, Pass, State},
    workflow::Workflow,
};
use serde_json::json;
use uuid::Uuid;

use crate::run::Run;

const MINUTE: Duration = Duration::from_secs(60);

pub fn id(serial: u128) -> ClaimId {
    ClaimId(Uuid::from_u128(serial))
}

pub fn claim(serial: u128) -> Input {
    Input::Inbox(Handling::Claim { by: "bot".into(), id: id(serial), ttl: None })
}

pub fn escalate(serial: u128) -> Input {
    Input::Inbox(Handling::Escalate { by: "bot".into(), pass: Some(Pass::Claim(id(serial))), question: None })
}

pub fn reply() -> Input {
    Input::Inbox(Handling::Reply { by: "kim".into(), claim: None, text: "Blue".into() })
}

pub fn with(serial: u128, input: Input) -> Input {
    Input::With(Pass::Claim(id(serial)), Box::new(input))
}

pub fn approve() -> Input {
    Input::Approve { by: "kim".into(), commit: None }
}

fn answer() -> Input {
    Input::Answer { text: "That one".into() }
}

fn asking() -> Run {
    let mut run = Run::of("quick");
    run.reports(json!({"status": "blocked", "question": "Which?"}));
    run
}

pub fn with_two_approvals() -> Run {
    let stages =
        "[{name: first, use: approval}, {name: second, use: approval}, {use: author}, {use: check}, {use: publish}]";
    Run::new(Workflow::parse(&format!("name: careful\nstages: {stages}")).unwrap(), |_| {})
}

impl Run {
    fn later(&mut self, time: Duration) -> &mut Self {
        self.now += time;
        self
    }

    #[track_caller]
    pub fn refuses(&mut self, input: Input, cause: &str) -> &mut Self {
        let message = self.decide(input).map(|decision| decision.task.cursor).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
        self
    }

    fn need(&self) -> Option<Need> {
        self.task.inbox.as_ref().map(|item| item.need)
    }
}

#[test]
fn a_claim_is_void_from_the_moment_that_it_expires_whether_or_not_that_is_noted() {
    let mut run = asking();
    run.feed(claim(1)).later(30 * MINUTE - Duration::from_micros(1));
    run.refuses(answer(), "claimed by bot").refuses(claim(2), "claimed by bot");
    run.refuses(Input::Inbox(Handling::Expire), "no claim has expired");
    assert!(run.decide(with(1, answer())).is_ok());

    run.later(Duration::from_micros(1)).refuses(with(1, answer()), "is lost");
    assert!(run.decide(answer()).is_ok());
    run.feed(claim(2)).refuses(with(1, answer()), "is lost").feed(with(2, answer())).is_at("author", State::Queued);
}

#[test]
fn a_renewal_counts_from_now_and_keeps_the_time_that_was_asked_for() {
    let mut run = asking();
    let renew = |ttl| Input::Inbox(Handling::Renew { id: id(1), ttl });
    run.feed(claim(1)).later(29 * MINUTE).feed(renew(Some(5 * MINUTE))).later(4 * MINUTE).feed(renew(None));
    assert!(run.later(4 * MINUTE).decide(with(1, answer())).is_ok());
    run.later(MINUTE).refuses(renew(None), "is lost");
}

#[test]
fn a_third_expiry_leaves_an_item_to_people_however_the_first_two_were_noticed() {
    let mut run = asking();
    run.feed(claim(1)).later(30 * MINUTE).feed(Input::Inbox(Handling::Expire));
    run.feed(claim(2)).later(30 * MINUTE).feed(claim(3)).later(30 * MINUTE).refuses(claim(4), "put to people");
    run.feed(Input::Inbox(Handling::Expire)).refuses(claim(4), "put to people");
    assert!(run.task.inbox.as_ref().unwrap().is_with_people());
    run.feed(reply()).feed(claim(4)).later(30 * MINUTE).feed(claim(5));
}

#[test]
fn a_claim_stands_still_while_people_are_asked_and_runs_again_from_their_reply() {
    let mut run = asking();
    run.feed(claim(1)).later(29 * MINUTE).feed(escalate(1)).later(10_000 * MINUTE);
    run.refuses(Input::Inbox(Handling::Expire), "no claim has expired").refuses(claim(2), "claimed by bot");
    assert!(run.decide(answer()).is_ok() && run.decide(with(1, answer())).is_ok());

    run.feed(reply()).later(29 * MINUTE).refuses(answer(), "claimed by bot").later(MINUTE).feed(claim(2));
    let escalation = run.task.inbox.clone().unwrap().escalation.unwrap();
    assert_eq!((escalation.question.as_str(), escalation.reply.unwrap().text.as_str()), ("Which?", "Blue"));
}

#[test]
fn a_claim_does_not_pass_to_a_wait_that_follows_at_once() {
    let mut run = with_two_approvals();
    run.feed(claim(1)).later(MINUTE).feed(with(1, approve())).is_at("second", State::NeedsInput);
    assert_eq!(run.task.inbox.as_ref().map(|item| (item.need, item.since)), Some((Need::Approval, run.now)));
    run.refuses(with(1, approve()), "is lost");
}

#[test]
fn a_pause_takes_an_item_out_with_its_claim() {
    let mut run = asking();
    assert_eq!(run.feed(claim(1)).feed(Input::Pause { by: "kim".into() }).need(), None);
    run.feed(Input::Resume { by: "kim".into(), message: None, from: None }).refuses(with(1, answer()), "is lost");
    assert_eq!(run.need(), Some(Need::Question));
}

#[test]
fn an_end_is_an_item_unless_it_is_a_success_or_a_persons_doing() {
    let failed = || {
        let mut run = Run::of("quick");
        assert_eq!(run.fault(FaultKind::NoCredit).need(), Some(Need::Fault));
        assert_eq!(run.answers("Paid").fault(FaultKind::ProgramMissing).need(), Some(Need::Outcome));
        run
    };
    let by = || "kim".to_owned();
    assert_eq!(failed().feed(Input::Keep(true)).need(), Some(Need::Outcome));
    assert_eq!(failed().feed(Input::Dismiss { by: by() }).feed(Input::Keep(true)).need(), None);
    assert_eq!(failed().feed(Input::Supersede { by: by(), successor: TaskNumber(43), retargeted: false }).need(), None);
    failed().feed(claim(1)).refuses(Input::Dismiss { by: by() }, "claimed by bot");
    assert_eq!(asking().feed(Input::Cancel { by: by() }).need(), None);

    let mut run = with_two_approvals();
    run.feed(Input::Reject { by: by(), reason: "No".into() }).ended(Outcome::Rejected, "");
    assert_eq!(run.need(), None);
    assert_eq!(Run::of("reviewed").edits().passes().reviews("irreparable").need(), Some(Need::Outcome));
}
