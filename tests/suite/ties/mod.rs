//! Tasks that wait for each other: blockers, batches, and parents with their children.

mod batches;
mod blockers;
mod children;

use longshore_harness::{Cli, Fleet, Output, json::assert_says};
use serde_json::Value;

const NOTHING: &str = r#"echo '{"status": "no_change"}' > "$LONGSHORE_REPORT""#;

/// A brief for the agent `script`.
fn brief(script: &str) -> String {
    format!("Run the script\n\n```sh\n{script}\n```")
}

async fn batch(cli: &Cli, lines: &[Value], flags: &[&str]) -> Output {
    let file: String = lines.iter().map(|line| format!("{line}\n")).collect();
    cli.run_with_input(&[&["--json", "enqueue", "--batch", "-"], flags].concat(), file.as_bytes()).await
}

async fn reaches(fleet: &Fleet, task: &str, state: &str) -> Value {
    fleet.task_when(task, |task| task["state"] == state).await
}

/// Unlike [`Fleet::finished`], it waits through a stay in the inbox.
async fn ends(fleet: &Fleet, task: &str, outcome: &str) -> Value {
    reaches(fleet, task, "finished").await;
    fleet.finished(task, outcome).await
}

async fn files_of(fleet: &Fleet, task: &str) -> String {
    fleet.remote.files(ends(fleet, task, "delivered").await["branch"].as_str().unwrap()).join(" ")
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
