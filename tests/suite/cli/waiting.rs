//! Commands that wait, also while the server is away.

use longshore_harness::{Fleet, Process};
use serde_json::{Value, json};

use super::printed;

#[tokio::test]
async fn a_wait_prints_the_task_and_exits_by_how_it_stands() {
    let fleet = Fleet::start().await;
    let wait = async |task: &str, flags: &[&str]| {
        let output = fleet.cli.run(&[&["--json", "task", "wait", task], flags].concat()).await;
        (output.code, output.json()["state"].clone())
    };
    let gate = fleet.gate("ask");
    let ask = r#"echo '{"status": "blocked", "question": "Which?"}' > "$LONGSHORE_REPORT""#;
    let task = fleet
        .enqueue(&format!("{}\nif grep -q '^- the blue' ~/prompt; then touch blue; else {ask}; fi", gate.wait()))
        .await;

    assert_eq!(wait(&task, &["--for", "running"]).await, (0, json!("running")));
    assert_eq!(fleet.cli.run(&["task", "wait", &task, "--timeout", "0s"]).await.code, 10);
    gate.open();
    assert_eq!(wait(&task, &[]).await, (9, json!("needs_input")));
    assert_eq!(wait(&task, &["--for", "needs_input"]).await, (0, json!("needs_input")));
    assert_eq!(wait(&task, &["--for", "finished", "--timeout", "3s"]).await, (10, json!("needs_input")));
    assert_eq!(fleet.cli.run_with_input(&["answer", &task, "-"], b"- the blue one\n").await.code, 0);
    assert_eq!(wait(&task, &[]).await, (0, json!("finished")));
    assert_eq!(wait(&task, &["--for", "queued"]).await, (0, json!("finished")));

    let failing = fleet.enqueue_with("exit 1", &["--max-retries", "0"]).await;
    assert_eq!(wait(&failing, &[]).await, (8, json!("finished")));
    assert_eq!(wait(&failing, &["--for", "running"]).await, (8, json!("finished")));
}

#[tokio::test]
async fn the_timeout_ends_a_wait_that_the_server_cannot_answer() {
    let mut fleet = Fleet::start().workers(0).await;
    let task = fleet.enqueue("true").await;
    let wait = ["task", "wait", &task, "--timeout", "2s"];
    fleet.postgres.crash();
    assert_eq!(fleet.cli.refused(&wait, 10, "timed out").await["error"], "timed_out");
    fleet.server.signal(rustix::process::Signal::STOP);
    fleet.cli.refused(&wait, 10, "timed out").await;
    fleet.server.kill();
}

#[tokio::test]
async fn streams_go_on_through_restarts_of_the_server_with_each_line_once() {
    let mut fleet = Fleet::start().await;
    let gates = [fleet.gate("one"), fleet.gate("two")];
    let script = format!("echo line 1\n{}\necho line 2\n{}\necho line 3; touch new", gates[0].wait(), gates[1].wait());
    let spawn = |fleet: &Fleet, args: &[&str]| Process::spawn(&mut fleet.cli.command(args), &fleet.dir().join(args[0]));
    let mut run = spawn(&fleet, &["run", &format!("Count\n```sh\n{script}\n```")]);
    printed(&mut run, "line 1").await;
    let mut logs = spawn(&fleet, &["task", "logs", "1", "--follow"]);
    let mut status = spawn(&fleet, &["status", "--watch", "--json"]);
    printed(&mut logs, "line 1").await;
    printed(&mut status, r#""running":1"#).await;

    fleet.server.kill();
    gates[0].open();
    fleet.restart_server().await;
    printed(&mut logs, "line 2").await;
    printed(&mut run, "line 2").await;
    fleet.server.terminate().await;
    gates[1].open();
    fleet.restart_server().await;

    assert!(logs.wait().await.success() && run.wait().await.success());
    let whole = fleet.logs("1").await;
    assert!(whole.contains("line 1\nline 2\nline 3\n"), "{whole}");
    assert_eq!(logs.output(), whole);
    assert!(run.output().contains(&whole), "{}", run.output());
    printed(&mut status, r#""running":0"#).await;
    assert!(status.output().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}
