//! Usage and caps, as people read them.

use longshore_proto::v1::Usage;

use super::text;

pub fn usage(usage: Option<Usage>) -> String {
    let Some(usage) = usage.filter(|usage| *usage != Usage::default()) else { return String::new() };
    let Usage { input_tokens, output_tokens, cache_read_tokens: read, cache_write_tokens: written, .. } = usage;
    let cost = cost(usage.cost_usd, usage.cost_estimated).map(|cost| format!("; {cost}")).unwrap_or_default();
    format!("{input_tokens} tokens in, {output_tokens} out, {read} read from the cache, {written} written to it{cost}")
}

pub fn cost(dollars: Option<f64>, estimated: bool) -> Option<String> {
    Some(text::dollars(dollars?) + if estimated { " (estimated)" } else { "" })
}

pub fn caps(tokens: Option<u64>, dollars: Option<f64>) -> String {
    let both = [tokens.map(|tokens| text::count(tokens, "token")), dollars.map(text::dollars)];
    both.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
