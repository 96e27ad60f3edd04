//! What reaches a terminal, a pipe and a script.

use std::process::Stdio;

use longshore_harness::{Cli, Fleet};
use serde_json::{Value, json};

/// What a terminal is sent, by way of util-linux's `script`.
async fn on_a_terminal(cli: &Cli, args: &str) -> String {
    let plain = cli.command(&[]);
    let mut command = tokio::process::Command::new("script");
    command.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TERM", "xterm");
    let line = format!("'{}' {args}", plain.get_program().display());
    let output = command.args(["--quiet", "--command", &line, "/dev/null"]).stdin(Stdio::null()).output().await;
    String::from_utf8_lossy(&output.unwrap().stdout).into()
}

#[tokio::test]
async fn what_an_agent_writes_cannot_command_a_terminal_and_reaches_a_pipe_unchanged() {
    let fleet = Fleet::start().await;
    let script = r#"odd=$(printf '\033]0;owned\007')
printf '%s\377\n' "$odd" | tee odd.txt "$LONGSHORE_ARTIFACTS/$odd"
printf '{"status": "done", "summary": "%s"}' '\u001b]0;owned\u0007' > "$LONGSHORE_REPORT""#;
    let title = "--$(touch x) '\"; DROP TABLE tasks; 修正 {{ x }} \x1b]0;owned\x07";
    let task = fleet.enqueue_with(script, &["--title", title]).await;
    let finished = fleet.finished(&task, "delivered").await;
    assert!(finished["title"].as_str().unwrap().starts_with("--$(touch x) '\"; DROP TABLE tasks; 修正 {{ x }}"));

    for command in [
        "task list",
        "task get 1",
        "task logs 1",
        "task logs 1 --raw",
        "task diff 1",
        "artifact list 1",
        "artifact get 1 file",
    ] {
        let shown = on_a_terminal(&fleet.cli, command).await;
        assert!(
            shown.contains("]0;owned") && !shown.contains("\x1b]") && !shown.contains('\x07'),
            "{command}: {shown:?}"
        );
    }

    let odd = b"\x1b]0;owned\x07\xff\n";
    assert_eq!(fleet.cli.run(&["artifact", "get", &task, "file"]).await.bytes, odd);
    assert!(fleet.cli.run(&["task", "logs", &task, "--raw"]).await.bytes.starts_with(odd));
    assert!(fleet.cli.run(&["task", "diff", &task]).await.bytes.ends_with(odd));
    assert!(fleet.logs(&task).await.contains("\\u{1b}]0;owned\\u{7}\u{fffd}\n"));

    let file = fleet.cli.json(&["artifact", "get", &task, "file"]).await;
    assert_eq!((&file["text"], &file["base64"]), (&Value::Null, &json!("G10wO293bmVkB/8K")));
    let saved = fleet.dir().join("saved");
    fleet.cli.json(&["artifact", "get", &task, "file", "--output", saved.to_str().unwrap()]).await;
    assert_eq!(std::fs::read(saved).unwrap(), odd);
}

#[tokio::test]
async fn colour_goes_only_to_a_terminal_that_wants_it() {
    let fleet = Fleet::start().workers(0).await;
    fleet.cli.ok(&["task", "cancel", &fleet.enqueue("true").await]).await;
    assert!(on_a_terminal(&fleet.cli, "task list").await.contains("\x1b[31mcancelled"));
    let without = on_a_terminal(&fleet.cli.clone().env("NO_COLOR", "1"), "task list").await;
    for plain in [without, fleet.cli.ok(&["task", "list"]).await] {
        assert!(plain.contains("ls-1  cancelled  app") && !plain.contains('\x1b'), "{plain:?}");
    }
}

#[tokio::test]
async fn a_task_as_json_has_the_fields_that_scripts_rely_on() {
    let fleet = Fleet::start().await;
    let task = fleet.finished(&fleet.enqueue("touch new; echo é").await, "delivered").await;
    let expected = json!({
        "number": 1, "title": "Run the script", "project": "default", "repo": "app", "submitter": "admin", "tags": [],
        "ticket": null, "state": "finished", "waiting_on": null, "branch": "longshore/1-run-the-script",
        "pull_request": null, "checks": [],
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(task.get(name), Some(value), "{name}");
    }
    assert!(humantime::parse_rfc3339(task["created_at"].as_str().unwrap()).is_ok());
    assert_eq!((&task["usage"]["input_tokens"], task["usage"].get("cost_usd")), (&json!(0), Some(&Value::Null)));
    let attempt = ["stage", "number", "worker", "agent", "result"].map(|name| &task["attempts"][0][name]);
    assert_eq!(json!(attempt), json!(["author", 1, "w1", "script", "done"]));

    let log = fleet.cli.ok(&["task", "logs", "1", "--json"]).await;
    let parts: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(parts[0]["attempt"] == 1 && parts[0]["data"].as_str().unwrap().starts_with("é\n"), "{log}");
    assert_eq!(fleet.cli.json(&["outbox", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly_and_a_full_disk_does_not() {
    let fleet = Fleet::start().await;
    let task = fleet.enqueue("while sleep 0.05; do echo more; done").await;
    fleet.logged(&task, "more").await;
    let run = async |args: &[&str], stdout: Stdio| {
        let mut command = tokio::process::Command::from(fleet.cli.command(args));
        let ended =
            command.stdout(stdout).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap().wait_with_output();
        let ended = longshore_harness::within_patience("a command to end", ended).await.unwrap();
        (ended.status.code().unwrap(), String::from_utf8(ended.stderr).unwrap())
    };
    for args in [&["task", "logs", &task, "--follow"][..], &["task", "list"], &["status", "--watch", "--json"]] {
        let (_, unread) = std::io::pipe().unwrap();
        assert_eq!(run(args, unread.into()).await, (0, String::new()), "{args:?}");
    }
    fleet.cli.ok(&["task", "cancel", &task, "--yes"]).await;
    let quiet = fleet.enqueue(&format!("echo once; {}", fleet.gate("never").wait())).await;
    fleet.logged(&quiet, "once\n").await;
    let (reader, writer) = std::io::pipe().unwrap();
    std::thread::spawn(|| {
        std::io::BufRead::lines(std::io::BufReader::new(reader)).find(|it| it.as_ref().unwrap() == "once")
    });
    assert_eq!(run(&["task", "logs", &quiet, "--follow"], writer.into()).await, (0, String::new()));

    let (code, said) = run(&["task", "list"], std::fs::File::create("/dev/full").unwrap().into()).await;
    assert!(code == 1 && said.contains("No space left"), "{said}");
}
