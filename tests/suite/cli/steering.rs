//! What the verbs that change tasks, queues and workers say and wait for.

use longshore_harness::{Fleet, Process, SimulatedWorker};
use longshore_proto::v1::Hello;
use rustix::process::Signal;
use serde_json::json;

use super::printed;

#[tokio::test]
async fn a_pause_returns_with_the_edits_in_and_a_wait_outlasts_it() {
    let fleet = Fleet::start().await;
    let (cli, gate) = (&fleet.cli, fleet.gate("go"));
    let task = fleet.enqueue(&format!("echo run >> runs; echo started\n{}\ncp ~/prompt told", gate.wait())).await;
    fleet.logged(&task, "started\n").await;
    let mut wait = Process::spawn(&mut cli.command(&["task", "wait", &task]), &fleet.dir().join("wait.log"));

    let paused = cli.json(&["task", "pause", &task]).await;
    assert!(paused["state"] == "paused" && paused["head"].is_string(), "{paused}");
    printed(&mut wait, "ls-1 is paused").await;
    assert_eq!(cli.json(&["task", "wait", &task, "--for", "paused"]).await["state"], "paused");
    assert!(cli.ok(&["task", "send", &task, "- use blue"]).await.contains("once the task is resumed"));
    let piped = cli.run_with_input(&["--json", "task", "send", &task, "-"], b"\xef\xbb\xbfnot red\r\n").await;
    assert_eq!(piped.json()["goes_to"], "next_attempt");
    cli.refused(&["task", "send", &task, "--agnet"], 2, "--agnet").await;
    assert!(cli.ok(&["task", "get", &task]).await.contains("2 messages"));

    gate.open();
    cli.ok(&["task", "resume", &task, "--message", "nor green"]).await;
    assert!(wait.wait().await.success());
    let branch = fleet.delivered(&task).await;
    assert_eq!(fleet.remote.read(&branch, "runs"), "run\nrun");
    let told = fleet.remote.read(&branch, "told");
    assert!(["- use blue", "not red", "nor green"].iter().all(|message| told.contains(message)), "{told}");
}

#[tokio::test]
async fn waits_for_a_worker_that_does_not_answer_time_out_and_the_change_stands() {
    let mut fleet = Fleet::start().server_args(&["--lease-time", "1h"]).await;
    let task = fleet.enqueue(&format!("echo started\n{}", fleet.gate("never").wait())).await;
    fleet.logged(&task, "started\n").await;
    fleet.workers[0].signal(Signal::STOP);
    fleet.cli.refused(&["task", "pause", &task, "--timeout", "1s"], 10, "handed its edits in").await;
    fleet.cli.refused(&["worker", "drain", "w1", "--wait", "--timeout", "1s"], 10, "still held").await;
    assert!(fleet.cli.ok(&["worker", "list"]).await.contains("draining"));

    fleet.workers[0].signal(Signal::CONT);
    assert_eq!(fleet.cli.json(&["worker", "drain", "w1", "--wait"]).await["tasks"], json!([]));
    assert_eq!(fleet.task(&task).await["state"], "paused");
    assert!(fleet.cli.ok(&["worker", "get", "w1"]).await.contains("drained"));
    let undrained = fleet.cli.run(&["--json", "worker", "undrain", "w1", "nobody"]).await;
    assert_eq!((undrained.code, &undrained.json()[0]["draining"]), (3, &json!(false)));
}

#[tokio::test]
async fn what_destroys_data_needs_confirming_and_names_work_that_is_nowhere_else() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    fleet.set_repo(&["--check", "good=test ! -e bad"]).await;
    fleet.delivered(&fleet.enqueue("touch good").await).await;
    fleet.finished(&fleet.enqueue_with("touch bad", &["--max-repairs", "0"]).await, "check_failed").await;
    cli.refused(&["task", "delete", "1", "2"], 2, "delete ls-1, ls-2 (its work was never pushed) for good").await;
    cli.refused(&["task", "delete", "9"], 3, "9").await;
    cli.ok(&["task", "keep", "1"]).await;
    assert!(cli.ok(&["task", "get", "1"]).await.contains("\nkept "));
    let deleted = cli.run(&["task", "delete", "1", "2", "--yes"]).await;
    assert_eq!((deleted.code, deleted.stdout.as_str()), (6, "Deleted ls-2 (its work was never pushed)\n"));
    cli.ok(&["task", "keep", "1", "--undo"]).await;
    cli.ok(&["task", "delete", "1", "--yes"]).await;

    let kept = cli.json(&["worker", "gc"]).await[0]["leftovers"].as_array().unwrap().clone();
    assert!(!kept.is_empty() && kept.iter().all(|leftover| leftover["removed"] == false), "{kept:?}");
    cli.refused(&["worker", "gc", "--prune", "--force"], 2, "exists nowhere else, on w1").await;
    assert!(cli.ok(&["worker", "gc", "w1", "--prune", "--older-than", "1d"]).await.contains("nothing to delete"));
    assert!(cli.ok(&["worker", "gc", "--prune"]).await.contains("deleted  "));
    cli.refused(&["worker", "remove", "w1"], 2, "confirming").await;
    assert_eq!(cli.ok(&["worker", "remove", "w1", "--yes"]).await, "Removed w1\n");
}

