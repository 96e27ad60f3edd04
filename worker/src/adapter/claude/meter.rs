//! Adds up the tokens of an attempt's replies.

use std::collections::VecDeque;

use longshore_proto::v1::Usage;
use serde_json::Value;

use crate::adapter::event::{self, count};

/// Counts tokens reply by reply, for an attempt that is cut off before Claude Code's own account arrives.
#[derive(Default)]
pub struct Meter {
    resumed: bool,
    /// What Claude Code's accounts of this attempt's turns come to.
    accounted: Usage,
    settled: Usage,
    /// A reply is reported several times with growing counts, and subagents' replies interleave.
    recent: VecDeque<(String, Usage)>,
}

impl Meter {
    const RECENT_LIMIT: usize = 64;

    pub fn new(resumed: bool) -> Self {
        Self { resumed, ..Self::default() }
    }

    pub fn observe(&mut self, reply: &str, usage: &Value) -> Usage {
        let fields = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let usage = tokens(usage, fields);
        // Where an event names no reply, it belongs to the latest.
        match self.recent.iter_mut().rfind(|(id, _)| id == reply || reply.is_empty()) {
            Some((_, known)) => *known = event::combine(*known, usage, u64::max),
            None => self.recent.push_back((reply.to_owned(), usage)),
        }
        if self.recent.len() > Self::RECENT_LIMIT {
            self.settled = self.recent.drain(..1).map(|(_, usage)| usage).fold(self.settled, event::add);
        }
        self.total()
    }

    /// The account by model covers subagents and side requests, which `usage` does not. In a resumed conversation
    /// `modelUsage` includes earlier attempts, so there the increases are added up.
    pub fn settle(&mut self, result: &Value) -> Usage {
        let fields = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        let (account, before) = match self.resumed {
            true => (&result["model_usage_since_last_result"], self.accounted),
            false => (&result["modelUsage"], Usage::default()),
        };
        if let Some(models) = account.as_object().filter(|models| !models.is_empty()) {
            let costs = models.values().filter_map(|model| model["costUSD"].as_f64());
            let cost_usd = costs.chain(before.cost_usd).reduce(|one, other| one + other);
            let total = models.values().map(|model| tokens(model, fields)).fold(before, event::add);
            self.accounted = Usage { cost_usd, ..total };
            self.settled = self.accounted;
            self.recent.clear();
        }
        self.total()
    }

    fn total(&self) -> Usage {
        self.recent.iter().map(|(_, usage)| *usage).fold(self.settled, event::add)
    }
}

fn tokens(usage: &Value, fields: [&str; 4]) -> Usage {
    let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] = fields.map(|field| count(&usage[field]));
    Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, ..Usage::default() }
}
