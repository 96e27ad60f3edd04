//! The kind `acp`, with a small agent of the test's own.

use longshore_harness::Fleet;
use serde_json::{Value, json};

async fn start() -> Fleet {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("agent.py", include_str!("agent.py")), ("AGENTS.md", "Indent with tabs.\n")]);
    fleet.cli.ok(&["agent", "add", "own", "--kind", "acp", "--command", "/usr/bin/python3 agent.py"]).await;
    fleet.set_repo(&["--workflow", "quick", "--agent", "own"]).await;
    fleet
}

async fn enqueue(fleet: &Fleet, ending: Value, flags: &[&str]) -> String {
    let brief = format!("Look around\nACP {ending}");
    fleet.cli.json(&[&["enqueue", "--max-retries", "0", "--brief", &brief], flags].concat()).await["number"].to_string()
}

#[tokio::test]
async fn any_agent_gets_its_model_its_instructions_and_permission() {
    let fleet = start().await;
    for (flags, model) in [(&[][..], "small"), (&["--model", "large"], "large")] {
        let usage = json!({"inputTokens": 7, "outputTokens": 3, "totalTokens": 10});
        let number = enqueue(&fleet, json!({"result": {"stopReason": "end_turn", "usage": usage}}), flags).await;
        let task = fleet.finished(&number, "delivered").await;
        let seen: Value = fleet.remote.read(task["branch"].as_str().unwrap(), "seen.json").parse().unwrap();
        let permission = json!({"outcome": {"outcome": "selected", "optionId": "allow_once"}});
        assert_eq!(seen, json!({"permission": permission, "terminal": -32601, "instructed": true, "model": model}));
        assert_eq!(json!([task["summary"], task["usage"]["input_tokens"]]), json!(["That is done.", 7]), "{task:#}");
        let log = fleet.logs(&number).await;
        assert!(log.contains(&format!("The ACP agent with {model}\n\n> Write seen.json\n")), "{log}");
    }
}

#[tokio::test]
async fn errors_and_unfinished_turns_are_typed_failures() {
    let error = |code, kind| json!({"error": {"code": code, "message": "Oh", "data": {"errorKind": kind}}});
    let cases = [
        (error(-32000, ""), "bad_credentials", "Oh"),
        (error(-32603, "billing_error"), "no_credit", "Oh"),
        (error(429, ""), "rate_limit", "Oh"),
        (error(503, ""), "model_unavailable", "Oh"),
        (error(-32603, ""), "agent_failed", "Oh"),
        (json!({"result": {"stopReason": "refusal"}}), "agent_failed", "refused to go on"),
        (json!({"result": {}}), "agent_failed", "session/prompt is not valid"),
    ];
    // The agent calls no model, so it has no account that a refusal would pause.
    let fleet = start().await;
    for (ending, result, words) in cases {
        let number = enqueue(&fleet, ending, &[]).await;
        let task = fleet.task_when(&number, |task| task["attempts"][0]["result"].is_string()).await;
        assert!(task["attempts"][0]["result"] == result && task.to_string().contains(words), "{task:#}");
        fleet.cli.run(&["task", "cancel", &number]).await;
    }
}

#[tokio::test]
async fn a_command_that_does_not_speak_the_protocol_fails_with_its_words() {
    let fleet = start().await;
    fleet.cli.ok(&["agent", "set", "own", "--command", "echo usage: agent PROMPT >&2"]).await;
    let task = fleet.finished(&enqueue(&fleet, json!({}), &[]).await, "failed").await;
    assert!(task["reason"].as_str().unwrap().contains("before it finished its turn: usage: agent"), "{task:#}");
}
