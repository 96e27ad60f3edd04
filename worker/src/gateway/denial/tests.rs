use FailureKind::{BadCredentials, ModelUnavailable, NoCredit, RateLimit, UsageLimit};

use super::*;

/// 1,782,907,200 in Unix time, and five in the morning on the Pacific coast.
const NOW: &str = "Wed, 01 Jul 2026 12:00:00 GMT";

type Headers<'a> = &'a [(&'static str, &'static str)];

fn hear(denials: &Denials, status: u16, headers: Headers<'_>, error: &Value) {
    let headers =
        headers.iter().chain(&[("date", NOW)]).map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    denials.hear(status.try_into().unwrap(), &headers.collect(), json!({"error": error}).to_string().as_bytes());
}

fn read(status: u16, headers: Headers<'_>, error: Value) -> Option<Denial> {
    let denials = Denials::default();
    hear(&denials, status, headers, &error);
    denials.last()
}

#[test]
fn each_vendors_refusals_are_told_apart() {
    let reason = |reason| json!({"details": [{"reason": reason}]});
    for (status, error, expected) in [
        (401, json!({"type": "authentication_error"}), Some((BadCredentials, true, false))),
        (400, reason("API_KEY_INVALID"), Some((BadCredentials, true, false))),
        (403, json!({"type": "permission_error"}), Some((BadCredentials, false, false))),
        (403, json!({"message": "Your API key was reported as leaked."}), Some((BadCredentials, true, false))),
        (
            400,
            json!({"message": "Gemini API free tier is not available in your country."}),
            Some((NoCredit, true, true)),
        ),
        (402, Value::Null, Some((NoCredit, true, true))),
        (400, json!({"message": "Your credit balance is too low to access the API"}), Some((NoCredit, true, true))),
        (400, json!({"message": "You have reached your specified API usage limits"}), Some((NoCredit, true, true))),
        (429, json!({"details": {"error_code": "enforced_spend_limit_reached"}}), Some((NoCredit, true, true))),
        (429, json!({"message": "Your project has exceeded its monthly spending cap"}), Some((NoCredit, true, true))),
        (429, json!({"type": "insufficient_quota"}), Some((NoCredit, true, true))),
        (429, json!({"code": "project_spend_limit_exceeded"}), Some((NoCredit, true, true))),
        (429, json!({"type": "usage_limit_reached"}), Some((UsageLimit, true, true))),
        (429, json!({"status": "RESOURCE_EXHAUSTED"}), Some((RateLimit, true, false))),
        (429, json!({"message": "Request too large for this model"}), Some((RateLimit, false, false))),
        (529, json!({"type": "overloaded_error"}), Some((ModelUnavailable, true, false))),
        (500, json!("not an object"), Some((ModelUnavailable, false, false))),
        (400, json!({"message": "no such model: Your credit balance is too low"}), None),
        (404, json!({"type": "not_found_error"}), None),
    ] {
        let found = read(status, &[], error.clone()).map(|it| (it.kind, it.of_account, it.is_final));
        assert_eq!(found, expected, "{status} {error}");
    }
}

#[test]
fn an_error_within_a_reply_counts_as_the_status_of_its_code() {
    for (code, kind) in [
        ("slow_down", Some(RateLimit)),
        ("server_is_overloaded", Some(ModelUnavailable)),
        ("service_unavailable_error", Some(ModelUnavailable)),
        ("credit_balance_exhausted", Some(NoCredit)),
        ("organization_spend_limit_exceeded", Some(NoCredit)),
        ("context_length_exceeded", None),
    ] {
        let body = json!({"error": {"code": code}}).to_string();
        assert_eq!(Denial::read(None, &HeaderMap::new(), body.as_bytes()).map(|it| it.kind), kind, "{code}");
    }
}

