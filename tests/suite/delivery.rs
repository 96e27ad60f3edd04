//! The main job: a brief becomes a checked, pushed branch, or an honest failure.

use std::collections::BTreeSet;

use longshore_harness::Fleet;
use serde_json::{Value, json};

/// Each attempt as `stage: result`.
pub fn attempts(task: &Value) -> Vec<String> {
    let line =
        |it: &Value| format!("{}: {}", it["stage"].as_str().unwrap(), it["result"].as_str().unwrap_or("running"));
    task["attempts"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_brief_becomes_a_checked_and_pushed_branch() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "greets=grep -q hello greeting.txt"]).await;
    let number = fleet.enqueue_with("echo hello > greeting.txt; echo wrote it", &["--title", "Add a greeting!"]).await;

    let task = fleet.finished(&number, "delivered").await;
    let head = fleet.remote.git(&["rev-parse", "longshore/1-add-a-greeting"]);
    assert_eq!(task["head"], head);
    let check = json!({"name": "greets", "result": "passed", "commit": head, "detail": null, "tests": null});
    assert_eq!(task["checks"], json!([check]));
    assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
    assert_eq!(fleet.remote.files(&head), ["README.md", "greeting.txt"]);
    assert_eq!(fleet.remote.git(&["rev-parse", &format!("{head}^")]), fleet.remote.git(&["rev-parse", "main"]));
    let trailer = fleet.remote.git(&["log", "-1", "--format=%(trailers:key=Longshore-Task,valueonly)", &head]);
    assert_eq!(task["id"], trailer);

    assert_eq!(fleet.cli.json(&["task", "list"]).await, json!([task]));
    assert!(fleet.logs(&number).await.contains("wrote it"));
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+hello"));
    let events = fleet.cli.json(&["task", "events", &number]).await;
    let kinds: Vec<_> = events.as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap()).collect();
    let stage = ["attempt_started", "verdict"];
    assert_eq!(kinds, [&["enqueued"][..], &stage, &stage, &stage, &["finished"]].concat());
}

#[tokio::test]
async fn a_hundred_tasks_over_two_workers_give_exactly_a_hundred_correct_branches() {
    let fleet = Fleet::start().workers(2).await;
    fleet.set_repo(&["--check", "one=test $(ls task-*.txt | wc -l) = 1"]).await;
    for index in 1..=100 {
        assert_eq!(fleet.enqueue(&format!("echo {index} > task-$LONGSHORE_TASK.txt")).await, index.to_string());
    }

    let mut workers = BTreeSet::new();
    for index in 1..=100 {
        let task = fleet.finished(&index.to_string(), "delivered").await;
        let (branch, file) = (task["branch"].as_str().unwrap(), format!("task-{index}.txt"));
        assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
        assert_eq!(fleet.remote.git(&["diff", "--name-only", "main", branch]), file);
        assert_eq!(fleet.remote.read(branch, &file), index.to_string());
        workers.insert(task["attempts"][0]["worker"].to_string());
    }
    assert_eq!(fleet.remote.task_branches().len(), 100);
    assert_eq!(workers.len(), 2);
}

#[tokio::test]
async fn a_failing_check_goes_back_to_the_author_with_its_output() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("sum.txt", "4\n")]);
    fleet
        .set_repo(&["--check", "sum=grep -qx 4 sum.txt || { echo \"wanted $((2 + 2)), got $(cat sum.txt)\"; exit 3; }"])
        .await;
    let number = fleet
        .enqueue(r#"if grep -q "^wanted 4, got 5" ~/prompt; then echo 4; else echo 5; fi > sum.txt; touch work"#)
        .await;

    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(
        attempts(&task),
        ["author: done", "check: failed", "baseline: passed", "author: done", "check: passed", "publish: pushed"]
    );
    assert_eq!(fleet.remote.read(task["branch"].as_str().unwrap(), "sum.txt"), "4");
    assert!(fleet.cli.ok(&["artifact", "get", &number, "prompt"]).await.contains("The check sum exited with 3"));
}

