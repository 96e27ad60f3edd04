//! What a model's server means by an error, in Anthropic's, OpenAI's or Google's words. The gateway sees it
//! first-hand, whereas a program may word it vaguely, report success, or sleep on it in silence.

mod reset;
#[cfg(test)]
mod tests;

use std::time::Duration;

use hyper::{HeaderMap, StatusCode};
use longshore_proto::v1::FailureKind;
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::Refusal;

/// A program may ride out a rate limit for this long. Past it, the queue waits instead, which takes no slot.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_WORDS: usize = 500;

const NO_CREDIT: [&str; 6] = [
    "BILLING_DISABLED",
    "billing_error",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "organization_usage_limit_exceeded",
];
/// These come with no code of their own. An error may quote the request, so only its start counts.
const NO_CREDIT_IN_WORDS: [&str; 5] = [
    "Your billing account has exceeded its",
    "Your project has exceeded its",
    "Your credit balance is too low",
    "You have reached your specified",
    "Your prepayment",
];

#[derive(Clone, Debug)]
pub struct Denial {
    pub kind: FailureKind,
    pub words: String,
    /// When the server takes calls again, if it says.
    pub until: Option<Instant>,
    /// Whether the account's other calls would fare the same.
    pub of_account: bool,
    /// No program should try again.
    pub is_final: bool,
    /// When this run of refusals began.
    since: Instant,
}

/// The last answer to one program's calls, if that was a refusal.
#[derive(Default)]
pub struct Denials(watch::Sender<Option<Denial>>);

impl Denials {
    pub fn last(&self) -> Option<Denial> {
        self.0.borrow().clone()
    }

    /// Waits for one that is final.
    pub async fn final_one(&self) -> Denial {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(denial) = self.last().filter(|denial| denial.is_final) {
                return denial;
            }
            // The sender is `self`, so it cannot be gone.
            let _ = changes.changed().await;
        }
    }

    /// After a final refusal, nothing more goes to the server.
    pub(super) fn check(&self) -> Result<(), Refusal> {
        let denial = self.last().filter(|denial| denial.is_final);
        denial.map_or(Ok(()), |denial| Err(Refusal(StatusCode::TOO_MANY_REQUESTS, denial.words)))
    }

    /// The gateway's own answer, where it could not reach the server.
    pub(super) fn hear_silence(&self, cause: &str) {
        let body = json!({"error": {"message": cause}}).to_string();
        self.hear(StatusCode::BAD_GATEWAY, &HeaderMap::new(), body.as_bytes());
    }

    /// `body` is that of an error, without any secret.
    pub(super) fn hear(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) {
        let mut new = if status.is_success() { None } else { Denial::read(status, headers, body) };
        self.0.send_if_modified(|last| {
            if let Some((new, last)) = new.as_mut().zip(last.as_ref()).filter(|(new, last)| new.kind == last.kind) {
                new.since = last.since;
                new.is_final |= new.kind == FailureKind::RateLimit && new.since.elapsed() > 2 * PATIENCE;
            }
            let stands = last.as_ref().is_some_and(|last| last.is_final);
            if !stands {
                *last = new;
            }
            !stands && last.is_some()
        });
    }
}

impl Denial {
    fn read(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        // Google puts an error in a list where the call asked for a list of chunks.
        let error = &json.get(0).unwrap_or(&json)["error"];
        let words = error["message"].as_str().map_or_else(|| format!("HTTP {status}"), str::to_owned);
        let reasons = list(&error["details"]).map(|detail| &detail["reason"]);
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]].into_iter().chain(reasons);
        let codes: Vec<_> = codes.filter_map(Value::as_str).collect();
        let is_spent = codes.iter().any(|code| NO_CREDIT.contains(code) || code.ends_with("_spend_limit_exceeded"))
            || NO_CREDIT_IN_WORDS.iter().any(|start| words.starts_with(start));
        let is_plans = codes.contains(&"usage_limit_reached")
            || headers.get("anthropic-ratelimit-unified-status").is_some_and(|status| status == "rejected")
            || reset::is_daily(error);
        let (kind, of_account) = match status.as_u16() {
            402 => (FailureKind::NoCredit, true),
            400 | 403 | 429 if is_spent => (FailureKind::NoCredit, true),
            401 => (FailureKind::BadCredentials, true),
            400 if codes.contains(&"API_KEY_INVALID") => (FailureKind::BadCredentials, true),
            // It may be just the model that one task has asked for.
            403 => (FailureKind::BadCredentials, false),
            429 if is_plans => (FailureKind::UsageLimit, true),
            429 => (FailureKind::RateLimit, !words.starts_with("Request too large")),
            503 | 529 => (FailureKind::ModelUnavailable, true),
            408 | 500.. => (FailureKind::ModelUnavailable, false),
            _ => return None,
        };
        let wait = match kind {
            FailureKind::BadCredentials | FailureKind::NoCredit => None,
            _ => reset::wait(kind == FailureKind::UsageLimit, headers, error),
        };
        // A program with a login of its own answers a 401 by renewing that.
        let is_final = matches!(kind, FailureKind::NoCredit | FailureKind::UsageLimit) || wait > Some(PATIENCE);
        let (words, since) = (words.chars().take(MAX_WORDS).collect(), Instant::now());
        Some(Self { kind, words, until: wait.and_then(|wait| since.checked_add(wait)), of_account, is_final, since })
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
