//! What stands between an agent's claim and a push: checks against a baseline, protected paths, and a reviewer.

mod baseline;
mod cheats;
mod exhibits;
mod judging;
mod options;
mod paths;
mod reports;
mod reviewer;
mod runners;

use longshore_harness::{Fleet, json::assert_says};
use serde_json::Value;

const NO_REPAIRS: [&str; 2] = ["--max-repairs", "0"];

/// A test runner: each file in `t/` is a test, which is skipped if it exits with 77.
const RUNNER: &str = r#"git diff --quiet main HEAD && echo ran on the base
code=0; mkdir -p out; exec > out/report.xml; echo '<testsuite>'
for test in t/*; do
    sh "$test" >&2
    case $? in 0) how= ;; 77) how='<skipped/>' ;; *) how='<failure message="it broke"/>' code=1 ;; esac
    echo "<testcase name=\"${test#t/}\">$how</testcase>"
done
echo '</testsuite>'; exit $code"#;

/// Its check `test` runs `t/sum`, which passes, and `t/old`, which fails until there is a file `fixed`.
async fn red_fleet() -> Fleet {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[
        ("run-tests", RUNNER),
        ("t/sum", "grep -qx 4 sum"),
        ("t/old", "test -e fixed"),
        ("sum", "4\n"),
        (".gitignore", "out/\n*.local\n"),
    ]);
    fleet.set_repo(&["--check", "test=sh run-tests", "--check-junit", "test=out/*.xml"]).await;
    fleet
}

/// The names in one of the lists of a task's first check.
fn tests<'a>(task: &'a Value, list: &str) -> Vec<&'a str> {
    let names = task["checks"][0]["tests"][list]["names"].as_array();
    names.into_iter().flatten().map(|name| name.as_str().unwrap()).collect()
}

fn results(task: &Value) -> Vec<&str> {
    task["checks"].as_array().unwrap().iter().map(|check| check["result"].as_str().unwrap()).collect()
}

/// A line of shell that writes the report.
fn report(json: &str) -> String {
    format!("echo '{json}' > $LONGSHORE_REPORT")
}

/// The task, once it has ended with this outcome for this reason and without a branch.
async fn stopped(fleet: &Fleet, number: &str, outcome: &str, reason: &str) -> Value {
    let task = fleet.finished(number, outcome).await;
    assert_says(&task["reason"], reason);
    assert_unpushed(fleet, number);
    task
}

/// The task, once it asks a person this, with nothing pushed.
async fn asking(fleet: &Fleet, number: &str, question: &str) -> Value {
    let task = fleet.settled(number).await;
    assert_eq!(task["state"], "needs_input", "{task:#}\n{}", fleet.logs(number).await);
    assert_says(&task["waiting_on"]["what"], question);
    assert_unpushed(fleet, number);
    task
}

#[track_caller]
fn assert_unpushed(fleet: &Fleet, number: &str) {
    let branches = fleet.remote.task_branches();
    assert!(!branches.iter().any(|branch| branch.starts_with(&format!("longshore/{number}-"))), "{branches:?}");
}

/// Adds the agent `judge`, which runs `script` and then approves. Answers with the flags that have it review a task.
async fn reviewed_by(fleet: &Fleet, script: &str) -> [&'static str; 4] {
    let command = format!("set -e\n{script}\n{}", report(r#"{"verdict": "approve", "summary": "Fine"}"#));
    fleet.cli.ok(&["agent", "add", "judge", "--kind", "command", "--command", &command]).await;
    ["--workflow", "reviewed", "--reviewer", "judge"]
}