#[tokio::test]
async fn when_the_repairs_run_out_nothing_is_pushed_and_the_work_is_kept() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "never=git diff --quiet main HEAD"]).await;
    let trying = fleet.enqueue_with("echo try $LONGSHORE_ATTEMPT >> tries.txt", &["--max-repairs", "1"]).await;

    let task = fleet.finished(&trying, "check_failed").await;
    assert_eq!(attempts(&task), ["author: done", "check: failed", "baseline: passed", "author: done", "check: failed"]);
    assert_eq!(fleet.cli.run(&["task", "wait", &trying]).await.code, 8);
    assert!(fleet.cli.ok(&["task", "diff", &trying]).await.contains("+try 1\n+try 2\n"));
    let stuck = fleet.enqueue("echo same > same.txt").await;
    assert_eq!(fleet.finished(&stuck, "check_failed").await["checks"][0]["result"], "failed");
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
async fn an_agent_is_judged_by_its_diff_and_its_report_and_not_by_exit_0() {
    let fleet = Fleet::start().await;
    let report = |json: &str| format!("echo '{json}' > $LONGSHORE_REPORT");
    let cases = [
        ("true".to_owned(), "failed", "changed nothing and wrote no report"),
        (report(r#"{"status": "done"}"#), "failed", "nothing differs from the base"),
        (report(r#"{"status": "no_change", "summary": "It is right."}"#), "no_change", "It is right."),
        (format!("touch stray; {}", report(r#"{"status": "no_change"}"#)), "failed", "differs from the base"),
        (format!("date +%N > file; {}", report("{not json")), "failed", "the report is not valid"),
        ("date +%N > file; head -c 300000 /dev/zero > $LONGSHORE_REPORT".into(), "failed", "larger than 256 KiB"),
        ("date +%N > file; exit 7".into(), "failed", "gave up after 3 attempts"),
    ];
    for (script, outcome, reason) in cases {
        let task = fleet.finished(&fleet.enqueue(&script).await, outcome).await;
        assert!(task["reason"].as_str().unwrap().contains(reason), "{script}: {}", task["reason"]);
    }
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
async fn a_retry_goes_on_from_the_edits_of_the_attempt_that_failed() {
    let fleet = Fleet::start().await;
    let script = "echo $LONGSHORE_ATTEMPT >> notes.txt; grep -q '^## Why the last attempt failed' ~/prompt";
    let branch = fleet.delivered(&fleet.enqueue(script).await).await;
    assert_eq!(fleet.remote.read(&branch, "notes.txt"), "1\n2");
}

#[tokio::test]
async fn a_blocked_agent_gets_its_answer_and_keeps_its_work() {
    let fleet = Fleet::start().await;
    let script = r#"if [ -e started ]; then grep '^Use port' ~/prompt > port.txt
        else touch started; echo '{"status": "blocked", "question": "Which port?"}' > $LONGSHORE_REPORT; fi"#;
    let number = fleet.enqueue(script).await;

    assert_eq!(fleet.cli.run(&["task", "wait", &number]).await.code, 9);
    assert_eq!(fleet.task(&number).await["waiting_on"]["what"], "Which port?");
    assert_eq!(fleet.cli.json(&["status"]).await["busy_slots"], 0);
    fleet.cli.ok(&["answer", &number, "Use port {{ 8080 }}; $(rm -rf .)"]).await;
    let branch = fleet.delivered(&number).await;
    assert_eq!(fleet.remote.read(&branch, "port.txt"), "Use port {{ 8080 }}; $(rm -rf .)");
    fleet.cli.refused(&["answer", &number, "again"], 6, "has already finished as delivered").await;
}

#[tokio::test]
async fn an_agent_that_runs_out_of_time_is_stopped_and_its_edits_are_kept() {
    let fleet = Fleet::start().await;
    let number = fleet.enqueue_with("echo half > half.txt; sleep 600", &["--max-time", "5s"]).await;
    assert_eq!(attempts(&fleet.finished(&number, "budget_exhausted").await), ["author: timed_out"]);
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+half"));
}

#[tokio::test]
async fn a_check_that_runs_out_of_time_fails_and_the_next_still_runs() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "hangs=sleep 600", "--check-timeout", "hangs=1s", "--check", "fine=true"]).await;
    let number = fleet.enqueue_with("echo $LONGSHORE_ATTEMPT > try.txt", &["--max-repairs", "1"]).await;

    let task = fleet.finished(&number, "check_failed").await;
    assert_eq!([&task["checks"][0]["result"], &task["checks"][1]["result"]], ["failed", "passed"]);
    assert!(fleet.cli.ok(&["artifact", "get", &number, "prompt"]).await.contains("hangs ran out of time after 1s"));
}

#[tokio::test]
async fn a_task_keeps_the_settings_that_it_was_enqueued_with() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.cli.ok(&["prompt", "set", "author", "--text", "House rules for {{ repo }}.\n{{ brief }}"]).await;
    let number = fleet.enqueue("head -n 1 ~/prompt > seen.txt").await;
    fleet.set_repo(&["--check", "never=false"]).await;
    fleet.cli.ok(&["--yes", "prompt", "remove", "author"]).await;

    fleet.worker("w1").join().await;
    let branch = fleet.delivered(&number).await;
    assert_eq!(fleet.remote.read(&branch, "seen.txt"), "House rules for app.");
}
