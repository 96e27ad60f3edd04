//! Reads when a usage limit resets from Codex's words, for a server that names the time only in its error's body.

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, Time},
    tz::Offset,
};
use serde_json::Value;

use crate::adapter::event::text;

/// How far Codex's clock is from UTC. The worker's own zone may not be Codex's, since a repo can set `TZ`. A new
/// thread shows it: its file is named after the local time of its creation.
pub fn clock_offset(thread: &Value) -> Option<Offset> {
    let (_, name) = text(&thread["path"]).rsplit_once("/rollout-")?;
    let local = DateTime::strptime("%Y-%m-%dT%H-%M-%S", name.get(.."2000-01-01T00-00-00".len())?).ok()?;
    let ahead = Offset::UTC.to_timestamp(local).ok()?.as_second().checked_sub(thread["createdAt"].as_i64()?)?;
    // The two times are taken moments apart, and every zone is a whole number of quarter hours from UTC.
    Offset::from_seconds(ahead.try_into().ok()?).ok()?.round((jiff::Unit::Minute, 15)).ok()
}

/// The Unix time by which the limit has reset. Codex writes `9:32 AM` for today, and `Jan 3rd, 2027 9:32 AM` for
/// another day.
pub fn named_in(words: &str, offset: Offset, now: Timestamp) -> Option<i64> {
    let when = words.rsplit_once("again at ")?.1.split('.').next()?;
    let local = match when.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => offset.to_datetime(now).date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // Codex drops the seconds, so the limit may hold until the end of that minute.
    Some(offset.to_timestamp(local).ok()?.checked_add(SignedDuration::from_mins(1)).ok()?.as_second())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn at(time: &str) -> Timestamp {
        time.parse().unwrap()
    }

    #[test]
    fn each_form_is_read_on_codexs_own_clock() {
        // It is already the 3rd at that offset.
        let (now, offset) = (at("2027-01-02T18:20:00Z"), Offset::from_seconds(5 * 3600 + 45 * 60).unwrap());
        for (words, reset) in [
            ("Visit https://example.com or try again at 9:32 AM.", Some("2027-01-03T09:33+05:45")),
            ("Try again at 12:10 AM.", Some("2027-01-03T00:11+05:45")),
            ("Try again at 12:10 PM.", Some("2027-01-03T12:11+05:45")),
            ("Try again at Jan 4th, 2027 11:59 PM.", Some("2027-01-05T00:00+05:45")),
            ("Try again at Jan 22nd, 2027 1:00 PM.", Some("2027-01-22T13:01+05:45")),
            ("Try again at Aug 1st, 2028 1:00 AM.", Some("2028-08-01T01:01+05:45")),
            ("Try again later.", None),
            ("Try again at noon.", None),
            ("Try again at Feb 30th, 2027 1:00 AM.", None),
        ] {
            assert_eq!(named_in(words, offset, now), reset.map(|reset| at(reset).as_second()), "{words}");
        }
    }

    #[test]
    fn a_new_thread_shows_the_clocks_offset() {
        let created = at("2027-01-02T02:00:01Z").as_second();
        let offset = |path| clock_offset(&json!({"path": path, "createdAt": created}));
        assert_eq!(offset("/sessions/rollout-2027-01-01T18-00-00-id.jsonl"), Some(Offset::constant(-8)));
        assert_eq!(offset("/sessions/id.jsonl"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reset_is_read_to_the_end_of_its_minute_in_any_zone(
            now in 0..4_000_000_000_i64,
            wait in prop_oneof![0..86_400_i64, 0..40_000_000_i64],
            quarters in -48..=56_i32,
            ordinal in "st|nd|rd|th",
        ) {
            let offset = Offset::from_seconds(quarters * 900).unwrap();
            let local = |second| offset.to_datetime(Timestamp::from_second(second).unwrap());
            let (today, reset) = (local(now), local(now + wait));
            let day = format!("{}{ordinal}, {} ", reset.strftime("%b %-d"), reset.year());
            let day = if reset.date() == today.date() { "" } else { &day };
            let words = format!("Try again at {day}{}.", reset.strftime("%-I:%M %p"));
            let path = format!("/sessions/rollout-{}-id.jsonl", today.strftime("%Y-%m-%dT%H-%M-%S"));
            assert_eq!(clock_offset(&json!({"path": path, "createdAt": now + 2})), Some(offset));
            assert_eq!(named_in(&words, offset, Timestamp::from_second(now).unwrap()), Some((now + wait) / 60 * 60 + 60));
        }
    }
}
