//! How long a server says to wait.

use std::time::Duration;

use hyper::HeaderMap;
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser, tz::TimeZone};
use serde_json::Value;

use super::{PATIENCE, list};

/// Google's daily quotas begin anew at midnight there.
const PACIFIC: &str = "PST8PDT,M3.2.0,M11.1.0";

struct Reply<'a> {
    headers: &'a HeaderMap,
    error: &'a Value,
    /// By the server's clock, so that the worker's may be wrong.
    now: Timestamp,
}

/// Whether Google's error names a quota for a day.
pub fn is_daily(error: &Value) -> bool {
    let violations = list(&error["details"]).flat_map(|detail| list(&detail["violations"]));
    violations.filter_map(|violation| violation["quotaId"].as_str()).any(|id| id.contains("PerDay"))
}

/// A plan's reset comes first, since the advice to retry that goes with it may be for a few seconds.
pub fn wait(of_plan: bool, headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let now = headers.get("date").and_then(|date| http_date(date.to_str().ok()?)).unwrap_or_else(Timestamp::now);
    let reply = Reply { headers, error, now };
    let told = reply.plans_reset().filter(|_| of_plan).or_else(|| reply.advice());
    told.or_else(|| reply.empty_buckets()).or_else(|| reply.in_words())
}

impl Reply<'_> {
    fn plans_reset(&self) -> Option<Duration> {
        let unix = |seconds| self.until(Timestamp::from_second(seconds).ok()?);
        let in_header = |name: &str| unix(self.header(name)?.parse().ok()?);
        let codex = |window| {
            let used: f64 = self.header(&format!("x-codex-{window}-used-percent"))?.parse().ok()?;
            in_header(&format!("x-codex-{window}-reset-at")).filter(|_| used >= 100.0)
        };
        let midnight = || {
            let tomorrow = self.now.to_zoned_datetime(TimeZone::posix(PACIFIC).ok()?).tomorrow().ok()?;
            self.until(tomorrow.start_of_day().ok()?.timestamp()).filter(|_| is_daily(self.error))
        };
        in_header("anthropic-ratelimit-unified-reset")
            .or_else(|| unix(self.error["resets_at"].as_i64()?))
            .or_else(|| self.error["resets_in_seconds"].as_u64().map(Duration::from_secs))
            .or_else(|| codex("primary").max(codex("secondary")))
            .or_else(|| self.advice().filter(|wait| *wait > PATIENCE))
            .or_else(midnight)
    }

    fn advice(&self) -> Option<Duration> {
        let number = |name, unit: f64| Duration::try_from_secs_f64(self.header(name)?.parse::<f64>().ok()? * unit).ok();
        number("retry-after-ms", 0.001)
            .or_else(|| number("retry-after", 1.0))
            .or_else(|| self.until(http_date(self.header("retry-after")?)?))
            .or_else(|| list(&self.error["details"]).find_map(|detail| span(detail["retryDelay"].as_str()?)))
    }

    /// Until the last of those with nothing left is full again.
    fn empty_buckets(&self) -> Option<Duration> {
        let empty = self.headers.iter().filter(|(name, left)| name.as_str().contains("ratelimit") && *left == "0");
        let resets = empty.filter_map(|(name, _)| self.header(&name.as_str().replace("remaining", "reset")));
        resets.filter_map(|reset| span(reset).or_else(|| self.until(reset.parse().ok()?))).max()
    }

    /// All that OpenAI says within a stream.
    fn in_words(&self) -> Option<Duration> {
        let (_, rest) = self.error["message"].as_str()?.split_once("ry again in ")?;
        span(rest.split(". ").next()?.trim_end_matches('.'))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn until(&self, time: Timestamp) -> Option<Duration> {
        time.duration_since(self.now).try_into().ok()
    }
}

fn http_date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(text).ok()
}

/// Such as `6m0s` or `38.9s`.
fn span(text: &str) -> Option<Duration> {
    text.parse::<SignedDuration>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use jiff::fmt::rfc2822::DateTimePrinter;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn headers(now: Timestamp, others: &[(&str, String)]) -> HeaderMap {
        let all = others.iter().cloned().chain([("date", date(now))]);
        all.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    fn date(time: Timestamp) -> String {
        DateTimePrinter::new().timestamp_to_rfc9110_string(&time).unwrap()
    }

    fn times() -> impl Strategy<Value = Timestamp> {
        (0..4_000_000_000_i64).prop_map(|second| Timestamp::from_second(second).unwrap())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_way_to_name_a_reset_gives_the_same_wait(now in times(), seconds in 1..700_000_u64) {
            let (expected, none) = (Duration::from_secs(seconds), || Value::Null);
            let (then, span) = (now + expected, format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60));
            let bucket = |left, reset, value| vec![(left, "0".to_owned()), (reset, value)];
            for (others, error) in [
                (vec![("retry-after", seconds.to_string())], none()),
                (vec![("retry-after", date(then))], none()),
                (vec![("anthropic-ratelimit-unified-reset", then.as_second().to_string())], none()),
                (bucket("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens", span.clone()), none()),
                (bucket("anthropic-ratelimit-tokens-remaining", "anthropic-ratelimit-tokens-reset", then.to_string()), none()),
                (vec![], json!({"resets_at": then.as_second()})),
                (vec![], json!({"resets_in_seconds": seconds})),
                (vec![], json!({"details": [{"retryDelay": format!("{seconds}s")}]})),
                (vec![], json!({"message": format!("Used 3. Please try again in {span}. Visit us.")})),
            ] {
                assert_eq!(wait(true, &headers(now, &others), &error), Some(expected), "{others:?} {error}");
            }
        }

        #[test]
        fn a_daily_quota_ends_at_the_next_midnight_on_the_pacific_coast(now in times()) {
            let error = json!({"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]});
            let wait = wait(true, &headers(now, &[]), &error).unwrap();
            assert!(!wait.is_zero() && wait.as_secs() <= 25 * 3600);
            assert!([7 * 3600, 8 * 3600].contains(&((now + wait).as_second() % 86_400)));
        }

        #[test]
        fn a_time_that_is_negative_past_or_no_time_names_no_wait(now in times(), value in "-[1-9][0-9]{0,20}[smh]?|NaN|inf|1e400|[a-z .]{0,8}") {
            let names = ["retry-after", "retry-after-ms", "anthropic-ratelimit-unified-reset", "x-ratelimit-reset-tokens"];
            let mut others = names.map(|name| (name, value.clone())).to_vec();
            others.push(("x-ratelimit-remaining-tokens", "0".into()));
            let error = json!({"resets_at": now.as_second() - 1, "message": format!("Try again in {value}")});
            assert_eq!(wait(true, &headers(now, &others), &error), None);
        }
    }
}
