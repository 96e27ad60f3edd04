//! People's messages to a task's agent. No work is delivered while one is unread.

use serde::{Deserialize, Serialize};

use super::{Cursor, EventKind, Task, turn::Turn};
use crate::{
    ids::StageId,
    refusal::Refusal,
    text,
    workflow::{Action, Git, ReportKind, Stage, WaitFor, Workflow},
};

const MAX_MESSAGE_BYTES: usize = 16 << 10;
/// Prompts repeat this many, since a message may be an instruction that stands.
const MESSAGES_KEPT: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub messages: Vec<Message>,
    /// The number of the last that an agent had before it reached a verdict.
    pub(super) read: u32,
    /// The number of the last that the live attempt's prompt holds.
    prompted: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// 1, 2, … within the task.
    pub number: u32,
    pub from: String,
    pub text: String,
}

impl Mail {
    fn after(&self, number: u32) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.number > number)
    }

    fn last(&self) -> u32 {
        self.messages.last().map_or(0, |message| message.number)
    }

    pub fn is_new(&self, message: &Message) -> bool {
        message.number > self.read
    }

    pub(super) fn put_in_prompt(&mut self) {
        self.prompted = self.last();
    }

    pub(super) fn mark_read(&mut self, heard: u32) {
        self.read = heard.clamp(self.prompted, self.last());
    }
}

impl Stage {
    /// Messages are for the author. A reviewer or an advisor is shown them, but is not steered by them.
    pub fn listens(&self) -> bool {
        self.action.agent().is_some() && !self.reviews() && !self.advises() && !self.is_shell()
    }

    pub fn reviews(&self) -> bool {
        self.action.agent().is_some_and(|agent| agent.report == ReportKind::Review)
    }
}

impl Task {
    /// How many messages have not reached an agent, as far as is known.
    pub fn unread(&self) -> usize {
        let mail = &self.mail;
        let live = self.cursor.lease().map(|_| mail.prompted.max(self.checkpoint().map_or(0, |it| it.state.heard)));
        mail.after(mail.read.max(live.unwrap_or(0))).count()
    }

    /// Those for the live attempt that came after its prompt.
    pub fn steering(&self, workflow: &Workflow) -> impl Iterator<Item = &Message> {
        let listens = self.cursor.stage().and_then(|name| self.stage(workflow, name)).is_some_and(Stage::listens);
        self.mail.after(self.mail.prompted).filter(move |_| listens)
    }
}

impl Turn<'_> {
    pub fn post(&mut self, from: String, message: &str) -> Result<(), Refusal> {
        self.check_has_author()?;
        if message.trim().is_empty() || message.len() > MAX_MESSAGE_BYTES {
            return Err(Refusal::invalid("a message must hold some text, and at most 16 KiB"));
        }
        if self.task.unread() >= MESSAGES_KEPT {
            return Err(Refusal::wrong_state(format!("{} has {MESSAGES_KEPT} unread messages", self.task.number))
                .hint("wait until its agent has had them"));
        }
        let text = text::clip(&text::normalise(message), MAX_MESSAGE_BYTES);
        self.note(EventKind::Message, None, text.clone());
        let mail = &mut self.task.mail;
        mail.messages.push(Message { number: mail.last() + 1, from, text });
        mail.messages.drain(..mail.messages.len().saturating_sub(MESSAGES_KEPT));
        if let Cursor::Ready(stage) = self.task.cursor.clone()
            && !self.task.is_at_shell()
        {
            self.enter(&stage);
        }
        self.wake_for_message();
        Ok(())
    }

    /// The author that must read new messages before the task goes on to `next`.
    pub fn reader_before(&self, next: &Stage) -> Option<StageId> {
        // Only the same push again finds out what became of one that was cut short.
        let doubted = self.task.target.in_doubt.as_ref().is_some_and(|commit| Some(commit) == self.task.commit());
        let in_doubt = doubted && next.action == Action::Git(Git::Push);
        // Children that have just been made would be left with nobody to wait for them.
        let gathers = next.action == Action::Wait(WaitFor::Children);
        self.reader(None).filter(|_| !next.listens() && !in_doubt && !gathers)
    }

    /// The stage that is to read new messages, if there are any: `stage` if it listens, or else the leader,
    /// the last author or the last stage that delivered words.
    pub fn reader(&self, stage: Option<&Stage>) -> Option<StageId> {
        let mail = &self.task.mail;
        let author = self.task.leader().or(self.task.last_author.as_ref()).or(self.task.last_reporter.as_ref());
        let author = author.and_then(|name| self.task.stage(self.workflow, name));
        let reader = stage.into_iter().chain(author).find(|stage| stage.listens());
        reader.filter(|_| mail.read < mail.last()).map(|stage| stage.name.clone())
    }

    pub fn send_back_to_read(&mut self, reader: &StageId) {
        self.note(EventKind::Returned, Some(reader), "the agent has a message to read first".into());
        self.task.saved.inherited |= self.task.last_author.is_some() && self.task.leader() != Some(reader);
        self.enter(reader);
    }
}
