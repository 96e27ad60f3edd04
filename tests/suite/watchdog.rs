//! An agent is ended for being idle only when it is.

use std::time::Duration;

use longshore_harness::{Fleet, model::Reply};
use rustix::process::Signal;

use crate::{
    delivery::attempts,
    lab::{KEYS, Lab},
    sandbox::fleets_with_and_without_a_sandbox,
};

const LIMITS: [&str; 4] = ["--max-idle", "4s", "--max-retries", "0"];

#[tokio::test]
async fn an_agent_that_only_ticks_is_ended_and_its_edits_are_kept() {
    for fleet in fleets_with_and_without_a_sandbox().await {
        let number = fleet.enqueue_with("echo half > half.txt; while :; do sleep 0.5; done", &LIMITS).await;
        let task = fleet.finished(&number, "failed").await;
        assert_eq!(attempts(&task), ["author: idle"]);
        assert!(task["reason"].as_str().unwrap().contains("used no CPU for 4s"), "{task}");
        assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+half"));
    }
}

#[tokio::test]
async fn each_sign_of_progress_is_enough() {
    let twelve_seconds_of = |work| format!("for _ in $(seq 24); do {work}; done; touch work");
    let scripts = [
        twelve_seconds_of("echo busy; sleep 0.5"),
        format!("mkdir -p a/b; echo a > .gitignore; {}", twelve_seconds_of("echo busy >> a/b/ignored; sleep 0.5")),
        // Children that live for a moment, under a parent that has left the group and dropped its variables.
        "setsid -w env -i /bin/sh -c 'end=$(($(date +%s) + 12)); until [ $(date +%s) -gt $end ]; do :; done'; touch work"
            .to_owned(),
    ];
    let outlasts_the_limit = async |fleet: &Fleet| {
        let mut numbers = Vec::new();
        for script in &scripts {
            numbers.push(fleet.enqueue_with(script, &LIMITS).await);
        }
        for number in numbers {
            fleet.delivered(&number).await;
        }
    };
    let [confined, unconfined] = fleets_with_and_without_a_sandbox().await;
    tokio::join!(outlasts_the_limit(&confined), outlasts_the_limit(&unconfined));
}

#[tokio::test]
async fn time_in_which_the_worker_was_frozen_is_not_the_agents() {
    let mut fleet = Fleet::start().await;
    let gate = fleet.gate("finish");
    let script = format!("echo started; {}; sleep 1; touch work", gate.wait().replace("0.02", "0.5"));
    let number = fleet.enqueue_with(&script, &["--max-idle", "12s", "--max-retries", "0"]).await;
    fleet.logged(&number, "started\n").await;
    fleet.workers[0].signal(Signal::STOP);
    tokio::time::sleep(Duration::from_secs(16)).await;
    fleet.workers[0].signal(Signal::CONT);
    gate.open();
    fleet.delivered(&number).await;
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn claude_code_is_idle_while_its_command_hangs_whatever_its_heartbeats_say() {
    let lab = Lab::start(&KEYS).await;
    // Its heartbeats come every 30 s, and it gives a command up after 120 s.
    let replies = [Reply::shell("sleep 600"), Reply::say("It hung.")];
    let (number, _) = lab.enqueue_with("claude", replies, &["--max-idle", "35s", "--max-retries", "0"]).await;
    assert_eq!(lab.first_attempt(&number).await["result"], "idle");
    assert!(lab.fleet.cli.ok(&["task", "logs", &number, "--raw"]).await.contains("tool_progress"));
}
