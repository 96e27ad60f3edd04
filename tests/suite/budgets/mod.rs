//! Usage, and caps on it: counted in the gateway, and held to across workers, replicas and outages.

mod agents;
mod counting;
mod days;
mod family;
mod outages;
mod prices;
mod tasks;

use longshore_harness::{
    Fleet, eventually,
    json::assert_says,
    model::{self, Model, Reply},
};
use serde_json::Value;

use crate::{lab::assert_billed, secrets};

const CALL: &str = r#"curl -fsS -H "x-api-key: $LONGSHORE_MODEL_TOKEN" -H content-type:application/json"#;

/// A fleet whose script agent calls the scripted model, and asks it for `tiny`.
struct Bank {
    fleet: Fleet,
    model: Model,
}

impl Bank {
    async fn of(fleet: Fleet) -> Self {
        let model = Model::start().await;
        model.script("", [Reply::say("Yes")]);
        secrets::set(&fleet, &["key"], "dummy-key-of-the-secret").await;
        let agent = ["agent", "set", "script", "--base-url", model.url(), "--key-secret", "key", "--model", "tiny"];
        fleet.cli.ok(&agent).await;
        Self { fleet, model }
    }

    fn replies(&self) -> u64 {
        self.model.requests().len() as u64
    }

    async fn has_replied(&self, times: u64) {
        eventually("the model's replies", async || (self.replies() >= times).then_some(())).await;
    }

    /// The task is billed for all that the model has sent.
    fn assert_billed_in_full(&self, task: &Value) {
        assert_billed(&task["usage"], self.replies());
    }

    async fn today(&self) -> Value {
        self.fleet.cli.json(&["usage", "--days", "1"]).await[0].clone()
    }
}

/// A script that calls `model` until the file `calls` has so many lines, whichever attempts wrote them.
fn calls_to(model: &str, times: u64) -> String {
    let call = format!(r#"{CALL} -H session-id:one -d '{{"model": "{model}"}}' $LONGSHORE_MODEL_URL/v1/responses"#);
    format!("touch calls; while [ $(wc -l < calls) -lt {times} ]; do {call} > /dev/null; echo >> calls; done")
}

fn calls(times: u64) -> String {
    calls_to("tiny", times)
}

/// In so many replies.
fn tokens(replies: u64) -> u64 {
    let usage = model::usage_of(replies);
    usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens
}
