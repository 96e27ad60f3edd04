//! Translates a session's updates, which come in pieces, into whole events.

use std::{collections::VecDeque, mem};

use super::schema::{
    self, ContentBlock, ContentChunk, SessionUpdate, ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate,
    ToolKind,
};
use longshore_proto::v1::Usage;

use crate::adapter::{
    event::{self, Event},
    stream::Talk,
};

const OPEN_CALLS_LIMIT: usize = 64;
/// Longer words are logged in parts.
const WORDS_LIMIT: usize = 1 << 20;

#[derive(Default)]
pub struct Updates {
    /// The message or thought that is arriving.
    words: String,
    is_thought: bool,
    /// With whether the log has each.
    calls: VecDeque<(ToolCall, bool)>,
    /// Whether the model has replied at all.
    replied: bool,
    usage: Usage,
}

impl Updates {
    pub fn hear(&mut self, update: SessionUpdate, talk: &mut Talk) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.add_words(&chunk, false, talk),
            SessionUpdate::AgentThoughtChunk(chunk) => match retry_in(&chunk) {
                Some(reason) => {
                    self.flush(talk);
                    talk.emit(Event::Retry(reason.to_owned()));
                }
                None => self.add_words(&chunk, true, talk),
            },
            SessionUpdate::ToolCall(call) => self.change_call(call.into(), false, talk),
            SessionUpdate::ToolCallUpdate(update) => self.change_call(update, false, talk),
            // The cost is the whole session's. A program that knows no price for its model says zero.
            SessionUpdate::UsageUpdate(update) => {
                if let Some(cost) = update.cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0) {
                    self.usage.cost_usd = Some(cost.amount);
                    talk.emit(Event::Usage(self.usage));
                }
            }
            _ => {}
        }
    }

    /// The program asks whether it may make this call, and may never say that it has begun.
    pub fn asked(&mut self, call: ToolCallUpdate, talk: &mut Talk) {
        self.change_call(call, true, talk);
    }

    pub fn has_replied(&self) -> bool {
        self.replied
    }

    /// Adds a turn's tokens.
    pub fn count(&mut self, tokens: Option<schema::Usage>, talk: &mut Talk) {
        if let Some(tokens) = tokens {
            let turn = Usage {
                input_tokens: tokens.input_tokens,
                output_tokens: tokens.output_tokens,
                cache_read_tokens: tokens.cached_read_tokens.unwrap_or_default(),
                cache_write_tokens: tokens.cached_write_tokens.unwrap_or_default(),
                ..Usage::default()
            };
            self.usage = event::add(self.usage, turn);
            talk.emit(Event::Usage(self.usage));
        }
    }

    pub fn flush(&mut self, talk: &mut Talk) {
        let words = mem::take(&mut self.words);
        talk.emit(if self.is_thought { Event::Thought(words) } else { Event::Message(words) });
    }

    fn add_words(&mut self, chunk: &ContentChunk, is_thought: bool, talk: &mut Talk) {
        if self.is_thought != is_thought || self.words.len() > WORDS_LIMIT {
            self.flush(talk);
        }
        self.note_reply(talk);
        self.is_thought = is_thought;
        self.words.push_str(text_of(&chunk.content));
    }

    /// The end of a call says nothing of what the model has had since it made it.
    fn note_reply(&mut self, talk: &mut Talk) {
        self.replied = true;
        talk.answered();
    }

    fn change_call(&mut self, update: ToolCallUpdate, is_asked: bool, talk: &mut Talk) {
        self.flush(talk);
        let known = self.calls.iter().position(|(call, _)| call.tool_call_id == update.tool_call_id);
        let (mut call, mut logged) = known.and_then(|index| self.calls.remove(index)).unwrap_or_else(|| {
            self.note_reply(talk);
            (ToolCall::new(update.tool_call_id, "a tool"), false)
        });
        call.update(update.fields);
        // While a call is pending, its input may still be arriving.
        if (is_asked || call.status != ToolCallStatus::Pending) && !mem::replace(&mut logged, true) {
            talk.emit(beginning(&call));
        }
        if matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            return talk.emit(result(&call));
        }
        if self.calls.len() == OPEN_CALLS_LIMIT {
            self.calls.pop_front();
        }
        self.calls.push_back((call, logged));
    }
}

fn beginning(call: &ToolCall) -> Event {
    let id = call.tool_call_id.to_string();
    if call.kind == ToolKind::Execute {
        let command = call.raw_input.as_ref().and_then(|input| input["command"].as_str());
        return Event::Command { id, command: command.unwrap_or(&call.title).to_owned() };
    }
    let subject = call.locations.first().map(|location| location.path.display().to_string());
    Event::Tool { id, name: call.title.clone(), subject: subject.unwrap_or_default() }
}

fn result(call: &ToolCall) -> Event {
    let texts = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(content) => Some(text_of(&content.content)),
        _ => None,
    });
    // To OpenCode a command is complete whatever its exit code.
    let exit = call.raw_output.as_ref().and_then(|output| output["metadata"]["exit"].as_i64());
    let failed = call.status == ToolCallStatus::Failed || exit.is_some_and(|code| code != 0);
    Event::Result { id: call.tool_call_id.to_string(), output: texts.collect::<Vec<_>>().join("\n"), failed }
}

/// Gemini CLI tells of a retry as if its model had thought it.
fn retry_in(thought: &ContentChunk) -> Option<&str> {
    let text = text_of(&thought.content);
    let is_marked = thought.meta.as_ref().is_some_and(|meta| meta.contains_key("retry"));
    (is_marked || text.starts_with("[Retry ")).then_some(text)
}

fn text_of(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text(content) => &content.text,
        _ => "",
    }
}
