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
const NO_CREDIT_IN_WORDS: [&str; 6] = [
    "Gemini API free tier is not available",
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
        self.record(if status.is_success() { None } else { Denial::read(Some(status), headers, body) }, None);
    }

    /// For an error that has no status, since its reply began as a success. `before` is the refusal that stood until then.
    pub(super) fn hear_within_reply(&self, body: &[u8], before: Option<&Denial>) {
        if let Some(denial) = Denial::read(None, &HeaderMap::new(), body) {
            self.record(Some(denial), before);
        }
    }

    fn record(&self, mut new: Option<Denial>, before: Option<&Denial>) {
        self.0.send_if_modified(|last| {
            if let Some((new, last)) =
                new.as_mut().zip(last.as_ref().or(before)).filter(|(new, last)| new.kind == last.kind)
            {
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
    fn read(status: Option<StatusCode>, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        // Google puts an error in a list where the call asked for a list of chunks.
        let error = &json.get(0).unwrap_or(&json)["error"];
        let reasons = list(&error["details"]).map(|detail| &detail["reason"]);
        let codes = [&error["type"], &error["code"], &error["details"]["error_code"]].into_iter().chain(reasons);
        let codes: Vec<_> = codes.filter_map(Value::as_str).collect();
        let status = status.or_else(|| implied_status(error, &codes))?;
        let words = error["message"].as_str().map_or_else(|| format!("HTTP {status}"), str::to_owned);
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
            403 if words.starts_with("Your API key was reported as leaked") => (FailureKind::BadCredentials, true),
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

/// The one that the error would have had by itself. Google's code is that status.
fn implied_status(error: &Value, codes: &[&str]) -> Option<StatusCode> {
    // OpenAI's code is narrower than its type, and comes after it.
    let named = codes.iter().rev().find_map(|code| match *code {
        "authentication_error" => Some(401),
        "permission_error" => Some(403),
        "rate_limit_error" | "rate_limit_exceeded" | "slow_down" | "usage_limit_reached" => Some(429),
        "overloaded_error" | "server_is_overloaded" | "service_unavailable_error" => Some(503),
        "api_error" | "server_error" | "timeout_error" => Some(500),
        _ => None,
    });
    let given = error["code"].as_u64().and_then(|code| code.try_into().ok());
    StatusCode::from_u16(given.filter(|code| (400..600).contains(code)).or(named).unwrap_or(400)).ok()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
