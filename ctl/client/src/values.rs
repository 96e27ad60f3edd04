//! The values that flags take, and their forms on the wire.

use std::{str::FromStr, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use longshore_proto::v1::{ArtifactKind, Outcome, Role, TaskState};
use serde::{Deserialize, Serialize};

/// `KEY=VALUE`. The value may hold more `=`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pair(pub String, pub String);

impl FromStr for Pair {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Ok(Self(key.trim().to_owned(), value.to_owned())),
            _ => Err("write it as NAME=VALUE".to_owned()),
        }
    }
}

/// Protobuf's longest duration, which is also far from overflowing a clock.
const MAX_DURATION: Duration = Duration::from_secs(315_576_000_000);

/// Reads `90s`, `20m` or `1h 30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err("that is longer than 10,000 years".to_owned()),
        Err(error) => Err(format!("{error}; a duration reads like 90s, 20m or 2h")),
    }
}

pub fn wire_duration(duration: Duration) -> prost_types::Duration {
    prost_types::Duration { seconds: duration.as_secs().cast_signed(), nanos: duration.subsec_nanos().cast_signed() }
}

/// A protocol enum as people read and type it: `needs_input` for `TASK_STATE_NEEDS_INPUT`.
pub trait Word: TryFrom<i32> + Copy + Send + Sync + 'static {
    const PREFIX: &str;

    fn wire_name(self) -> &'static str;

    fn word(self) -> String {
        self.wire_name().trim_start_matches(Self::PREFIX).to_lowercase()
    }

    /// Every value but the unspecified one. The protocol numbers them from 1 without gaps.
    fn all() -> impl Iterator<Item = Self> {
        (1..).map_while(|number| Self::try_from(number).ok())
    }

    fn parser() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(Self::all().map(Self::word))
            .try_map(|word| Self::all().find(|value| value.word().eq_ignore_ascii_case(&word)).ok_or("unknown value"))
    }
}

macro_rules! words {
    ($($name:ident: $prefix:literal),*) => {$(
        impl Word for $name {
            const PREFIX: &str = $prefix;

            fn wire_name(self) -> &'static str {
                self.as_str_name()
            }
        }
    )*};
}

words!(ArtifactKind: "ARTIFACT_KIND_", Outcome: "OUTCOME_", Role: "ROLE_", TaskState: "TASK_STATE_");

pub fn is_success(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Merged | Outcome::Delivered | Outcome::NoChange | Outcome::TargetMet)
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@".contains(c));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
