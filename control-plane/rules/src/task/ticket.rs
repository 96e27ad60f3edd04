//! What a task makes of what people do on its ticket.

use jiff::Timestamp;

use super::{Cursor, EventKind, Need, Outcome, Task, Wait, turn::Turn};
use crate::{
    refusal::Refusal,
    text,
    ticket::{News, Phase},
};

/// Leaves room in a message for the words around it.
const MAX_QUOTED_BYTES: usize = 15 << 10;

impl Task {
    /// It changes whenever the task's ticket has something to hear.
    pub fn ticket_outline(&self) -> Option<(Option<Phase>, Option<Timestamp>, bool)> {
        let asked = self.inbox.as_ref().filter(|item| item.need != Need::Outcome).map(|item| item.since);
        self.ticket.as_ref().map(|_| (Phase::of(self), asked, self.pull.opened.is_some()))
    }
}

impl Turn<'_> {
    /// News may come twice, or too late. It is then refused or changes nothing.
    pub fn hear_of_ticket(&mut self, news: News) -> Result<(), Refusal> {
        let number = self.task.number;
        let origin = self.task.ticket.as_ref();
        let key = origin.ok_or_else(|| Refusal::wrong_state(format!("{number} has no ticket")))?.key.clone();
        let (mover, loss) = (format!("a move of {key}"), format!("the disappearance of {key}"));
        match news {
            News::Closed { state } => {
                self.end_now(Outcome::Cancelled, format!("{key} was moved to {}", text::line(&state, 100)));
            }
            News::Parked | News::Lost if matches!(self.task.cursor, Cursor::Waiting(_, Wait::Draft)) => {}
            News::Parked => self.pause(mover),
            News::Returned if self.task.paused_by.as_ref() == Some(&mover) => self.resume(mover, None, None)?,
            News::Lost => self.pause(loss),
            News::Found if self.task.paused_by.as_ref() == Some(&loss) => self.resume(loss, None, None)?,
            News::Returned | News::Found => {}
            // The question was put to people, so their reply goes past any claim.
            News::Reply { asked, text } => match (self.task.cursor.clone(), &self.task.inbox) {
                (Cursor::Waiting(stage, Wait::Answer { refill }), Some(item))
                    if item.need == Need::Question && item.since == asked =>
                {
                    self.answer(&stage, &refill, &text)?;
                }
                _ => return Err(Refusal::wrong_state(format!("{number} no longer waits for that answer"))),
            },
            News::Rewritten { brief } => {
                self.note(EventKind::Edited, None, format!("took its brief from {key} anew"));
                if self.task.has_begun() {
                    // A review against the old criteria says nothing of the new ones.
                    self.task.review = None;
                    let brief = text::clip(&brief, MAX_QUOTED_BYTES);
                    self.post(key.to_string(), &format!("The ticket has changed. This is the brief now:\n\n{brief}"))?;
                }
            }
        }
        Ok(())
    }
}
