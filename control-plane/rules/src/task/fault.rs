//! Attempts that end without a verdict, and what each kind of fault costs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cursor, EventKind, Outcome, Rest, Task, Wait, budget, turn::Turn};
use crate::{ids::StageId, text, workflow::Stage};

/// The longest backoff, in multiples of the first.
const LONGEST_BACKOFF: u32 = 300;
/// The least wait on a usage limit whose reset is not known, in multiples of the first backoff.
const UNKNOWN_RESET: u32 = 1800;
const LONGEST_WAIT: Duration = Duration::from_secs(8 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub hint: Option<String>,
    pub retry_after: Option<Duration>,
    /// Set where it has paused the account.
    pub rest: Option<Rest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// A remote that has never answered, so its URL is in doubt.
    RemoteUnreachable,
    /// A remote that has answered before.
    RemoteDown,
    BaseMissing,
    SetupFailed,
    ProgramMissing,
    AgentFailed,
    BadCredentials,
    NoCredit,
    RateLimit,
    UsageLimit,
    ModelUnavailable,
    TimedOut,
    Idle,
    Interrupted,
    LeaseLost,
    WorkerFault,
    PushRefused,
    BranchMoved,
    BranchRewritten,
    SyncBlocked,
    SecretMissing,
    SecretInWork,
    /// The work breaks a rule of the repo's or of the brief's.
    Breach,
    CapReached,
    DaySpent,
    Unmetered,
}

impl FaultKind {
    /// Whether another worker might fare better.
    pub(super) fn may_be_the_workers(self) -> bool {
        use FaultKind::*;
        !matches!(self, AgentFailed | Breach | BranchMoved | CapReached | DaySpent | Unmetered)
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: text::clip(message.as_ref(), 2048), hint: None, retry_after: None, rest: None }
    }

    #[must_use]
    pub fn hint(self, hint: &str) -> Self {
        Self { hint: Some(text::line(hint, 1024)).filter(|hint| !hint.is_empty()), ..self }
    }
}

