//! Costs, and caps on them.

use longshore_harness::Fleet;
use serde_json::json;

use super::{Bank, assert_says, calls, calls_to};

/// A reply then costs 130 × 100 + 17 × 1,000 + 2,900 × 10 + 61 × 200 millionths, which is $0.0712.
const PRICE: [&str; 8] = ["--input", "100", "--output", "1000", "--cache-read", "10", "--cache-write", "200"];

#[tokio::test]
async fn a_cap_on_cost_needs_a_price_and_holds_by_it() {
    let bank = Bank::of(Fleet::start().await).await;
    let (fleet, cli) = (&bank.fleet, &bank.fleet.cli);
    let capped = ["enqueue", "--brief", "Work", "--max-cost", "1"];
    let refusal = cli.refused(&capped, 2, r#"the model "tiny" of agent script has no price"#).await;
    assert_says(&refusal["hint"], "longshore price set tiny");
    cli.refused(&[&capped[..], &["--agent", "codex"]].concat(), 2, "agent codex names no model").await;
    cli.ok(&["agent", "add", "plain", "--kind", "command", "--command", "true"]).await;
    cli.refused(&[&capped[..], &["--agent", "plain"]].concat(), 2, "calls no model through Longshore").await;

    cli.ok(&[&["price", "set", "Ti*"], &PRICE[..]].concat()).await;
    let number = fleet.enqueue_with(&calls(5), &["--max-cost", "0.20"]).await;
    let task = fleet.finished(&number, "budget_exhausted").await;
    assert_says(&task["reason"], "cap of $0.20, with $0.2136 spent");
    assert_eq!((bank.replies(), &task["usage"]["cost_usd"]), (3, &json!(0.2136)));
    assert!(cli.ok(&["task", "get", &number]).await.contains("$0.21 (estimated)"));
    cli.ok(&["task", "resume", &number, "--max-cost", "1"]).await;
    let (task, today) = (fleet.finished(&number, "delivered").await, bank.today().await);
    for usage in [&task["usage"], &today] {
        assert_eq!((&usage["cost_usd"], &usage["cost_estimated"]), (&json!(0.356), &json!(true)));
    }
}

#[tokio::test]
async fn a_cap_on_cost_needs_the_price_of_a_fallback_and_of_an_agent_that_is_switched_to() {
    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    let capped = ["enqueue", "--brief", "Work", "--agent", "claude", "--max-cost", "1"];
    let number = cli.json(&capped).await["number"].to_string();
    cli.refused(&["task", "switch-agent", &number, "--agent", "codex"], 2, "agent codex names no model").await;
    cli.refused(&["task", "switch-agent", &number, "--agent", "script"], 2, "calls no model").await;
    cli.ok(&["agent", "set", "claude", "--fallback", "codex"]).await;
    let refusal = cli.refused(&capped, 2, "the fallback codex names no model").await;
    assert_says(&refusal["hint"], "longshore agent set codex --model");

    // A resume goes by the agent that the task has by then.
    let uncapped = fleet.enqueue_with("", &["--agent", "gemini"]).await;
    let resume = ["task", "resume", &uncapped, "--max-cost", "1"];
    cli.ok(&["task", "pause", &uncapped]).await;
    cli.refused(&resume, 2, "agent gemini names no model").await;
    cli.ok(&["agent", "set", "codex", "--model", "gpt-5.5"]).await;
    cli.ok(&["task", "switch-agent", &uncapped, "--agent", "codex"]).await;
    cli.ok(&resume).await;
    cli.ok(&capped).await;
}

#[tokio::test]
async fn a_model_without_a_price_stops_a_run_under_a_cap_until_it_has_one() {
    let bank = Bank::of(Fleet::start().await).await;
    let fleet = &bank.fleet;
    let number = fleet.enqueue_with(&calls_to("other", 3), &["--model", "gpt-5.5", "--max-cost", "1"]).await;
    let task = fleet.settled(&number).await;
    assert_eq!((&task["state"], bank.replies()), (&json!("needs_input"), 1));
    assert_says(&task["reason"], r#"the model "other" has no price"#);
    fleet.cli.ok(&[&["price", "set", "other"], &PRICE[..]].concat()).await;
    fleet.cli.ok(&["task", "resume", &number]).await;
    bank.assert_billed_in_full(&fleet.finished(&number, "delivered").await);
}

#[tokio::test]
async fn a_price_that_is_set_comes_before_a_built_in_one() {
    let bank = Bank::of(Fleet::start().await).await;
    let (fleet, cli) = (&bank.fleet, &bank.fleet.cli);
    let cost = async || {
        let number = fleet.enqueue(&calls_to("openai/GPT-5.5-2026-04-23", 1)).await;
        fleet.finished(&number, "delivered").await["usage"]["cost_usd"].take()
    };
    assert_eq!(cost().await, 0.002915);
    cli.ok(&[&["price", "set", "gpt-5.5"], &PRICE[..]].concat()).await;
    assert_eq!(cost().await, 0.0712);
    cli.ok(&["price", "set", "GPT-5.5", "--input", "1", "--output", "1"]).await;
    assert_eq!(cost().await, 0.003108);
    let listed = cli.ok(&["price", "list"]).await;
    assert_eq!(listed.lines().filter(|line| line.to_lowercase().starts_with("gpt-5.5 ")).count(), 1, "{listed}");
    cli.ok(&["price", "unset", "gpt-5.5"]).await;
    assert_eq!(cost().await, 0.002915);

    cli.refused(&["price", "unset", "gpt-5.5"], 3, "no price is set").await;
    cli.refused(&["price", "set", "a*b", "--input", "1", "--output", "1"], 2, "can only end").await;
    for bad in ["--input=-1", "--input=NaN"] {
        cli.refused(&["price", "set", "tiny", bad, "--output", "1"], 2, "a price must be").await;
    }
}
