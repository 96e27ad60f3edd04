//! Speaks the JSON-RPC of `codex app-server`: one thread, one turn.

use std::mem;

use jiff::{Timestamp, tz::Offset};
use longshore_proto::v1::{Failure, FailureKind};
use serde_json::{Value, json};

use super::{CREDENTIALS_HINT, NAME, item, meter::Meter, reset};
use crate::adapter::{
    event::{Event, count, text},
    failure,
    stream::{Protocol, Talk},
};

const STEER: &str = "turn/steer";

#[derive(Default)]
pub struct Codex {
    key: Option<String>,
    /// The request that starts or resumes the thread.
    opening: Value,
    prompt: String,
    /// The attempt's own thread. Subagents have others.
    thread: Value,
    /// The id of its turn, once that has begun.
    turn: Value,
    meter: Meter,
    /// When the last of the plan's exhausted windows resets.
    limit_resets: Option<i64>,
    /// The offset of the local times in Codex's messages.
    clock_offset: Option<Offset>,
}

/// For a method that is called once, whose name serves as the request's id.
pub fn request(method: &str, params: Value) -> Value {
    json!({"id": method, "method": method, "params": params})
}

pub fn initialize() -> Value {
    let client = json!({"name": "longshore", "version": env!("CARGO_PKG_VERSION")});
    // A thread's raw events are experimental. Their items would only repeat the conversation in the raw log.
    let capabilities = json!({"experimentalApi": true, "optOutNotificationMethods": ["rawResponseItem/completed"]});
    request("initialize", json!({"clientInfo": client, "capabilities": capabilities}))
}

pub fn initialized() -> Value {
    json!({"method": "initialized"})
}

impl Protocol for Codex {
    fn open(&mut self, talk: &mut Talk) {
        talk.send(&initialize());
    }

    fn steer(&mut self, id: &str, text: &str, talk: &mut Talk) -> bool {
        let input = json!([{"type": "text", "text": text}]);
        let params =
            json!({"threadId": self.thread, "expectedTurnId": self.turn, "clientUserMessageId": id, "input": input});
        let request = json!({"id": format!("{STEER} {id}"), "method": STEER, "params": params});
        self.turn.is_string().then(|| talk.send(&request)).is_some()
    }

    fn hear(&mut self, message: &Value, talk: &mut Talk) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), None) => self.notification(method, &message["params"], talk),
            (Some(method), Some(id)) => {
                talk.emit(Event::Notice(format!("declined {method}: nobody attends this agent")));
                talk.send(&json!({"id": id, "error": {"code": -32601, "message": "nobody attends this agent"}}));
            }
            // It came as the turn ended, and stays unheard.
            (None, Some(id)) if message["error"].is_object() && text(id).starts_with(STEER) => {
                talk.emit(Event::Notice(format!("a message is not taken in: {}", text(&message["error"]["message"]))));
            }
            (None, Some(id)) if message["error"].is_object() => {
                let kind =
                    if id == "account/login/start" { FailureKind::BadCredentials } else { FailureKind::AgentFailed };
                let words = text(&message["error"]["message"]);
                talk.emit(Event::Ended(Err(failure::reported(NAME, kind, words, CREDENTIALS_HINT))));
            }
            (None, Some(id)) => self.answer(text(id), &message["result"], talk),
            (None, None) => {}
        }
    }
}

impl Codex {
    pub fn new(token: String, opening: Value, prompt: String) -> Self {
        Self { key: Some(token), opening, prompt, ..Self::default() }
    }

    fn answer(&mut self, method: &str, result: &Value, talk: &mut Talk) {
        if method == "initialize" {
            talk.send(&initialized());
        }
        match method {
            "initialize" | "account/login/start" => talk.send(&match self.key.take() {
                Some(key) => request("account/login/start", json!({"type": "apiKey", "apiKey": key})),
                None => self.opening.take(),
            }),
            "thread/start" | "thread/resume" => {
                self.thread = result["thread"]["id"].clone();
                self.clock_offset = reset::clock_offset(&result["thread"]);
                let [model, conversation] = [&result["model"], &self.thread].map(|field| text(field).to_owned());
                talk.emit(Event::Started { model, conversation });
                let input = json!([{"type": "text", "text": mem::take(&mut self.prompt)}]);
                talk.send(&request("turn/start", json!({"threadId": self.thread, "input": input})));
            }
            _ => {}
        }
    }