#[test]
fn the_reset_is_read_by_the_servers_clock() {
    let quota = |id| json!({"details": [{"violations": [{"quotaId": id}]}, {"retryDelay": "38.5s"}]});
    let plan = || json!({"type": "usage_limit_reached"});
    let unified = [
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-reset", "1782914400"),
        ("retry-after", "5"),
    ];
    let windows = [
        ("x-codex-primary-used-percent", "100"),
        ("x-codex-primary-reset-at", "1782907800"),
        ("x-codex-secondary-used-percent", "40"),
        ("x-codex-secondary-reset-at", "1783000000"),
    ];
    let buckets = [
        ("x-ratelimit-remaining-requests", "9"),
        ("x-ratelimit-reset-requests", "1h"),
        ("x-ratelimit-remaining-tokens", "0"),
        ("x-ratelimit-reset-tokens", "6m0s"),
    ];
    let bucket =
        [("anthropic-ratelimit-tokens-remaining", "0"), ("anthropic-ratelimit-tokens-reset", "2026-07-01T12:00:20Z")];
    let cases: [(Headers<'_>, _, _, _); 13] = [
        (&unified, Value::Null, UsageLimit, Some(7200)),
        (&windows, plan(), UsageLimit, Some(600)),
        (&[], json!({"type": "usage_limit_reached", "resets_at": 1_782_907_500}), UsageLimit, Some(300)),
        (&[], quota("GenerateRequestsPerDayPerProjectPerModel"), UsageLimit, Some(19 * 3600)),
        (&[], plan(), UsageLimit, None),
        (&[], quota("GenerateRequestsPerMinutePerProjectPerModel"), RateLimit, Some(38)),
        (&[("retry-after", "Wed, 01 Jul 2026 13:00:00 GMT")], Value::Null, RateLimit, Some(3600)),
        (&buckets, Value::Null, RateLimit, Some(360)),
        (&bucket, Value::Null, RateLimit, Some(20)),
        (&[], json!({"message": "Limit 30000. Please try again in 11.054s. Visit us."}), RateLimit, Some(11)),
        (&[], json!({"message": "Try again in 90 seconds."}), RateLimit, Some(90)),
        (&[("retry-after", "-1")], Value::Null, RateLimit, None),
        (&[("retry-after", "1e300")], Value::Null, RateLimit, None),
    ];
    for (headers, error, kind, seconds) in cases {
        let denial = read(429, headers, error).unwrap();
        let wait = denial.until.map(|until| (until - denial.since).as_secs());
        assert_eq!((denial.kind, wait), (kind, seconds), "{headers:?}");
        assert_eq!(denial.is_final, kind == UsageLimit || seconds > Some(60), "{headers:?}");
    }
}

#[test]
fn a_reply_ends_a_passing_refusal_but_not_a_final_one() {
    let denials = Denials::default();
    hear(&denials, 429, &[("retry-after", "2")], &Value::Null);
    hear(&denials, 200, &[], &Value::Null);
    assert!(denials.last().is_none());
    hear(&denials, 402, &[], &Value::Null);
    hear(&denials, 200, &[], &Value::Null);
    assert!(denials.check().is_err());
}

#[test]
fn a_rate_limit_that_goes_on_becomes_final() {
    let denials = Denials::default();
    hear(&denials, 429, &[("retry-after", "2")], &Value::Null);
    assert!(denials.check().is_ok());
    denials.0.send_modify(|last| last.as_mut().unwrap().since -= 3 * PATIENCE);
    hear(&denials, 429, &[("retry-after", "2")], &Value::Null);
    assert!(denials.check().is_err());
}

#[test]
fn so_does_one_that_comes_within_each_reply() {
    let (denials, error) = (Denials::default(), br#"{"error": {"code": "rate_limit_exceeded"}}"#);
    denials.hear_within_reply(error, None);
    assert!(denials.check().is_ok());
    let before = denials.last().map(|last| Denial { since: last.since - 3 * PATIENCE, ..last });
    hear(&denials, 200, &[], &Value::Null);
    denials.hear_within_reply(error, before.as_ref());
    assert!(denials.check().is_err());
}
