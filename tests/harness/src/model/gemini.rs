//! Google's Gemini API.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Refusal, Reply, USAGE_LIMIT_RESETS_IN, USAGE_PER_REPLY as USAGE, tool, wire};

/// Of a reply's output tokens, so many are thoughts, which this API counts apart.
const THOUGHT_TOKENS: u64 = 5;

pub fn answer(reply: &Reply, model: &str, request: &Value) -> Response {
    let chunk =
        |part: Value| json!({"modelVersion": model, "candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let part = match reply {
        Reply::Refuse(refusal) => return refuse(*refusal),
        Reply::Cut | Reply::Stall => return wire::events(reply, vec![chunk(json!({"text": "Well"}))]),
        Reply::Say(text) => json!({"text": text}),
        Reply::Shell(_) | Reply::Call(..) => {
            let (name, args) = tool::call(reply, request);
            json!({"functionCall": {"name": name, "args": args}})
        }
    };
    // The prompt's count includes what is read from the cache. Nothing is billed as written to it.
    let prompt = USAGE.input_tokens + USAGE.cache_read_tokens;
    let mut last = chunk(part);
    last["candidates"][0]["finishReason"] = "STOP".into();
    last["usageMetadata"] = json!({
        "promptTokenCount": prompt,
        "cachedContentTokenCount": USAGE.cache_read_tokens,
        "candidatesTokenCount": USAGE.output_tokens - THOUGHT_TOKENS,
        "thoughtsTokenCount": THOUGHT_TOKENS,
        "totalTokenCount": prompt + USAGE.output_tokens,
    });
    wire::events(reply, vec![last])
}

/// Gemini CLI asks on the side which model suits a prompt. That is billed a little input, and is no part of a script.
pub fn aside() -> Response {
    let text = json!({"complexity_reasoning": "scripted", "complexity_score": 100}).to_string();
    let content = json!({"role": "model", "parts": [{"text": text}]});
    let candidate = json!({"content": content, "finishReason": "STOP"});
    Json(json!({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 9}})).into_response()
}

/// Gemini CLI sends no id, so a conversation is known by its first prompt.
pub fn conversation(request: &Value) -> Option<String> {
    let parts = request["contents"].as_array()?.iter().filter_map(|turn| turn["parts"].as_array()).flatten();
    let prompt = parts.filter_map(|part| part["text"].as_str()).find(|text| !text.starts_with("<session_context>"))?;
    let mut hasher = DefaultHasher::new();
    prompt.hash(&mut hasher);
    Some(format!("{:x}", hasher.finish()))
}

fn refuse(refusal: Refusal) -> Response {
    let detail = |kind: &str, mut fields: Value| {
        fields["@type"] = format!("type.googleapis.com/google.rpc.{kind}").into();
        fields
    };
    let quota = |id: &str, seconds: i64| {
        let quota = detail("QuotaFailure", json!({"violations": [{"quotaId": id}]}));
        vec![quota, detail("RetryInfo", json!({"retryDelay": format!("{seconds}s")}))]
    };
    let daily = |seconds| quota("GenerateRequestsPerDayPerProjectPerModel", seconds);
    const EXHAUSTED: &str = "RESOURCE_EXHAUSTED";
    const OVER_QUOTA: &str = "You exceeded your current quota";
    let (code, status, message, details) = match refusal {
        Refusal::BadKey => {
            let reason = detail("ErrorInfo", json!({"reason": "API_KEY_INVALID", "domain": "googleapis.com"}));
            (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.", vec![reason])
        }
        Refusal::RateLimit => (429, EXHAUSTED, OVER_QUOTA, quota("GenerateRequestsPerMinutePerProjectPerModel", 1)),
        Refusal::UsageLimit => (429, EXHAUSTED, OVER_QUOTA, daily(USAGE_LIMIT_RESETS_IN)),
        Refusal::BareUsageLimit(seconds) => (429, EXHAUSTED, OVER_QUOTA, daily(seconds)),
        Refusal::NoCredit => (429, EXHAUSTED, "Your project has exceeded its monthly spending cap", vec![]),
        Refusal::Overloaded => (503, "UNAVAILABLE", "The model is overloaded", vec![]),
        Refusal::UnknownModel => (404, "NOT_FOUND", "No such model", vec![]),
    };
    let error = json!({"code": code, "status": status, "message": message, "details": details});
    wire::error(code, &[], &json!({"error": error}))
}
