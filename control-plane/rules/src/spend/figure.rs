//! Tokens and dollars as people write and read them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cap, MICROS_A_DOLLAR, dollars};
use crate::{refusal::Refusal, text};

/// A million million tokens, or a million dollars.
const HIGHEST_CAP: f64 = 1e12;
const LIFTED: &str = "none";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Tokens,
    Cost,
}

/// A number, or text such as `2M`, `$5` or `none`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or text such as 2M or none")]
pub enum Figure {
    Number(serde_json::Number),
    Text(String),
}

impl Figure {
    pub fn cap(&self, unit: Unit) -> Result<Cap, Refusal> {
        match self {
            Self::Number(number) => unit.cap(&number.to_string()),
            Self::Text(text) => unit.cap(text),
        }
    }
}

impl Unit {
    pub const ALL: [Self; 2] = [Self::Tokens, Self::Cost];

    /// As it ends the names of flags and settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tokens => "tokens",
            Self::Cost => "cost",
        }
    }

    /// For a flag's value, in a hint.
    pub fn placeholder(self) -> &'static str {
        match self {
            Self::Tokens => "N",
            Self::Cost => "USD",
        }
    }

    pub fn cap(self, written: &str) -> Result<Cap, Refusal> {
        let plain = written.trim().to_lowercase().replace('_', "");
        if plain == LIFTED {
            return Ok(Cap::Lifted);
        }
        let scaled = [("k", 1e3), ("m", 1e6), ("b", 1e9)];
        let scaled = scaled.into_iter().find_map(|(suffix, scale)| Some((plain.strip_suffix(suffix)?, scale)));
        let ((digits, scale), range, example) = match self {
            Self::Tokens => (
                scaled.unwrap_or((plain.as_str(), 1.0)),
                "a whole number from 1 to 1,000,000,000,000",
                "50000, 500k or 2.5M",
            ),
            Self::Cost => (
                (plain.strip_prefix('$').unwrap_or(&plain), MICROS_A_DOLLAR),
                "from $0.000001 to $1,000,000",
                "5 or 0.25, in US dollars",
            ),
        };
        // Other tools read zero as "no limit", and here it would let nothing run.
        let is_sound =
            |limit: &f64| (1.0..=HIGHEST_CAP).contains(&limit.round()) && (limit - limit.round()).abs() < 1e-3;
        let limit = digits.trim().parse::<f64>().ok().map(|number| number * scale).filter(is_sound);
        limit.map(|limit| Cap::At(limit.round() as u64)).ok_or_else(|| {
            let written = text::line(written, 120);
            Refusal::invalid(format!("a cap on {} must be {range}, and {written:?} is not", self.name()))
                .hint(format!("write it as {example}, or {LIFTED} for no cap"))
        })
    }

    /// What [`Unit::cap`] reads as `cap`.
    pub fn write(self, cap: Cap) -> String {
        match (cap, self) {
            (Cap::Lifted, _) => LIFTED.into(),
            (Cap::At(count), Self::Tokens) => count.to_string(),
            (Cap::At(micros), Self::Cost) => dollars(micros).to_string(),
        }
    }

    pub fn show(self, amount: u64) -> String {
        match self {
            Self::Tokens => text::count(amount as usize, "token"),
            Self::Cost if amount >= 1_000_000 || amount.is_multiple_of(10_000) => format!("${:.2}", dollars(amount)),
            Self::Cost => format!("${}", dollars(amount)),
        }
    }
}
