//! Claims, with which orchestrators share the inbox out, and the questions that they put to people.

use std::time::Duration;

use humantime::format_duration;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{EventKind, Input, Item, turn::Turn};
use crate::{ids::ClaimId, refusal::Refusal, text};

const DEFAULT_TTL: Duration = Duration::from_secs(30 * 60);
const LONGEST_TTL: Duration = Duration::from_secs(24 * 3600);
/// An item that has outlasted this many claims is likely to be what stops their holders.
const MOST_EXPIRIES: u32 = 3;
const MAX_WORDS_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub id: ClaimId,
    pub holder: String,
    ttl: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub by: String,
    pub question: String,
    pub reply: Option<Reply>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub by: String,
    pub text: String,
}

/// What a caller shows to get past a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Claim(ClaimId),
    Force,
}

/// What is done with an item while its task goes on waiting.
#[derive(Clone, Debug)]
pub enum Handling {
    Claim {
        by: String,
        id: ClaimId,
        ttl: Option<Duration>,
    },
    Renew {
        id: ClaimId,
        ttl: Option<Duration>,
    },
    Release {
        by: String,
        pass: Option<Pass>,
    },
    Escalate {
        by: String,
        pass: Option<Pass>,
        question: Option<String>,
    },
    Reply {
        by: String,
        claim: Option<ClaimId>,
        text: String,
    },
    /// The claim's time is up.
    Expire,
}

