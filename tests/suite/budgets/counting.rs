//! Each API's way of telling usage. The site sends a request's body back, so a script writes its own replies.

use longshore_harness::{Fleet, Site};
use serde_json::{Value, json};

use super::{CALL, assert_says};
use crate::delivery::attempts;

async fn with_site() -> (Fleet, Site) {
    let (fleet, site) = (Fleet::start().await, Site::start().await);
    fleet.cli.ok(&["agent", "set", "script", "--base-url", &site.url(), "--header", "X-Team=core"]).await;
    (fleet, site)
}

/// A script that fails unless the reply reaches it as it was sent.
fn replied(endpoint: &str, reply: &str) -> String {
    let call = format!("{CALL} --data-binary @sent $LONGSHORE_MODEL_URL/{endpoint}?echo");
    format!("printf %s '{reply}' > sent; {call} > got; cmp sent got")
}

fn events(all: &[&Value]) -> String {
    all.iter().map(|event| format!("data: {event}\n\n")).collect()
}

#[tokio::test]
async fn every_api_is_counted_whether_it_streams_or_not() {
    let (fleet, _site) = with_site().await;
    let message = json!({"usage": {
        "input_tokens": 10, "output_tokens": 20, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 40,
    }});
    let cache = json!({"cached_tokens": 30, "cache_write_tokens": 40});
    let response = json!({"usage": {"input_tokens": 80, "output_tokens": 20, "input_tokens_details": cache}});
    let chat = json!({"usage": {"prompt_tokens": 80, "completion_tokens": 20, "prompt_tokens_details": cache}});
    let early = json!({"usageMetadata": {"promptTokenCount": 40, "candidatesTokenCount": 1}});
    let gemini = json!({"usageMetadata": {
        "promptTokenCount": 40, "cachedContentTokenCount": 30, "candidatesTokenCount": 12, "thoughtsTokenCount": 8,
    }});
    let cases = [
        ("v1beta/models/m:generateContent", gemini.to_string(), 0),
        ("v1beta/models/m:streamGenerateContent", events(&[&early, &gemini]), 0),
        ("v1beta/models/m:streamGenerateContent", json!([early, gemini]).to_string(), 0),
        ("v1/messages", message.to_string(), 40),
        ("v1/messages", events(&[&json!({"message": message}), &json!({"usage": {"output_tokens": 20}})]), 40),
        ("v1/responses", response.to_string(), 40),
        ("v1/responses", events(&[&json!({"response": {"usage": null}}), &json!({"response": response})]), 40),
        ("v1/chat/completions", chat.to_string(), 40),
        ("v1/chat/completions", events(&[&json!({"usage": null}), &chat]) + "data: [DONE]\n\n", 40),
    ];
    for (endpoint, reply, written) in cases {
        // Counting a prompt's tokens costs nothing.
        let script = [replied("v1/messages/count_tokens", &message.to_string()), replied(endpoint, &reply)].join("\n");
        let task = fleet.finished(&fleet.enqueue_with(&script, &["--max-tokens", "1k"]).await, "delivered").await;
        let expected = json!({
            "input_tokens": 10, "output_tokens": 20, "cache_read_tokens": 30, "cache_write_tokens": written,
            "cost_usd": null, "cost_estimated": false,
        });
        assert_eq!(task["usage"], expected, "{reply}");
    }
}

#[tokio::test]
async fn under_a_cap_a_chat_is_asked_for_its_usage_and_a_server_that_tells_none_stops_the_run() {
    let (fleet, _site) = with_site().await;
    let script = format!(r#"{CALL} -d '{{"stream": true}}' $OPENAI_BASE_URL/chat/completions?echo > got"#);
    assert_eq!(fleet.remote.read(&fleet.delivered(&fleet.enqueue(&script).await).await, "got"), r#"{"stream": true}"#);

    let request = r#"{"stream": true, "usage": {"prompt_tokens": 1}}"#;
    let asking = format!("{CALL} -d '{request}' $OPENAI_BASE_URL/chat/completions?echo > got");
    let branch = fleet.delivered(&fleet.enqueue_with(&asking, &["--max-tokens", "1M"]).await).await;
    assert!(fleet.remote.read(&branch, "got").contains(r#""stream_options":{"include_usage":true}"#));

    let number = fleet.enqueue_with(&script, &["--max-tokens", "1M"]).await;
    let task = fleet.settled(&number).await;
    assert_eq!((&task["state"], attempts(&task)), (&json!("needs_input"), vec!["author: unmetered".to_owned()]));
    assert_says(&task["reason"], "does not say how many tokens");
    fleet.cli.ok(&["task", "resume", &number, "--max-tokens", "none"]).await;
    fleet.delivered(&number).await;
}

#[tokio::test]
async fn under_a_cap_a_reply_is_counted_although_the_agent_hangs_up_before_its_usage() {
    let (fleet, _site) = with_site().await;
    let reply =
        r#"{ head -c 20000000 /dev/zero | tr '\0' :; printf '\n\ndata: {"usage": {"prompt_tokens": 7}}\n\n'; }"#;
    let call = format!("{CALL} --data-binary @- $OPENAI_BASE_URL/chat/completions?echo");
    let script = format!("{reply} | {call} | head -c 1; sleep 600");
    let number = fleet.enqueue_with(&script, &["--max-tokens", "1M"]).await;
    fleet.task_when(&number, |task| task["usage"]["input_tokens"] == 7).await;
}
