//! The primary limit, which REST and GraphQL each have, and the secondary one.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Outcome, refusal};
use crate::hosting::{Reply, Request};

pub struct Limits {
    pub hourly: u64,
    /// When `used` starts again from nothing.
    pub reset: Timestamp,
    /// By resource: `core` or `graphql`. A "not modified" does not count.
    pub used: BTreeMap<&'static str, u64>,
    /// While it is set, every request hits the secondary limit, with this `retry-after` if any.
    pub secondary: Option<Option<u64>>,
}

const HOUR: SignedDuration = SignedDuration::from_hours(1);

impl Default for Limits {
    fn default() -> Self {
        Self { hourly: 5000, reset: Timestamp::now() + HOUR, used: BTreeMap::new(), secondary: None }
    }
}

impl Limits {
    pub(super) fn admit(&mut self, request: &Request) -> Outcome<()> {
        if Timestamp::now().as_second() >= self.reset.as_second() {
            (self.reset, self.used) = (Timestamp::now() + HOUR, BTreeMap::new());
        }
        if let Some(retry_after) = self.secondary {
            let reply = refusal(
                403,
                "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
            );
            return Err(retry_after.into_iter().fold(reply, |reply, seconds| reply.header("retry-after", seconds)));
        }
        let message = "API rate limit exceeded for user ID 1.";
        match resource(request) {
            resource if *self.used.entry(resource).or_default() < self.hourly => Ok(()),
            "graphql" => Err(Reply::json(200, &json!({"errors": [{"type": "RATE_LIMITED", "message": message}]}))),
            _ => Err(refusal(403, message)),
        }
    }

    pub(super) fn count(&mut self, request: &Request, reply: Reply) -> Reply {
        let used = self.used.entry(resource(request)).or_default();
        *used += u64::from(reply.status != 304);
        reply
            .header("x-ratelimit-limit", self.hourly)
            .header("x-ratelimit-remaining", self.hourly.saturating_sub(*used))
            .header("x-ratelimit-used", *used)
            .header("x-ratelimit-reset", self.reset.as_second())
            .header("x-ratelimit-resource", resource(request))
    }
}

fn resource(request: &Request) -> &'static str {
    if request.url.path() == "/api/graphql" { "graphql" } else { "core" }
}
