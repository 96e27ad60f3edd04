//! Sums of tokens and what they cost. A worker and the server must come to the same figures, to the last digit.

use std::collections::BTreeMap;

use longshore_proto::v1::{Price, Tokens};

/// No model's server is believed beyond this many of one kind, so no sum of them overflows.
pub const MOST: u64 = 1 << 40;

/// How many models one attempt's tokens are told apart by.
pub const MAX_MODELS: usize = 64;

/// Anthropic's multiple of the price of input, for what is cached for an hour.
const LONG_CACHE_FACTOR: f64 = 2.0;

/// Count by count.
pub fn combine(one: Tokens, other: Tokens, by: fn(u64, u64) -> u64) -> Tokens {
    let by = |one, other| by(one, other).min(MOST);
    Tokens {
        input: by(one.input, other.input),
        output: by(one.output, other.output),
        cache_read: by(one.cache_read, other.cache_read),
        cache_write: by(one.cache_write, other.cache_write),
        long_cache_write: by(one.long_cache_write, other.long_cache_write),
    }
}

pub fn sum(all: impl IntoIterator<Item = Tokens>) -> Tokens {
    all.into_iter().fold(Tokens::default(), |sum, more| combine(sum, more, u64::saturating_add))
}

/// What a cap in tokens counts.
pub fn total(all: impl IntoIterator<Item = Tokens>) -> u64 {
    let Tokens { input, output, cache_read, cache_write, .. } = sum(all);
    input + output + cache_read + cache_write
}

/// In millionths of a dollar, of those models that have a price.
pub fn cost(models: &BTreeMap<String, Tokens>, prices: &BTreeMap<String, Price>) -> u64 {
    let of = |tokens: &Tokens, price: &Price| {
        let long = tokens.long_cache_write.min(tokens.cache_write);
        let parts = [
            (tokens.input, price.input),
            (tokens.output, price.output),
            (tokens.cache_read, price.cache_read.unwrap_or(price.input)),
            (tokens.cache_write - long, price.cache_write.unwrap_or(price.input)),
            (long, price.input * LONG_CACHE_FACTOR),
        ];
        parts.into_iter().map(|(count, rate)| count as f64 * rate).sum::<f64>()
    };
    models.iter().filter_map(|(model, tokens)| Some(of(tokens, prices.get(model)?))).sum::<f64>().round() as u64
}

/// The first of `models` that has no price.
pub fn unpriced<'a>(models: &'a BTreeMap<String, Tokens>, prices: &BTreeMap<String, Price>) -> Option<&'a str> {
    models.keys().find(|model| !prices.contains_key(*model)).map(String::as_str)
}