#[tokio::test]
async fn a_successor_and_its_predecessor_name_each_other() {
    let fleet = Fleet::start().workers(0).await;
    let (cli, task) = (&fleet.cli, fleet.enqueue("true").await);
    cli.refused(&["task", "retarget", &task], 2, "--base-branch").await;
    assert!(cli.ok(&["task", "retarget", &task, "--base-branch", "next"]).await.contains("(succeeds ls-1)"));
    cli.ok(&["task", "cancel", "2"]).await;
    assert_eq!(cli.json(&["task", "retry", "2"]).await["number"], 3);
    let shown = cli.ok(&["task", "get", "2"]).await;
    assert!(shown.contains("predecessor  ls-1\nsuccessor    ls-3"), "{shown}");
}

#[tokio::test]
async fn resuming_says_which_pauses_remain() {
    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    for pause in [&["queue", "pause", "--now"][..], &["queue", "pause", "--repo", "app"], &["outbox", "pause"]] {
        cli.ok(pause).await;
    }
    let status = cli.ok(&["status"]).await;
    assert!(["the queue, by admin", "the repo app", "the outbox"].iter().all(|it| status.contains(it)), "{status}");
    let resumed = cli.ok(&["queue", "resume"]).await;
    assert!(resumed.contains("`longshore queue resume --repo app`") && resumed.contains("`longshore outbox resume`"));
    cli.ok(&["outbox", "resume"]).await;
    assert_eq!(cli.json(&["queue", "resume", "--repo", "app"]).await, json!({"pauses": []}));
    assert!(!cli.ok(&["status"]).await.contains("paused"));
}

#[tokio::test]
async fn a_dry_run_shows_what_flags_front_matter_and_settings_come_to() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    let dry_run = ["enqueue", "--dry-run", "--brief", "---\nmax_idle: 90s\n---\nPaint it \x1b[2J"];
    cli.ok(&["config", "set", "max_time", "2h"]).await;
    assert_eq!(cli.json(&["config", "get", "max_time"]).await["source"], "deployment");
    let preview = cli.json(&dry_run).await;
    assert_eq!((&preview["max_idle"], &preview["max_time"]), (&json!("1m 30s"), &json!("2h")));
    assert_eq!(cli.json(&["config", "unset", "max_time"]).await["source"], "built_in");
    assert!(cli.json(&["config", "get"]).await.as_array().unwrap().len() > 1);
    let shown = cli.ok(&[&dry_run[..], &["--max-idle", "3m"]].concat()).await;
    assert!(shown.contains("idle limit  3m") && shown.contains("w1: can take it now"), "{shown}");
    assert!(shown.contains("── prompt") && !shown.contains('\x1b'), "{shown}");
    assert_eq!(cli.json(&["task", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_removed_repo_is_archived_and_comes_back_with_its_settings() {
    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    assert!(cli.ok(&["repo", "remove", "app", "--yes"]).await.starts_with("Archived the repo app"));
    assert_eq!(cli.json(&["repo", "list"]).await, json!([]));
    assert!(cli.ok(&["repo", "list", "--archived"]).await.contains("archived"));
    assert_eq!(cli.json(&["repo", "add", "app", "--url", fleet.remote.url()]).await["agent"], "script");
}

#[tokio::test]
async fn a_message_goes_to_a_running_agent_only_if_its_kind_listens() {
    let fleet = Fleet::start().workers(0).await;
    let hello = Hello { agents: vec!["claude".into(), "command".into()], ..SimulatedWorker::hello(2, &[]) };
    let mut worker = SimulatedWorker::dial(&fleet.credentials("worker", "w").await, hello).await.unwrap();
    for (agent, goes_to) in [("script", "next_attempt"), ("claude", "running_agent")] {
        let task = fleet.enqueue_with("true", &["--agent", agent]).await;
        worker.lease().await;
        assert_eq!(fleet.cli.json(&["task", "send", &task, "Use blue"]).await["goes_to"], goes_to);
    }
}

#[tokio::test]
async fn a_running_task_shows_its_checkpoint_and_what_that_lacks() {
    let fleet = Fleet::start().env("LONGSHORE_WORKER_CHECKPOINT_INTERVAL", "100ms").await;
    let task = fleet.enqueue(&format!("touch kept; truncate -s 1G huge\n{}", fleet.gate("never").wait())).await;
    fleet.task_when(&task, |task| task["checkpoint"]["commit"].is_string() && task["not_saved"] != json!([])).await;
    let shown = fleet.cli.ok(&["task", "get", &task]).await;
    assert!(shown.contains(" ago, in attempt 1: edits at ") && shown.contains("\nnot saved   huge: "), "{shown}");
}
