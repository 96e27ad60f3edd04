//! Translates Claude Code's `stream-json` messages.

use std::{collections::VecDeque, mem};

use longshore_proto::v1::{Failure, FailureKind, Usage};
use serde_json::{Value, json};

use super::{BoundLogin, CREDENTIALS_HINT, NAME};
use crate::adapter::{
    event::{self, Event, count, items, text},
    failure,
    stream::{Protocol, Talk},
};

/// Claude Code retries a 401 like an outage. The first retries may renew a login; later ones only waste time.
const REFUSALS_LIMIT: u32 = 3;
/// The input fields that say best what a tool is used on.
const SUBJECTS: [&str; 7] = ["file_path", "notebook_path", "pattern", "url", "query", "skill", "description"];

#[derive(Default)]
pub struct Claude {
    prompt: String,
    login: Option<BoundLogin>,
    meter: Meter,
    started: bool,
    /// How many requests in a row were refused for their credentials.
    refusals: u32,
    /// The type of the last API error.
    error: String,
    /// When the plan's usage limit resets, while it refuses requests.
    limit: Option<Value>,
}

impl Protocol for Claude {
    fn open(&mut self, talk: &mut Talk) {
        let message = json!({"role": "user", "content": mem::take(&mut self.prompt)});
        // Without `client_composed`, a leading `/word` runs as a command and `@path` attaches a file.
        talk.send(&json!({"type": "user", "message": message, "client_composed": true}));
    }

    fn hear(&mut self, message: &Value, talk: &mut Talk) {
        match (text(&message["type"]), text(&message["subtype"])) {
            ("system", "init") if !mem::replace(&mut self.started, true) => {
                talk.emit(Event::Started { model: text(&message["model"]).to_owned() });
            }
            ("system", "api_retry") => self.retry(message, talk),
            ("system", "compact_boundary") => talk.emit(Event::Notice("the conversation was compacted".to_owned())),
            ("stream_event", _) => self.progress(message, talk),
            // An API error comes dressed as a message. The result repeats its words.
            ("assistant", _) if message["error"].is_string() => text(&message["error"]).clone_into(&mut self.error),
            ("assistant", _) => self.reply(message, talk),
            ("user", _) => items(&message["message"]["content"]).filter_map(tool_result).for_each(|e| talk.emit(e)),
            ("rate_limit_event", _) => {
                let limit = &message["rate_limit_info"];
                self.limit = (limit["status"] == "rejected").then(|| limit["resetsAt"].clone());
            }
            ("control_request", _) => {
                let refusal = json!({"subtype": "error", "request_id": message["request_id"], "error": "unattended"});
                talk.send(&json!({"type": "control_response", "response": refusal}));
            }
            ("result", _) => self.result(message, talk),
            _ => {}
        }
    }
}

impl Claude {
    pub fn new(prompt: String, login: Option<BoundLogin>) -> Self {
        Self { prompt, login, ..Self::default() }
    }

    fn retry(&mut self, retry: &Value, talk: &mut Talk) {
        let status = retry["error_status"].as_u64();
        let cause = status.map_or_else(
            || "the model's server did not answer".to_owned(),
            |status| format!("HTTP {status}, {}", text(&retry["error"]).replace('_', " ")),
        );
        talk.emit(Event::Retry(format!("{cause} ({} of {})", retry["attempt"], retry["max_retries"])));
        self.refusals = if status == Some(401) { self.refusals.saturating_add(1) } else { 0 };
        if self.refusals == REFUSALS_LIMIT {
            talk.send(&json!({"type": "control_request", "request_id": "stop", "request": {"subtype": "interrupt"}}));
        }
    }

    fn progress(&mut self, message: &Value, talk: &mut Talk) {
        let event = &message["event"];
        let (id, usage) = match text(&event["type"]) {
            "message_start" => (&event["message"]["id"], &event["message"]["usage"]),
            "message_delta" => (&message["api_message_id"], &event["usage"]),
            _ => return,
        };
        talk.emit(Event::Usage(self.meter.observe(text(id), usage)));
    }

    fn reply(&mut self, reply: &Value, talk: &mut Talk) {
        self.refusals = 0;
        self.error.clear();
        let message = &reply["message"];
        talk.emit(Event::Usage(self.meter.observe(text(&message["id"]), &message["usage"])));
        let from_subagent = reply["parent_tool_use_id"].is_string();
        for block in items(&message["content"]) {
            talk.emit(match text(&block["type"]) {
                "text" if from_subagent => Event::Thought(text(&block["text"]).to_owned()),
                "text" => Event::Message(text(&block["text"]).to_owned()),
                "thinking" => Event::Thought(text(&block["thinking"]).to_owned()),
                "tool_use" => tool_call(block),
                _ => continue,
            });
        }
    }

