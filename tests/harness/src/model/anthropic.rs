//! Anthropic's Messages API.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Refusal, Reply, USAGE_LIMIT_RESETS_IN, USAGE_PER_REPLY as USAGE, tool, wire};

pub fn answer(reply: &Reply, request: &Value) -> Response {
    let (block, stop_reason) = match reply {
        Reply::Refuse(refusal) => return refuse(*refusal),
        Reply::Shell(_) | Reply::Call(..) => {
            let (name, input) = tool::call(reply, request);
            (json!({"type": "tool_use", "id": wire::id("toolu"), "name": name, "input": input}), "tool_use")
        }
        Reply::Say(text) => (json!({"type": "text", "text": text}), "end_turn"),
        Reply::Cut | Reply::Stall => return wire::events(reply, vec![start(request)]),
    };
    // After a broken stream, Claude Code may ask for the reply in one piece.
    if request["stream"] != true {
        return Json(message(request, &[block], Some(stop_reason), USAGE.output_tokens)).into_response();
    }

    let mut empty = block.clone();
    let delta = match reply {
        Reply::Shell(_) | Reply::Call(..) => {
            let input = std::mem::replace(&mut empty["input"], json!({}));
            json!({"type": "input_json_delta", "partial_json": input.to_string()})
        }
        _ => json!({"type": "text_delta", "text": std::mem::replace(&mut empty["text"], json!(""))}),
    };
    let usage = json!({"output_tokens": USAGE.output_tokens});
    let events = vec![
        start(request),
        json!({"type": "content_block_start", "index": 0, "content_block": empty}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    wire::events(reply, events)
}

fn start(request: &Value) -> Value {
    json!({"type": "message_start", "message": message(request, &[], None, 1)})
}

fn message(request: &Value, content: &[Value], stop_reason: Option<&str>, output_tokens: u64) -> Value {
    json!({
        "type": "message",
        "id": wire::id("msg"),
        "model": request["model"],
        "role": "assistant",
        "content": content,
        "stop_reason": stop_reason,
        "usage": {
            "input_tokens": USAGE.input_tokens,
            "output_tokens": output_tokens,
            "cache_read_input_tokens": USAGE.cache_read_tokens,
            "cache_creation_input_tokens": USAGE.cache_write_tokens,
        },
    })
}

fn refuse(refusal: Refusal) -> Response {
    let (wait, reset) = (USAGE_LIMIT_RESETS_IN.to_string(), wire::from_now(USAGE_LIMIT_RESETS_IN).to_string());
    let limit = [
        ("retry-after", wait.as_str()),
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
        ("anthropic-ratelimit-unified-reset", reset.as_str()),
    ];
    let (status, headers, kind, message): (_, &[_], _, _) = match refusal {
        Refusal::BadKey => (401, &[], "authentication_error", "The key is not valid"),
        Refusal::RateLimit => (429, &[("retry-after", "1")], "rate_limit_error", "Too many requests a minute"),
        Refusal::BareUsageLimit(_) => (429, &[], "rate_limit_error", "The plan is used up"),
        Refusal::UsageLimit => (429, &limit, "rate_limit_error", "The plan is used up"),
        // Claude Code recognises this error by its words.
        Refusal::NoCredit => (400, &[], "invalid_request_error", "Your credit balance is too low"),
        Refusal::Overloaded => (529, &[], "overloaded_error", "Overloaded"),
        Refusal::UnknownModel => (404, &[], "not_found_error", "model: no such model"),
    };
    wire::error(status, headers, &json!({"type": "error", "error": {"type": kind, "message": message}}))
}