impl Turn<'_> {
    /// The input itself, if its sender may end the wait. What is put to people is anyone's to end.
    pub fn past_any_claim(&self, input: Input) -> Result<Input, Refusal> {
        match input {
            Input::With(pass, input) => self.check_pass(Some(pass)).map(|()| *input),
            _ if self.task.inbox.as_ref().is_some_and(Item::is_with_people) => Ok(input),
            Input::Answer { .. } | Input::Approve { .. } | Input::Reject { .. } | Input::Dismiss { .. } => {
                self.check_pass(None).map(|()| input)
            }
            _ => Ok(input),
        }
    }

    fn check_pass(&self, pass: Option<Pass>) -> Result<(), Refusal> {
        let (number, item) = (self.task.number, self.task.inbox.as_ref());
        match (pass, item.and_then(|item| item.claim_at(self.facts.now))) {
            (Some(Pass::Force), _) | (None, None) => Ok(()),
            (Some(Pass::Claim(id)), Some(claim)) if id == claim.id => Ok(()),
            (Some(Pass::Claim(_)), current) => {
                let why = match (item, current) {
                    (None, _) => "the task no longer waits".into(),
                    (_, None) => "it has expired or was released, or the wait that it was for has ended".into(),
                    (_, Some(Claim { holder, .. })) => format!("{holder} holds the current one"),
                };
                Err(Refusal::wrong_state(format!("that claim on {number} is lost: {why}"))
                    .hint("drop what you made of the item; `longshore inbox claim` takes one that is free"))
            }
            (None, Some(Claim { holder, .. })) => Err(Refusal::wrong_state(format!("{number} is claimed by {holder}"))
                .hint("give the claim's id with --claim, or go over it with --force")),
        }
    }

    pub fn handle(&mut self, handling: Handling) -> Result<(), Refusal> {
        let pass = match &handling {
            Handling::Release { pass, .. } | Handling::Escalate { pass, .. } => *pass,
            Handling::Renew { id, .. } | Handling::Reply { claim: Some(id), .. } => Some(Pass::Claim(*id)),
            Handling::Claim { .. } | Handling::Reply { .. } | Handling::Expire => Some(Pass::Force),
        };
        self.check_pass(pass)?;
        let (number, state) = (self.task.number, self.task.state());
        let mut item = self.task.inbox.clone().ok_or_else(|| {
            Refusal::wrong_state(format!("{number} is not in the inbox: its state is {state}"))
                .hint("`longshore inbox --all` shows what is")
        })?;
        match handling {
            Handling::Claim { by, id, ttl } => {
                self.claim(&mut item, Claim { id, holder: by, ttl: ttl.unwrap_or(DEFAULT_TTL) })?;
            }
            Handling::Renew { ttl, .. } => {
                item.claim.iter_mut().for_each(|claim| claim.ttl = ttl.unwrap_or(claim.ttl));
                let end = self.end_of(item.claim.as_ref())?;
                item.free_at = item.free_at.and(Some(end));
            }
            Handling::Release { by, .. } => self.release(&mut item, &by),
            Handling::Escalate { by, question, .. } => {
                let own = text::clip(self.task.question(), MAX_WORDS_BYTES);
                let question = question.map_or(Ok(own), |question| words("a question", &question))?;
                item.claim = item.claim_at(self.facts.now).cloned();
                self.escalate(&mut item, by, question);
            }
            Handling::Reply { by, text, .. } => self.reply(&mut item, Reply { by, text: words("a reply", &text)? })?,
            Handling::Expire => self.expire(&mut item)?,
        }
        self.task.inbox = Some(item);
        Ok(())
    }

    fn claim(&mut self, item: &mut Item, claim: Claim) -> Result<(), Refusal> {
        let (number, end) = (self.task.number, self.end_of(Some(&claim))?);
        if let Some(Claim { holder, .. }) = item.claim_at(self.facts.now) {
            return Err(Refusal::wrong_state(format!("{number} is claimed by {holder}")).hint(
                "its holder renews it with --claim ID; without a task, `longshore inbox claim` takes a free one",
            ));
        }
        let mut message = format!("{} claimed it for {}", claim.holder, format_duration(claim.ttl));
        // It may have expired a moment ago, with no note made of that yet.
        if let Some(expired) = &item.claim {
            item.expiries += 1;
            message += &format!(", after the claim of {} had expired", expired.holder);
        }
        if item.is_with_people() || item.expiries >= MOST_EXPIRIES {
            return Err(Refusal::wrong_state(format!("{number} is put to people"))
                .hint(format!("it can be claimed again after `longshore inbox reply {number} TEXT`")));
        }
        self.note(EventKind::Claimed, None, message);
        (item.claim, item.free_at) = (Some(claim), Some(end));
        Ok(())
    }

    /// It goes behind the other free items, so one that its holder keeps giving back starves none.
    fn release(&mut self, item: &mut Item, by: &str) {
        if let Some(Claim { holder, .. }) = item.claim_at(self.facts.now) {
            self.note(EventKind::Released, None, format!("{by} released the claim of {holder}"));
            (item.claim, item.free_at) = (None, item.free_at.and(Some(self.facts.now)));
        }
    }

    fn expire(&mut self, item: &mut Item) -> Result<(), Refusal> {
        let is_over = item.claim_at(self.facts.now).is_none();
        let claim = item.claim.take_if(|_| is_over).ok_or_else(|| Refusal::wrong_state("no claim has expired"))?;
        self.note(EventKind::ClaimExpired, None, format!("the claim of {} expired", claim.holder));
        item.expiries += 1;
        if item.expiries >= MOST_EXPIRIES {
            let question = format!("{} claims on it have expired, so it is left to people", item.expiries);
            self.escalate(item, "longshore".into(), question);
        }
        Ok(())
    }

    /// People take hours, so the claim stands still meanwhile. It holds nobody up, since anyone may end the wait.
    fn escalate(&mut self, item: &mut Item, by: String, question: String) {
        self.note(EventKind::Escalated, None, question.clone());
        (item.escalation, item.free_at) = (Some(Escalation { by, question, reply: None }), None);
    }

    fn reply(&mut self, item: &mut Item, reply: Reply) -> Result<(), Refusal> {
        let (number, end) = (self.task.number, self.end_of(item.claim.as_ref())?);
        let refuse = |message| self.task.with_ways_out(Refusal::wrong_state(message));
        let escalation = item.escalation.as_mut().ok_or_else(|| refuse(format!("{number} is not escalated")))?;
        if let Some(Reply { by, .. }) = &escalation.reply {
            return Err(refuse(format!("{number} already has a reply from {by}")));
        }
        self.note(EventKind::Replied, None, format!("{}: {}", reply.by, reply.text));
        escalation.reply = Some(reply);
        (item.free_at, item.expiries) = (Some(end), 0);
        Ok(())
    }

    /// When a claim that starts now expires. Without one, that is now.
    fn end_of(&self, claim: Option<&Claim>) -> Result<Timestamp, Refusal> {
        let Some(Claim { ttl, .. }) = claim else { return Ok(self.facts.now) };
        let end = self.facts.now.checked_add(*ttl).ok().filter(|_| !ttl.is_zero() && *ttl <= LONGEST_TTL);
        end.ok_or_else(|| {
            Refusal::invalid("a claim must last more than zero and at most a day")
                .hint("give a --ttl such as 30m, and renew the claim while you need it")
        })
    }
}

fn words(what: &str, words: &str) -> Result<String, Refusal> {
    if words.trim().is_empty() || words.len() > MAX_WORDS_BYTES {
        return Err(Refusal::invalid(format!("{what} must hold some text, and at most 16 KiB")));
    }
    Ok(text::clip(&text::normalise(words), MAX_WORDS_BYTES))
}
