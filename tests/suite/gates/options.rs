//! A check's `retries`, `paths` and `timeout`.

use longshore_harness::Fleet;
use serde_json::json;

use super::{NO_REPAIRS, red_fleet, results, stopped, tests};

const FAILS_ONCE: &str = "test -e tried.local || { touch tried.local; exit 1; }";

#[tokio::test]
async fn a_pass_on_a_retry_is_flaky_and_retries_are_bounded() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", &format!("once={FAILS_ONCE}"), "--check-retries", "once=2"]).await;
    fleet.set_repo(&["--check", "steady=test ! -e bad", "--check-retries", "steady=2"]).await;
    let (good, bad) = (fleet.enqueue("touch good").await, fleet.enqueue_with("touch bad", &NO_REPAIRS).await);

    assert_eq!(results(&fleet.finished(&good, "delivered").await), ["flaky", "passed"]);
    let log = fleet.logs(&good).await;
    assert_eq!(["running check once", "running check steady"].map(|line| log.matches(line).count()), [2, 1]);
    stopped(&fleet, &bad, "check_failed", "steady").await;
    assert_eq!(fleet.logs(&bad).await.matches("check steady exited with code 1").count(), 3);
}

#[tokio::test]
async fn a_flaky_test_is_named_also_beside_an_old_failure() {
    let fleet = red_fleet().await;
    let script = format!("echo '{FAILS_ONCE}' > t/shaky");
    stopped(&fleet, &fleet.enqueue_with(&script, &NO_REPAIRS).await, "check_failed", "1 new failure").await;

    fleet.set_repo(&["--check-retries", "test=1"]).await;
    for (more, result) in [("true", "already_failing"), ("touch fixed", "flaky")] {
        let task = fleet.finished(&fleet.enqueue(&format!("{script}; {more}")).await, "delivered").await;
        assert_eq!((results(&task), tests(&task, "flaky")), (vec![result], vec!["shaky"]));
    }
}

#[tokio::test]
async fn a_retry_never_sees_what_the_first_run_did_to_the_commit() {
    let fleet = Fleet::start().await;
    let fixes = "format=! grep -q ugly README.md || { echo pretty > README.md; exit 1; }";
    fleet.set_repo(&["--check", fixes, "--check-retries", "format=1"]).await;
    stopped(&fleet, &fleet.enqueue_with("echo ugly > README.md", &NO_REPAIRS).await, "check_failed", "format").await;
}

#[tokio::test]
async fn a_check_with_paths_runs_only_for_changes_there() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("web/app.js", "")]);
    let paths = ["--check-path", "web=web/**", "--check-path", "web=*.css"];
    fleet.set_repo(&[&["--setup", "echo setting $(echo up)", "--check", "web=true"], &paths[..]].concat()).await;
    for (script, result) in [
        ("touch webbing", "skipped"),
        ("touch web/new.js", "passed"),
        ("mv web/app.js app.js", "passed"),
        ("chmod +x web/app.js", "passed"),
        ("mkdir deep; touch deep/Main.CSS", "passed"),
    ] {
        let number = fleet.enqueue(script).await;
        assert_eq!(results(&fleet.finished(&number, "delivered").await), [result], "{script}");
        let log = fleet.cli.ok(&["task", "logs", &number, "--attempt", "2"]).await;
        assert_eq!(log.contains("setting up"), result == "passed", "{log}");
    }
    assert!(fleet.cli.ok(&["repo", "test", "app"]).await.contains("passed"));
}

#[tokio::test]
async fn a_check_that_runs_out_of_time_is_tried_again_and_then_blocks() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "hangs=sleep 600", "--check-timeout", "hangs=1s", "--check-retries", "hangs=1"]).await;
    let number = fleet.enqueue_with("touch work", &NO_REPAIRS).await;
    stopped(&fleet, &number, "check_failed", "ran out of time after 1s").await;
    assert_eq!(fleet.logs(&number).await.matches("check hangs was killed").count(), 2);
}

#[tokio::test]
async fn the_flags_write_the_repo_and_bad_values_are_named() {
    let fleet = Fleet::start().workers(0).await;
    fleet.set_repo(&["--check", "t=make", "--check-junit", "t=r/*.xml", "--check-retries", "t=2"]).await;
    fleet.set_repo(&["--check-path", "t=a", "--check-path", "t=b", "--protect", "db/**=block"]).await;
    let document = async || fleet.cli.json(&["repo", "get", "app"]).await;
    let check = json!({"command": "make", "junit": "r/*.xml", "paths": ["a", "b"], "retries": 2});
    assert_eq!(document().await["checks"]["t"], check);
    assert_eq!(document().await["protected_paths"], json!({"db/**": "block"}));

    fleet.set_repo(&["--check-path", "t=", "--check-junit", "t=", "--unset", "protected_paths.db/**"]).await;
    assert_eq!(document().await["checks"]["t"], json!({"command": "make", "retries": 2}));
    assert!(document().await["protected_paths"].is_null());
    for (flag, value, code, cause) in [
        ("--check-retries", "t=often", 2, "not a number of retries"),
        ("--check-retries", "t=11", 2, "at most 10 retries"),
        ("--check-junit", "t=../r.xml", 2, "not a path inside the repo"),
        ("--check-path", "t=a[", 2, "is not valid"),
        ("--check-path", "other=a", 3, "no check named \"other\""),
        ("--protect", "db=forbid", 2, "forbid"),
    ] {
        fleet.cli.refused(&["repo", "set", "app", flag, value], code, cause).await;
    }
}
