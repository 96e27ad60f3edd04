//! What a JSON-RPC error or a turn's stop reason amounts to.

use super::schema::{Error, ErrorCode, StopReason};
use longshore_proto::v1::{Failure, FailureKind};
use serde_json::Value;

use super::session::Dialect;
use crate::adapter::{event::text, failure};

pub fn of_error(error: &Value, dialect: &Dialect) -> Failure {
    let Ok(Error { code, message, data, .. }) = serde_json::from_value(error.clone()) else {
        return broken(dialect, &format!("it answered with the error {error}"));
    };
    let data = data.unwrap_or_default();
    // The protocol types only a missing login. Claude's agent adds a kind, and Gemini CLI gives the HTTP status.
    let kind = match (code, text(&data["errorKind"])) {
        (ErrorCode::AuthRequired, _) | (_, "authentication_failed") => FailureKind::BadCredentials,
        (_, "billing_error") => FailureKind::NoCredit,
        (_, "rate_limit") => FailureKind::RateLimit,
        (_, "server_error" | "overloaded") => FailureKind::ModelUnavailable,
        // Google refuses a key with the status of any bad request.
        (ErrorCode::Other(400), _) if message.contains("API_KEY_INVALID") => FailureKind::BadCredentials,
        (ErrorCode::Other(status @ 400..600), _) => failure::kind_of_status(status.try_into().ok()),
        _ => FailureKind::AgentFailed,
    };
    // Gemini CLI may quote the server's whole error.
    let quoted: Value = message.parse().unwrap_or_default();
    let words = data["details"].as_str().or(quoted["error"]["message"].as_str());
    let words = words.unwrap_or(message.trim_start_matches("Internal error: "));
    failure::reported(dialect.name, kind, words, dialect.credentials_hint)
}

pub fn of_stop(reason: StopReason, dialect: &Dialect) -> Result<(), Failure> {
    let words = match reason {
        StopReason::EndTurn => return Ok(()),
        StopReason::MaxTokens => "its model ran out of tokens",
        StopReason::MaxTurnRequests => "it made too many requests in one turn, or went round in a loop",
        StopReason::Refusal => "its model refused to go on",
        _ => "its turn was cut short",
    };
    Err(broken(dialect, words))
}

pub fn broken(dialect: &Dialect, words: &str) -> Failure {
    failure::reported(dialect.name, FailureKind::AgentFailed, words, dialect.credentials_hint)
}
