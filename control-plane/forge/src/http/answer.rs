//! Reading what a forge answered: its data, its refusal, and its limits.

use std::{fmt::Display, time::Duration};

use bytes::Bytes;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use longshore_rules::text;
use reqwest::{StatusCode, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::{Error, Result};

/// What GitHub asks for when it names no time.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);
/// No forge's window is longer, so one wrong header stops a connection no longer than this.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(unreadable)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// This body, with the headers that came with the "not modified".
    pub(super) fn revalidated(mut self, fresh: Self) -> Self {
        self.headers.extend(fresh.headers);
        self
    }

    /// How long the forge wants to be left alone, also when this request was its last success.
    pub(super) fn pause(&self) -> Option<Duration> {
        let limit = |name: &str| -> Option<i64> {
            self.header(&format!("x-ratelimit-{name}")).or(self.header(&format!("ratelimit-{name}")))?.parse().ok()
        };
        let date = |text: &str| Some(DateTimeParser::new().parse_timestamp(text).ok()?.as_second());
        // The forge's own clock, since ours may differ.
        let now = self.header("date").and_then(date).unwrap_or_else(|| Timestamp::now().as_second());
        let asked = self.header("retry-after").filter(|_| matches!(self.status.as_u16(), 403 | 429 | 503));
        let asked = asked.and_then(|text| text.parse().ok().or_else(|| Some(date(text)? - now)));
        let spent = limit("remaining") == Some(0);
        let told = self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.status == StatusCode::FORBIDDEN && self.message().to_lowercase().contains("rate limit"));
        match asked.or(limit("reset").filter(|_| spent).map(|reset| reset.saturating_sub(now))) {
            Some(seconds) => Some(Duration::from_secs(seconds.max(1).unsigned_abs()).min(MAX_PAUSE)),
            None => (spent || told).then_some(DEFAULT_PAUSE),
        }
    }

    /// As [`Self::pause`], for a success whose body says that a limit is reached.
    pub(crate) fn pause_when_limited(&self) -> Duration {
        Self { status: StatusCode::TOO_MANY_REQUESTS, ..self.clone() }.pause().unwrap_or(DEFAULT_PAUSE)
    }

    pub(super) fn failure(&self, url: &Url, token: Option<&str>) -> Error {
        let message = match token.filter(|token| !token.is_empty()) {
            Some(token) => self.message().replace(token, "***"),
            None => self.message(),
        };
        let message = text::line(&message, 500);
        match (self.status.as_u16(), self.pause()) {
            (403 | 429, Some(wait)) => Error::RateLimited { wait },
            // Plane forbids a key that it does not know.
            (403, _) if message == "Given API token is not valid" => Error::BadCredentials(message),
            (401, _) => Error::BadCredentials(message),
            (404 | 410, _) => Error::NotFound(url.path().to_owned()),
            (408 | 500.., _) => Error::Transient(message),
            (status, _) => Error::Refused { status, message },
        }
    }

    /// Every text under the keys where forges explain themselves, or else the status.
    fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        let keys = ["message", "errorMessages", "errors", "error", "error_description", "detail"];
        let mut said: Vec<_> = keys.iter().flat_map(|key| texts(&body[key])).collect();
        // Plane explains a bad field under that field's name.
        if said.is_empty() && self.status == StatusCode::BAD_REQUEST {
            said = texts(&body);
        }
        if said.is_empty() { self.status.to_string() } else { said.join("; ") }
    }
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text],
        Value::Array(list) => list.iter().flat_map(texts).collect(),
        Value::Object(map) => map.get("message").map_or_else(|| map.values().flat_map(texts).collect(), texts),
        _ => Vec::new(),
    }
}

/// Decodes each item alone, and leaves out a null or one that does not fit. So where a missing item would
/// mislead, as a failed check's would, `T` should make every field optional.
pub fn items<T: DeserializeOwned>(list: Vec<Value>) -> Vec<T> {
    let decode = |item| {
        serde_json::from_value(item)
            .inspect_err(|error| tracing::warn!("left out an item of a forge's list: {error}"))
            .ok()
    };
    list.into_iter().filter(|item| !item.is_null()).filter_map(decode).collect()
}

pub(crate) fn unreadable(why: impl Display) -> Error {
    Error::Transient(format!("its answer cannot be read: {}", text::line(&why.to_string(), 200)))
}

#[cfg(test)]
mod tests {
    use jiff::fmt::rfc2822::DateTimePrinter;
    use proptest::prelude::*;

    use super::*;

    fn pause(headers: &[(&str, String)]) -> Option<Duration> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Answer { status: StatusCode::TOO_MANY_REQUESTS, headers, body: Bytes::new() }.pause()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_way_to_name_a_reset_gives_the_same_pause(now in 100..4_000_000_000_i64, wait in -100..5000_i64) {
            let date = |second| {
                DateTimePrinter::new().timestamp_to_rfc9110_string(&Timestamp::from_second(second).unwrap()).unwrap()
            };
            let reset = (now + wait).to_string();
            for mut headers in [
                vec![("retry-after", wait.to_string())],
                vec![("retry-after", date(now + wait))],
                vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset.clone())],
                vec![("ratelimit-remaining", "0".into()), ("ratelimit-reset", reset.clone())],
            ] {
                headers.push(("date", date(now)));
                assert_eq!(pause(&headers), Some(Duration::from_secs(wait.clamp(1, 3600).unsigned_abs())), "{headers:?}");
            }
        }

        #[test]
        fn no_header_gives_a_pause_of_nothing_or_over_an_hour(values in prop::array::uniform3("-?[0-9]{0,20}|[ -~]{0,12}")) {
            let names = ["retry-after", "x-ratelimit-reset", "date"];
            let headers: Vec<_> = names.into_iter().zip(values).chain([("x-ratelimit-remaining", "0".into())]).collect();
            assert!((Duration::from_secs(1)..=MAX_PAUSE).contains(&pause(&headers).unwrap()));
        }
    }
}