    fn result(&mut self, result: &Value, talk: &mut Talk) {
        talk.emit(Event::Usage(self.meter.settle(result)));
        // A failed API call ends with the subtype `success` too.
        let succeeded = result["subtype"] == "success" && result["is_error"] == false;
        talk.emit(Event::Ended(if succeeded { Ok(()) } else { Err(self.failure(result)) }));
    }

    fn failure(&self, result: &Value) -> Failure {
        let errors = items(&result["errors"]).map(text).collect::<Vec<_>>().join("; ");
        let words = [text(&result["result"]), &errors, text(&result["subtype"])];
        let words = words.into_iter().find(|words| !words.is_empty()).unwrap_or_default();
        let (kind, words) = match (self.error.as_str(), result["api_error_status"].as_u64()) {
            _ if self.refusals >= REFUSALS_LIMIT => (FailureKind::BadCredentials, "HTTP 401"),
            ("authentication_failed", _) => (FailureKind::BadCredentials, words),
            ("billing_error", _) => (FailureKind::NoCredit, words),
            ("rate_limit", _) if self.limit.is_some() => (FailureKind::UsageLimit, words),
            ("rate_limit", _) => (FailureKind::RateLimit, words),
            ("server_error" | "overloaded", _) => (FailureKind::ModelUnavailable, words),
            (_, status @ Some(_)) => (failure::kind_of_status(status), words),
            (_, None) => (FailureKind::AgentFailed, words),
        };
        let reported = failure::reported(NAME, kind, words, CREDENTIALS_HINT);
        match kind {
            FailureKind::BadCredentials => {
                self.login.as_ref().and_then(BoundLogin::failure_if_replaced).unwrap_or(reported)
            }
            FailureKind::UsageLimit => {
                let reset = self.limit.as_ref().and_then(Value::as_i64);
                Failure { retry_after: reset.and_then(failure::time_until), ..reported }
            }
            _ => reported,
        }
    }
}

fn tool_call(block: &Value) -> Event {
    let (id, name, input) = (text(&block["id"]).to_owned(), text(&block["name"]).to_owned(), &block["input"]);
    if name == "Bash" {
        return Event::Command { id, command: text(&input["command"]).to_owned() };
    }
    let subject = SUBJECTS.iter().find_map(|field| input[field].as_str());
    Event::Tool { id, name, subject: subject.map_or_else(|| input.to_string(), str::to_owned) }
}

fn tool_result(block: &Value) -> Option<Event> {
    let id = block["tool_use_id"].as_str()?.to_owned();
    let output = match &block["content"] {
        Value::String(output) => output.clone(),
        parts => items(parts).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
    };
    Some(Event::Result { id, output, failed: block["is_error"] == true })
}

/// Counts tokens reply by reply, for an attempt that is cut off before Claude Code's own account arrives.
#[derive(Default)]
struct Meter {
    settled: Usage,
    /// A reply is reported several times with growing counts, and subagents' replies interleave.
    recent: VecDeque<(String, Usage)>,
}

impl Meter {
    const RECENT_LIMIT: usize = 64;

    fn observe(&mut self, reply: &str, usage: &Value) -> Usage {
        let fields = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let usage = tokens(usage, fields);
        // Where an event names no reply, it belongs to the latest.
        match self.recent.iter_mut().rfind(|(id, _)| id == reply || reply.is_empty()) {
            Some((_, known)) => *known = event::combine(*known, usage, u64::max),
            None => self.recent.push_back((reply.to_owned(), usage)),
        }
        if self.recent.len() > Self::RECENT_LIMIT {
            self.settled = self.recent.drain(..1).map(|(_, usage)| usage).fold(self.settled, event::add);
        }
        self.total()
    }

    /// `modelUsage` covers the whole process, subagents and side requests included. `usage` does not.
    fn settle(&mut self, result: &Value) -> Usage {
        let fields = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        let cost = Usage { cost_usd: result["total_cost_usd"].as_f64(), ..Usage::default() };
        if let Some(total) = models.map(|model| tokens(model, fields)).reduce(event::add) {
            *self = Self { settled: event::add(cost, total), recent: VecDeque::new() };
        }
        self.total()
    }

    fn total(&self) -> Usage {
        self.recent.iter().map(|(_, usage)| *usage).fold(self.settled, event::add)
    }
}

fn tokens(usage: &Value, fields: [&str; 4]) -> Usage {
    let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] = fields.map(|field| count(&usage[field]));
    Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd: None }
}