    fn notification(&mut self, method: &str, params: &Value, talk: &mut Talk) {
        let own = params["threadId"] == self.thread;
        if own && matches!(method, "item/started" | "item/completed") {
            match text(&params["item"]["type"]) {
                "userMessage" => talk.inbox.taken(text(&params["item"]["clientId"])),
                "contextCompaction" => {}
                // The end of a command that an earlier reply began says nothing of what the model has had since.
                _ if method == "item/started" => talk.answered(),
                _ => {}
            }
        }
        let event = match method {
            "turn/started" if own => {
                self.turn = params["turn"]["id"].clone();
                None
            }
            "item/started" => item::call(&params["item"]),
            "item/completed" => item::completion(&params["item"], own),
            // A resumed thread begins with the total of its earlier turns.
            "thread/tokenUsage/updated" if own && params["turnId"] != self.turn => {
                self.meter.set_earlier(params);
                None
            }
            "rawResponse/completed" => Some(Event::Usage(self.meter.add_response(params))),
            "thread/tokenUsage/updated" => Some(Event::Usage(self.meter.set_total(params))),
            "account/rateLimits/updated" => {
                let windows = ["primary", "secondary"].map(|window| &params["rateLimits"][window]);
                let exhausted = windows.iter().filter(|window| count(&window["usedPercent"]) >= 100);
                self.limit_resets = exhausted.filter_map(|window| window["resetsAt"].as_i64()).max();
                None
            }
            "error" if params["willRetry"] == true => {
                let error = &params["error"];
                Some(Event::Retry(error["additionalDetails"].as_str().unwrap_or(text(&error["message"])).to_owned()))
            }
            "warning" => Some(Event::Notice(text(&params["message"]).to_owned())),
            "turn/completed" if own => {
                let turn = &params["turn"];
                Some(Event::Ended(if turn["status"] == "completed" { Ok(()) } else { Err(self.failure(turn)) }))
            }
            _ => None,
        };
        event.into_iter().for_each(|event| talk.emit(event));
    }

    fn failure(&self, turn: &Value) -> Failure {
        let words = turn["error"]["message"].as_str().unwrap_or("its turn was interrupted");
        let kind = match &turn["error"]["codexErrorInfo"] {
            // Each variant with fields is a failed request, and holds its status.
            Value::Object(variant) => {
                failure::kind_of_status(variant.values().find_map(|fields| fields["httpStatusCode"].as_u64()))
            }
            code => match text(code) {
                "unauthorized" => FailureKind::BadCredentials,
                // Only the words tell an empty account from a plan's limit, and a broken stream from other errors.
                "usageLimitExceeded" if words.starts_with("Quota exceeded") => FailureKind::NoCredit,
                "other" if words.starts_with("stream disconnected") => FailureKind::ModelUnavailable,
                "usageLimitExceeded" => FailureKind::UsageLimit,
                "rateLimitExceeded" => FailureKind::RateLimit,
                "serverOverloaded" | "internalServerError" | "flexUnavailable" => FailureKind::ModelUnavailable,
                code if code.ends_with("SpendLimitExceeded") => FailureKind::NoCredit,
                _ => FailureKind::AgentFailed,
            },
        };
        let retry_after = if kind == FailureKind::UsageLimit { self.time_until_reset(words) } else { None };
        Failure { retry_after, ..failure::reported(NAME, kind, words, CREDENTIALS_HINT) }
    }

    fn time_until_reset(&self, words: &str) -> Option<prost_types::Duration> {
        let in_words = || failure::time_until(reset::named_in(words, self.clock_offset?, Timestamp::now())?);
        self.limit_resets.and_then(failure::time_until).or_else(in_words)
    }
}
