//! The real agent programs under caps.

use longshore_harness::{Fleet, model::Reply};
use serde_json::json;

use super::tokens;
use crate::{
    delivery::attempts,
    lab::{AGENTS, KEYS, Lab, assert_billed, does},
};

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_runaway_agent_stops_at_its_cap_and_resumes_its_conversation_on_another_worker() {
    let mut lab = Lab::start(&KEYS).await;
    let mut tasks = Vec::new();
    for agent in AGENTS {
        let runaway = [Reply::shell("echo turn >> turns; echo turn-$(wc -l < turns)")];
        let (number, brief) = lab.enqueue_with(agent, runaway, &["--max-tokens", &(tokens(3) + 1).to_string()]).await;
        let task = lab.fleet.finished(&number, "budget_exhausted").await;
        assert_eq!((lab.requests(&brief).len(), attempts(&task)), (4, vec!["author: cap_reached".to_owned()]));
        assert_billed(&task["usage"], 4);
        tasks.push((number, brief));
    }

    assert!(lab.fleet.workers[0].terminate().await.success());
    lab.join("w2", &KEYS, &[]).await;
    for (number, brief) in tasks {
        lab.model.rescript(&brief, does("touch more"));
        lab.fleet.cli.ok(&["task", "resume", &number, "--max-tokens", "1M"]).await;
        let task = lab.fleet.finished(&number, "delivered").await;
        assert_eq!(lab.fleet.remote.read(task["branch"].as_str().unwrap(), "turns").lines().count(), 4);
        let requests = lab.requests(&brief);
        assert!(requests.len() == 6 && requests[4].text.contains("turn-4") && lab.openings(&brief).len() == 1);
        assert_billed(&task["usage"], 6);
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn totals_are_what_the_model_sent_although_a_worker_is_killed_between_checkpoints() {
    let mut lab = Lab::without_workers(Fleet::start().workers(0).server_args(&["--lease-time", "10s"]).await).await;
    lab.join("w1", &KEYS, &["--checkpoint-interval", "1h"]).await;
    let mut tasks = Vec::new();
    for agent in AGENTS {
        let replies = [Reply::shell("touch one"), Reply::shell("touch two"), Reply::Stall];
        let (number, brief) = lab.enqueue_with(agent, replies, &["--max-tokens", "1M"]).await;
        // Of a reply that stalls, Anthropic has told the input and one token of output, and OpenAI nothing.
        let output = 2 * 17 + u64::from(agent == "claude");
        lab.fleet.task_when(&number, |task| task["usage"]["output_tokens"] == output).await;
        longshore_harness::eventually("the stall", async || (lab.requests(&brief).len() == 3).then_some(())).await;
        tasks.push((agent, number, brief));
    }
    lab.fleet.workers[0].kill();
    tasks.iter().for_each(|(.., brief)| lab.model.rescript(brief, does("touch three")));
    lab.join("w2", &KEYS, &[]).await;
    for (agent, number, brief) in tasks {
        let mut usage = lab.fleet.finished(&number, "delivered").await["usage"].take();
        assert_eq!(lab.requests(&brief).len(), 5);
        if agent == "claude" {
            usage["output_tokens"] = (usage["output_tokens"].as_u64().unwrap() + 16).into();
        }
        assert_billed(&usage, if agent == "claude" { 5 } else { 4 });
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_cap_on_cost_holds_by_built_in_prices_that_agree_with_claude_codes_own() {
    let lab = Lab::start(&KEYS).await;
    let cases: [(_, &[_]); 4] = [
        ("claude", &[]),
        ("claude", &["--model", "claude-sonnet-5-6"]),
        ("claude", &["--model", "claude-fable-5-2"]),
        ("codex", &["--model", "gpt-5.5"]),
    ];
    for (agent, model) in cases {
        let (number, _) = lab.enqueue_with(agent, does("touch work"), model).await;
        let usage = lab.fleet.finished(&number, "delivered").await["usage"].take();
        assert_eq!(usage["cost_estimated"], agent == "codex", "{usage}");
        let two_replies = usage["cost_usd"].as_f64().unwrap();

        let cap = format!("--max-cost={:.6}", two_replies * 1.75);
        let (number, brief) = lab.enqueue_with(agent, [Reply::shell("true")], &[model, &[&cap]].concat()).await;
        let usage = lab.fleet.finished(&number, "budget_exhausted").await["usage"].take();
        assert_eq!((lab.requests(&brief).len(), &usage["cost_estimated"]), (4, &json!(true)));
        assert!((usage["cost_usd"].as_f64().unwrap() - 2.0 * two_replies).abs() < 3e-6, "{usage}, {two_replies}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn gemini_cli_and_opencode_are_counted_and_stopped_by_the_gateway_too() {
    let lab = Lab::with_all_programs(&[]).await;
    for agent in ["gemini", "opencode"] {
        let (number, brief) = lab.enqueue_with(agent, [Reply::shell("echo >> turns")], &["--max-tokens", "5000"]).await;
        let usage = lab.fleet.finished(&number, "budget_exhausted").await["usage"].take();
        let counts = json!([lab.requests(&brief).len(), usage["output_tokens"], usage["cache_read_tokens"]]);
        assert_eq!(counts, json!([2, 2 * 17, 2 * 2900]), "{agent}");
    }
}
