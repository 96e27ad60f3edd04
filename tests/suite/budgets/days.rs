//! A project's caps on a day.

use longshore_harness::{Fleet, eventually};
use serde_json::json;

use super::{Bank, assert_says, calls, tokens};
use crate::delivery::attempts;

const WORKERS: u64 = 3;
const SLOTS: u64 = 2 * WORKERS;

#[tokio::test]
async fn a_day_holds_across_replicas_and_workers_and_its_tasks_go_on_by_themselves() {
    let mut bank = Bank::of(Fleet::start().replicas(2).workers(0).await).await;
    for index in 0..WORKERS as usize {
        let replica = bank.fleet.url(index % 2);
        bank.fleet.worker(&format!("w{index}")).args(&["--server", &replica]).join().await;
    }
    let (fleet, cli) = (&bank.fleet, &bank.fleet.cli);
    let cap = async |replies| {
        cli.ok(&["project", "set", "default", "--max-daily-tokens", &tokens(replies).to_string()]).await
    };
    cap(40).await;
    cli.ok(&["queue", "pause"]).await;
    let mut numbers = Vec::new();
    for _ in 0..12 {
        numbers.push(fleet.enqueue_with(&calls(10), &["--max-retries", "0"]).await);
    }
    cli.ok(&["queue", "resume"]).await;

    for replies in [40, 80] {
        cap(replies).await;
        let held = eventually("the day to be spent", async || {
            let spent = bank.today().await["tokens"].as_u64() >= Some(tokens(replies));
            let tasks = cli.json(&["task", "list", "--state", "queued", "--state", "running"]).await;
            let is_held = |task: &serde_json::Value| {
                task["reason"].as_str().unwrap().contains("its daily cap") && task["state"] == "queued"
            };
            (spent && tasks.as_array().unwrap().iter().all(is_held)).then(|| tasks[0]["number"].to_string())
        })
        .await;
        assert!((replies..replies + SLOTS).contains(&bank.replies()), "{} replies", bank.replies());
        assert_eq!(bank.today().await["tokens"], tokens(bank.replies()));
        let explained = cli.json(&["task", "explain", &held]).await;
        assert_says(&explained["reason"], &format!("project default has reached its daily cap of {}", tokens(replies)));
        assert_says(&explained["hint"], "goes on by itself at 00:00 UTC");
    }

    let yesterdays = bank.replies();
    fleet.postgres.client().await.execute("UPDATE daily_usage SET day = day - 1", &[]).await.unwrap();
    for number in &numbers {
        crate::lab::assert_billed(&fleet.finished(number, "delivered").await["usage"], 10);
    }
    let days = cli.json(&["usage", "--project", "default"]).await;
    assert_eq!(json!([days[0]["tokens"], days[1]["tokens"]]), json!([tokens(120 - yesterdays), tokens(yesterdays)]));
}

#[tokio::test]
async fn a_cap_reaches_a_running_agent_and_holds_back_neither_pushes_nor_other_projects() {
    let bank = Bank::of(Fleet::start().await).await;
    let (fleet, cli) = (&bank.fleet, &bank.fleet.cli);
    let (go_on, finish) = (fleet.gate("go-on"), fleet.gate("finish"));
    let finishing = fleet.enqueue(&format!("{}; {}", calls(1), finish.wait())).await;
    let runaway = fleet.enqueue(&format!("{}; {}; {}", calls(1), go_on.wait(), calls(1_000_000))).await;
    bank.has_replied(2).await;
    cli.ok(&["price", "set", "tiny", "--input", "1", "--output", "1"]).await;
    cli.ok(&["project", "set", "default", "--max-daily-cost", "0.001"]).await;
    go_on.open();
    let held = fleet.task_when(&runaway, |task| task["state"] == "queued" && task["attempts"] != json!([])).await;
    assert_eq!(attempts(&held), ["author: day_spent"]);
    assert_says(&held["reason"], "its daily cap of $0.001");

    finish.open();
    fleet.delivered(&finishing).await;
    cli.ok(&["project", "add", "other"]).await;
    cli.ok(&["repo", "add", "other", "--project", "other", "--url", fleet.remote.url(), "--agent", "script"]).await;
    fleet.delivered(&fleet.enqueue_with(&calls(1), &["--repo", "other"]).await).await;
    assert_eq!(attempts(&fleet.task(&runaway).await), ["author: day_spent"]);
    let outsider = fleet.person_in("viewer", "clerk", &["other"]).await;
    let seen = outsider.json(&["usage"]).await;
    assert_eq!((&seen[0]["project"], &seen[1]), (&json!("other"), &json!(null)));
}
