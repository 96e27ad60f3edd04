//! `task finish`: the author stops where it is, and every gate still stands.

use longshore_harness::Fleet;

use super::{asking, asks, settled_for, story, text};
use crate::delivery::attempts;

/// A task whose agent runs `script`, and at its first attempt then hangs.
async fn hanging(fleet: &Fleet, script: &str, flags: &[&str]) -> String {
    let hang = format!("[ $LONGSHORE_ATTEMPT -gt 1 ] || {{ echo hanging; {}; }}", fleet.gate("never").wait());
    let task = fleet.enqueue_with(&format!("{script}\n{hang}"), flags).await;
    fleet.logged(&task, "hanging\n").await;
    task
}

#[tokio::test]
async fn a_running_agent_hands_in_its_edits_and_they_are_checked_and_pushed() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "sound=test ! -e bad"]).await;
    let task = hanging(&fleet, "echo half > work", &[]).await;
    assert!(fleet.cli.json(&["task", "finish", &task]).await["head"].is_string());

    let done = fleet.finished(&task, "delivered").await;
    assert_eq!(attempts(&done), ["author: interrupted", "check: passed", "publish: pushed"]);
    assert_eq!(fleet.remote.read(text(&done["branch"]), "work"), "half");
    assert_eq!(story(&fleet, &task, &["called_done"]).await, ["admin called_done"]);
    fleet.cli.refused(&["task", "finish", &task], 6, "delivered").await;
}

#[tokio::test]
async fn an_agent_that_is_paused_blocked_or_cancelled_is_not_run_again() {
    let fleet = Fleet::start().await;
    let paused = hanging(&fleet, "touch work", &[]).await;
    fleet.cli.ok(&["task", "pause", &paused]).await;
    fleet.cli.ok(&["task", "send", &paused, "Never read"]).await;
    let blocked = settled_for(&fleet, &fleet.cli, &format!("touch work\n{}", asks("More?")), &[]).await;
    assert!(fleet.task(&blocked).await["inbox"]["commands"].to_string().contains("longshore task finish ls-2"));
    let cancelled = settled_for(&fleet, &fleet.cli, &format!("touch work\n{}", asks("More?")), &[]).await;
    fleet.cli.ok(&["task", "cancel", &cancelled]).await;

    fleet.cli.ok(&["task", "finish", &paused, &blocked, &cancelled]).await;
    for (task, first) in [(paused, "author: interrupted"), (blocked, "author: blocked"), (cancelled, "author: blocked")]
    {
        assert_eq!(attempts(&fleet.finished(&task, "delivered").await), [first, "publish: pushed"]);
    }
}

#[tokio::test]
async fn no_gate_is_skipped() {
    let fleet = Fleet::start().await;
    let reviewer = r#"echo '{"verdict": "irreparable", "summary": "Half done"}' > $LONGSHORE_REPORT"#;
    fleet.cli.ok(&["agent", "add", "strict", "--kind", "command", "--command", reviewer]).await;
    fleet.set_repo(&["--check", "sound=test ! -e bad"]).await;
    for (script, flags, outcome) in [
        ("touch bad", &["--max-repairs", "0"][..], "check_failed"),
        ("touch work", &["--reviewer", "strict"], "rejected"),
    ] {
        let task = hanging(&fleet, script, flags).await;
        fleet.cli.ok(&["task", "finish", &task]).await;
        fleet.finished(&task, outcome).await;
    }
    let task = hanging(&fleet, "mkdir -p .github/workflows; touch .github/workflows/ci.yml", &[]).await;
    fleet.cli.ok(&["task", "finish", &task]).await;
    assert_eq!(fleet.settled(&task).await["inbox"]["kind"], "approval");
    fleet.cli.refused(&["task", "finish", &task], 6, "approval").await;
    assert!(fleet.remote.task_branches().is_empty());
}

#[tokio::test]
async fn with_no_changes_it_says_so_and_the_task_can_go_on() {
    let fleet = Fleet::start().await;
    let blocked = asking(&fleet, "Which?").await;
    fleet.cli.refused(&["task", "finish", &blocked], 6, "has no changes").await;
    assert_eq!(fleet.task(&blocked).await["inbox"]["question"], "Which?");

    let running = hanging(&fleet, "[ $LONGSHORE_ATTEMPT = 1 ] || touch work", &[]).await;
    fleet.cli.refused(&["task", "finish", &running], 6, "has no changes").await;
    fleet.cli.ok(&["answer", &running, "Go on, then"]).await;
    fleet.delivered(&running).await;
}
