//! Waits for a person's yes or no: an `approval` stage, and what no workflow can wave through.

use serde::{Deserialize, Serialize};

use super::{Cursor, EventKind, Judge, Outcome, Wait, turn::Turn};
use crate::{
    ids::StageId,
    judge::Judgement,
    paths::{self, Hit},
    refusal::Refusal,
    text,
    workflow::{Stage, Verdict, WaitFor},
};

const MAX_QUESTION_BYTES: usize = 16 << 10;
const MAX_REASON_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    /// To checks that fail on the base too.
    RedBase,
    RemovedTests,
    /// To the hits with these digests.
    Paths(Vec<String>),
}

impl Wait {
    /// Whether `approve` ends it.
    pub fn is_for_approval(&self) -> bool {
        matches!(self, Self::Consent(_) | Self::Verdict(WaitFor::Person))
    }

    pub fn is_for_a_person(&self) -> bool {
        self.is_for_approval() || matches!(self, Self::Answer { .. })
    }
}

impl Turn<'_> {
    pub fn seek_consent(&mut self, stage: &StageId, consent: Consent, reason: String, details: &str) {
        self.task.refill(&[]);
        self.put_to_a_person(stage, Wait::Consent(consent), reason, details);
    }

    pub fn seek_consent_to_paths(&mut self, stage: &StageId, hits: &[Hit]) {
        let reason = format!("it changes {}, which needs a person's approval", paths::named(hits));
        self.seek_consent(stage, Consent::Paths(hits.iter().map(|hit| hit.digest.clone()).collect()), reason, "");
    }

    /// False if there are none, or a reviewer or a person has agreed to them.
    pub fn seek_consent_to_removals(&mut self, stage: &StageId) -> bool {
        let digest = self.task.checked().and_then(|checked| checked.removed.as_ref());
        if digest.is_none_or(|digest| self.task.cleared.contains(digest)) {
            return false;
        }
        let count = text::count(self.task.removed_tests().count as usize, "test");
        let details = self.task.account_of_removed_tests().unwrap_or_default();
        self.seek_consent(stage, Consent::RemovedTests, format!("it removes {count}, and nobody has agreed"), &details);
        true
    }

    pub fn seek_approval(&mut self, stage: &StageId) {
        let details = [self.task.account_of_removed_tests(), self.task.notes.summary().map(str::to_owned)];
        let details = details.into_iter().flatten().collect::<Vec<_>>().join("\n");
        let reason = format!("stage {stage} needs a person's approval");
        self.put_to_a_person(stage, Wait::Verdict(WaitFor::Person), reason, &details);
    }

    fn put_to_a_person(&mut self, stage: &StageId, wait: Wait, reason: String, details: &str) {
        self.task.cursor = Cursor::Waiting(stage.clone(), wait);
        self.task.notes.question = Some(text::clip(&format!("{reason}\n\n{details}"), MAX_QUESTION_BYTES));
        self.task.reason.clone_from(&reason);
        self.note(EventKind::NeedsInput, Some(stage), reason);
    }

    /// `commit` is the start of the id of the one that the person has looked at.
    pub fn approve(&mut self, stage: &Stage, wait: &Wait, by: &str, commit: Option<&str>) -> Result<(), Refusal> {
        let (number, head) = (self.task.number, self.task.commit().cloned());
        let seen = commit.map(|commit| commit.trim().to_lowercase());
        if let Some(seen) =
            seen.filter(|it| it.len() < 4 || head.as_ref().is_none_or(|at| !at.as_str().starts_with(it)))
        {
            let at = head.as_ref().map_or("no commit", |head| head.short());
            return Err(Refusal::wrong_state(format!("{number} is at {at}, and not at {:?}", text::line(&seen, 80)))
                .hint(format!("`longshore task diff {number}` shows what would be approved")));
        }
        let reason = format!("{by} approved{}", head.map(|head| format!(" {}", head.short())).unwrap_or_default());
        self.note(EventKind::Approved, Some(&stage.name), format!("{reason}: {}", self.task.reason));
        self.task.notes.question = None;
        self.task.reason.clone_from(&reason);
        match wait {
            Wait::Consent(Consent::RedBase) => self.accept_red_checks(stage, by),
            Wait::Consent(Consent::Paths(digests)) => {
                self.task.cleared.extend(digests.iter().cloned());
                self.enter(&stage.name);
            }
            Wait::Consent(Consent::RemovedTests) => {
                self.agree_to_removals();
                self.enter(&stage.name);
            }
            _ => {
                self.agree_to_removals();
                self.follow(stage, Judgement::new(Verdict::Approved, reason).stamp(Judge::Person, true));
            }
        }
        Ok(())
    }

    pub(super) fn agree_to_removals(&mut self) {
        let digest = self.task.checked().and_then(|checked| checked.removed.clone());
        self.task.cleared.extend(digest);
    }

    /// An `approval` stage has an edge for it. Anywhere else it is the end.
    pub fn reject(&mut self, stage: &Stage, wait: &Wait, by: &str, why: &str) -> Result<(), Refusal> {
        if why.trim().is_empty() || why.len() > MAX_REASON_BYTES {
            return Err(Refusal::invalid("a rejection needs a reason, of at most 16 KiB"));
        }
        let said = format!("{by} rejected it: {}", text::clip(why, MAX_REASON_BYTES));
        self.note(EventKind::Rejected, Some(&stage.name), said.clone());
        (self.task.notes.question, self.task.hint) = (None, None);
        let reason = text::line(&said, 500);
        match wait {
            Wait::Verdict(WaitFor::Person) => {
                self.follow(
                    stage,
                    Judgement::new(Verdict::Rejected, reason).feedback(&said).stamp(Judge::Person, false),
                );
            }
            _ => self.finish(&stage.name, Outcome::Rejected, reason),
        }
        Ok(())
    }

    /// An answer where a yes or no was asked for goes to the agent whose work it is.
    pub fn ask_for_changes(&mut self, wait: &Wait, answer: &str) -> Result<(), Refusal> {
        let (number, at_a_stage) = (self.task.number, matches!(wait, Wait::Verdict(_)));
        let agent = self.task.last_reporter.clone().filter(|_| at_a_stage).or_else(|| self.task.last_author.clone());
        let agent = agent.or_else(|| self.last_author().filter(|_| !at_a_stage)).ok_or_else(|| {
            Refusal::wrong_state(format!("{number} waits for an approval, and no agent has work to change"))
                .hint(format!("use `longshore approve {number}` or `longshore reject {number} --reason TEXT`"))
        })?;
        self.task.saved.inherited = true;
        self.answer(&agent, &[], answer)
    }
}
