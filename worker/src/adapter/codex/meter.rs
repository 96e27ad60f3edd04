//! Adds up the tokens of an attempt's threads.

use std::collections::HashMap;

use longshore_proto::v1::Usage;
use serde_json::Value;

use crate::adapter::event::{self, count, text};

const THREADS_LIMIT: usize = 1000;

/// Codex reports each response twice: by itself as it completes, and in its thread's total once its tools have
/// returned. Only the first comes in time for an attempt that is cut off, and only the second is a stable part of the
/// protocol, so the larger tally counts.
#[derive(Default)]
pub struct Meter(HashMap<String, Tallies>);

#[derive(Default)]
struct Tallies {
    responses: Usage,
    total: Usage,
    /// The part of the total that earlier attempts used.
    earlier: Usage,
}

impl Meter {
    /// Takes in a completed response, and returns all that the attempt has used.
    pub fn add_response(&mut self, params: &Value) -> Usage {
        self.update(params, |thread| thread.responses = event::add(thread.responses, usage(&params["usage"])))
    }

    /// Takes in a thread's total, and returns all that the attempt has used.
    pub fn set_total(&mut self, params: &Value) -> Usage {
        self.update(params, |thread| thread.total = usage(&params["tokenUsage"]["total"]))
    }

    /// Takes in the total that a thread was resumed with.
    pub fn set_earlier(&mut self, params: &Value) {
        self.update(params, |thread| thread.earlier = usage(&params["tokenUsage"]["total"]));
    }

    fn update(&mut self, params: &Value, change: impl FnOnce(&mut Tallies)) -> Usage {
        let thread = text(&params["threadId"]);
        if self.0.len() < THREADS_LIMIT || self.0.contains_key(thread) {
            change(self.0.entry(thread.to_owned()).or_default());
        }
        let threads = self.0.values().map(|thread| {
            event::combine(
                thread.responses,
                event::combine(thread.total, thread.earlier, u64::saturating_sub),
                u64::max,
            )
        });
        threads.fold(Usage::default(), event::add)
    }
}

fn usage(tokens: &Value) -> Usage {
    let (read, written) = (count(&tokens["cachedInputTokens"]), count(&tokens["cacheWriteInputTokens"]));
    Usage {
        // Codex counts the cache as part of the input.
        input_tokens: count(&tokens["inputTokens"]).saturating_sub(read).saturating_sub(written),
        output_tokens: count(&tokens["outputTokens"]),
        cache_read_tokens: read,
        cache_write_tokens: written,
        ..Usage::default()
    }
}