impl Turn<'_> {
    pub fn recover(&mut self, stage: &Stage, fault: Fault) {
        use FaultKind::*;
        // People take a failing agent for the author, unless they are told otherwise.
        let whose = match stage.action.word() {
            word @ ("review" | "plan" | "advice") => format!("in the {word}, "),
            _ => String::new(),
        };
        let (writes, is_interactive, stage) = (stage.action.writes(), stage.is_interactive(), &stage.name);
        self.note(EventKind::AttemptFailed, Some(stage), fault.message.clone());
        self.task.hint.clone_from(&fault.hint);
        let reason = text::line(&format!("{whose}{}", fault.message), 2048);
        match fault.kind {
            _ if let Some(rest) = fault.rest => self.rest(stage, rest, reason),
            Idle | TimedOut if is_interactive => self.ask(stage, vec![], reason),
            // The remote has lost a base that there is work on. An author's worker moves the work to the new base,
            // and where the diff does not apply there, another worker's mirror may still have the old one.
            BaseMissing if self.task.has_changes() => match self.last_author().filter(|_| !writes) {
                Some(author) if self.task.spend(self.workflow, &[budget::REBASES]).is_ok() => {
                    self.task.saved.inherited = true;
                    self.try_again(&author, None, reason);
                }
                _ => self.retry(stage, &fault, reason),
            },
            SecretInWork | Breach => match self.last_author() {
                Some(author) if self.task.spend(self.workflow, &[budget::REPAIRS]).is_ok() => {
                    self.task.notes.failure = Some(fault.message);
                    self.try_again(&author, None, reason);
                }
                author => self.finish(author.as_ref().unwrap_or(stage), Outcome::Rejected, reason),
            },
            BranchMoved | BranchRewritten | SyncBlocked => self.recover_from_drift(stage, &fault, reason),
            // Another try would end the same way.
            BaseMissing | ProgramMissing => self.finish(stage, Outcome::Failed, reason),
            TimedOut => self.finish(stage, Outcome::BudgetExhausted, reason),
            CapReached => self.give_up(stage, vec![budget::CAPS.into()], Outcome::BudgetExhausted, reason),
            Unmetered => {
                let remedy = fault.hint.as_deref().unwrap_or("put that right");
                self.task.hint =
                    Some(format!("{remedy}; then `longshore task resume {}` sends it on", self.task.number));
                self.ask(stage, vec![budget::CAPS.into()], reason);
            }
            // Dispatch holds it back for as long as the day is spent.
            DaySpent => self.try_again(stage, None, reason),
            // A person can put these right, and the work is good.
            BadCredentials | NoCredit | PushRefused | SecretMissing => self.ask(stage, vec![], reason),
            AgentFailed | Idle | SetupFailed | RemoteUnreachable => self.retry(stage, &fault, reason),
            Interrupted
                if self.task.paused_by.is_some()
                    || self.task.failover.pending.is_some()
                    || self.task.visit.is_some() =>
            {
                self.try_again(stage, None, reason);
            }
            Interrupted | LeaseLost => self.wait_out(stage, budget::INTERRUPTIONS, None, reason),
            WorkerFault | RemoteDown | RateLimit | UsageLimit | ModelUnavailable => {
                let delay = self.task.wait_after(&fault, Duration::ZERO, self.facts.retry_delay);
                self.wait_out(stage, budget::OUTAGES, Some(delay), reason);
            }
        }
    }

    /// A fault that may be the task's own spends a retry.
    fn retry(&mut self, stage: &StageId, fault: &Fault, reason: String) {
        let delay = (fault.kind == FaultKind::RemoteUnreachable)
            .then(|| self.task.backoff(budget::RETRIES, self.facts.retry_delay));
        if self.task.spend(self.workflow, &[budget::RETRIES]).is_ok() {
            if let FaultKind::AgentFailed | FaultKind::Idle = fault.kind {
                self.task.notes.failure = Some(fault.message.clone());
                self.task.history.retries += 1;
            }
            return self.try_again(stage, delay, reason);
        }
        let tries = text::count(self.task.spent(budget::RETRIES) as usize + 1, "attempt");
        let red = self.task.blocking_checks();
        let repairs = self.task.last_author.as_ref() == Some(stage);
        let (outcome, standing) = match self.task.review() {
            _ if !red.is_empty() => (Outcome::CheckFailed, format!("{} still fails", text::list(red))),
            Some(review) if repairs && !review.approved => (Outcome::Rejected, "the reviewer's findings stand".into()),
            _ => return self.finish(stage, Outcome::Failed, format!("gave up after {tries}: {reason}")),
        };
        self.finish(stage, outcome, format!("{standing}, and the repair used up its retries ({tries}): {reason}"));
    }

    /// A fault of the infrastructure spends a budget of its own, and never ends the task.
    pub(super) fn wait_out(&mut self, stage: &StageId, budget: &str, delay: Option<Duration>, reason: String) {
        match self.task.spend(self.workflow, &[budget]) {
            Ok(()) => self.try_again(stage, delay, reason),
            Err(_) => self.ask(
                stage,
                vec![],
                format!("{} {budget} in a row; the last: {reason}", self.task.spent(budget) + 1),
            ),
        }
    }

    fn try_again(&mut self, stage: &StageId, delay: Option<Duration>, reason: String) {
        self.task.reason = reason;
        let Some(delay) = delay else { return self.enter(stage) };
        self.note(EventKind::Delayed, Some(stage), format!("trying again in {}", humantime::format_duration(delay)));
        self.task.cursor = Cursor::Waiting(stage.clone(), Wait::Delay(delay));
    }
}

impl Task {
    /// As long as the provider says, or else `usual`, and no less than the backoff that began with `first`.
    pub(super) fn wait_after(&self, fault: &Fault, usual: Duration, first: Duration) -> Duration {
        let usual = if fault.kind == FaultKind::UsageLimit { first * UNKNOWN_RESET } else { usual };
        fault.retry_after.unwrap_or(usual).min(LONGEST_WAIT).max(self.backoff(budget::OUTAGES, first))
    }

    fn backoff(&self, budget: &str, first: Duration) -> Duration {
        first * 2u32.saturating_pow(self.spent(budget)).min(LONGEST_BACKOFF)
    }
}
