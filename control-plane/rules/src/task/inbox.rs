//! What a task needs of a person. Each wait, and each end without success, is one item of the inbox.

use std::fmt;

use jiff::{Timestamp, fmt::serde::timestamp::microsecond};
use serde::{Deserialize, Serialize};

use super::{
    Claim, Cursor, Escalation, EventKind, Judge, Outcome, Standing, State, Task, Wait, is_default, turn::Turn,
};
use crate::{refusal::Refusal, text};

/// Its times are numbers, from which Postgres derives the columns that it indexes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub need: Need,
    #[serde(with = "microsecond::required")]
    pub since: Timestamp,
    /// From when it may be claimed, which is also when its claim expires. Unset while it is put to people.
    #[serde(with = "microsecond::optional")]
    pub free_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim: Option<Claim>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub escalation: Option<Escalation>,
    /// How many claims have expired since a person last had a say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) expiries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Question,
    Approval,
    Fault,
    Outcome,
}

impl Item {
    /// Whether it is escalated, and no person has replied yet.
    pub fn is_with_people(&self) -> bool {
        self.free_at.is_none()
    }

    /// The claim, unless it has expired.
    pub fn claim_at(&self, now: Timestamp) -> Option<&Claim> {
        self.claim.as_ref().filter(|_| self.free_at.is_none_or(|end| now < end))
    }
}

impl Task {
    fn need(&self) -> Option<Need> {
        match &self.cursor {
            Cursor::Finished(Outcome::Cancelled | Outcome::ClosedUnmerged) => None,
            Cursor::Finished(outcome) => (!outcome.is_success()).then_some(Need::Outcome),
            _ if self.state() != State::NeedsInput => None,
            Cursor::Waiting(_, Wait::Answer { .. }) if self.notes.question.is_some() => Some(Need::Question),
            Cursor::Waiting(_, Wait::Answer { .. } | Wait::Ties(_)) => Some(Need::Fault),
            _ => Some(Need::Approval),
        }
    }

    /// What its item asks, or what went wrong.
    pub fn question(&self) -> &str {
        let asked = self.notes.question.as_deref().filter(|_| self.cursor.outcome().is_none());
        asked.unwrap_or(&self.reason)
    }

    /// The commands that end its item.
    pub fn ways_out(&self) -> Vec<String> {
        let Some(item) = &self.inbox else { return vec![] };
        let number = self.number;
        let commit = self.head.as_ref().map(|work| format!(" --commit {}", work.commit.short())).unwrap_or_default();
        let (answer, resume) = (format!("answer {number} TEXT"), format!("task resume {number}"));
        // At a cap, the hint has the flag without which a resume is refused.
        let mut hinted =
            self.hint.iter().flat_map(|hint| hint.split('`')).filter_map(|it| it.strip_prefix("longshore "));
        let resume = hinted.find(|it| it.starts_with(&format!("{resume} --max-"))).map_or(resume, str::to_owned);
        let ways = match item.need {
            Need::Fault if let Cursor::Waiting(_, Wait::Ties(hitch)) = self.cursor => self.ways_past(hitch),
            Need::Fault if matches!(&self.cursor, Cursor::Waiting(_, wait) if wait.is_at_a_cap()) => {
                vec![resume, format!("task cancel {number}")]
            }
            Need::Question | Need::Fault => {
                let is_for_a_terminal = matches!(&self.cursor, Cursor::Waiting(_, wait) if wait.is_for_a_terminal());
                let attach = is_for_a_terminal.then(|| format!("task attach {number}"));
                attach.into_iter().chain([answer, format!("task cancel {number}")]).collect()
            }
            Need::Approval => {
                let at_a_gate = matches!(self.cursor, Cursor::Waiting(_, Wait::Consent(_)));
                let answer =
                    (at_a_gate || self.last_author.is_some() || self.last_reporter.is_some()).then_some(answer);
                [format!("approve {number}{commit}"), format!("reject {number} --reason TEXT")]
                    .into_iter()
                    .chain(answer)
                    .collect()
            }
            Need::Outcome => {
                let resume = self.resume_at.as_ref().map(|_| resume);
                resume.into_iter().chain([format!("task retry {number}"), format!("inbox dismiss {number}")]).collect()
            }
        };
        let by_its_author = self.stage_to_run().is_some_and(|stage| self.last_author.as_ref() == Some(stage));
        let is_unjudged = self.has_changes() && !self.passed(&Judge::Author) && self.last_reporter.is_none();
        let holds_a_gain = self.has_changes() && self.best.is_some();
        let finish = (by_its_author && (is_unjudged || holds_a_gain)).then(|| format!("task finish {number}"));
        ways.into_iter().chain(finish).map(|way| format!("longshore {way}")).collect()
    }

    /// Names those commands in the hint, if there are any.
    pub(super) fn with_ways_out(&self, refusal: Refusal) -> Refusal {
        match &self.ways_out()[..] {
            [] => refusal,
            ways => refusal.hint(format!("it leaves the inbox with `{}`", ways.join("` or `"))),
        }
    }

    /// A claim or an escalation changes who can end the wait.
    pub(super) fn heed_claim(&self, standing: &mut Standing) {
        let Some((item, wait)) = self.inbox.as_ref().zip(standing.waiting_on.as_mut()) else { return };
        match (&item.claim, item.is_with_people()) {
            (Some(Claim { holder, .. }), false) => {
                wait.who = format!("{holder}, who has claimed it, or any member with --force");
            }
            (Some(Claim { holder, .. }), true) => {
                wait.who += &format!("; or {holder}, after `longshore inbox reply {} TEXT`", self.number);
            }
            (None, _) => {}
        }
    }
}

impl Turn<'_> {
    /// A step of every turn. A new wait is a new item, so no claim outlasts the wait that it was for.
    pub fn update_inbox(&mut self) {
        let happened = |kinds: [EventKind; 2]| self.events.iter().any(|event| kinds.contains(&event.kind));
        let is_new = happened([EventKind::NeedsInput, EventKind::Finished]);
        let by_a_person = happened([EventKind::Rejected, EventKind::Superseded]);
        let (kept, now) = (self.task.inbox.take().filter(|_| !is_new), self.facts.now);
        self.task.inbox = match self.task.need() {
            None => None,
            Some(Need::Outcome) if by_a_person => None,
            Some(Need::Outcome) if !is_new => kept,
            Some(need) => kept.filter(|item| item.need == need).or(Some(Item {
                need,
                since: now,
                free_at: Some(now),
                claim: None,
                escalation: None,
                expiries: 0,
            })),
        };
    }

    /// Dismissing twice is no fault.
    pub fn dismiss(&mut self, by: &str) -> Result<(), Refusal> {
        self.task.check_finished().map_err(|refusal| self.task.with_ways_out(refusal))?;
        if self.task.inbox.take().is_some() {
            self.note(EventKind::Dismissed, None, format!("{by} took it out of the inbox"));
        }
        Ok(())
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::variant_name(self))
    }
}
