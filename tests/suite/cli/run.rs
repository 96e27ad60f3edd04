//! What `run` makes of its argument, of the checkout, and of a local deployment that is up already.

use std::fs;

use longshore_harness::{Fleet, Laptop, Output, Remote, git};
use serde_json::json;

use crate::newcomer::{CLAUDE, inside, laptop_with_claude};

fn leave_work_behind(remote: &Remote) {
    git(&remote.clone, &["commit", "--allow-empty", "-m", "Not pushed"]);
    fs::write(remote.clone.join("README.md"), "Not committed\n").unwrap();
}

fn assert_announces_the_remote(run: &Output) {
    let lines: Vec<_> = run.stderr.lines().filter(|line| !line.starts_with("hint:")).collect();
    let plan = "the repo app: it starts from the remote's default branch, not from your HEAD, and pushes there";
    assert!(run.code == 0 && lines[0].ends_with(plan) && run.stdout.contains("remote.git\n"), "{run:?}");
    assert!(lines[1].contains("uncommitted edits to 1 path") && lines[2].contains("not see 1 commit"), "{run:?}");
}

#[tokio::test]
async fn work_on_a_registered_origin_is_announced_with_what_the_agent_will_not_see() {
    let laptop = laptop_with_claude();
    let remote = Remote::new(&laptop.dir().join("app"));
    leave_work_behind(&remote);
    laptop.cli.ok(&["up", "--detach"]).await;
    laptop.cli.ok(&["repo", "add", "app", "--url", remote.url()]).await;
    assert_announces_the_remote(&inside(&laptop, &remote.clone).run(&["run", "Greet"]).await);
    assert_eq!(remote.task_branches(), ["longshore/1-greet"]);
}

#[tokio::test]
async fn work_on_a_teams_server_is_announced_and_only_a_clone_is_warned_of() {
    let fleet = Fleet::start().await;
    let brief = "Write\n```sh\ntouch new\n```";
    let other = Remote::new(&fleet.dir().join("other"));
    leave_work_behind(&other);
    for clone in [&fleet.remote.clone, &other.clone] {
        let run = fleet.cli.clone().in_dir(clone).run(&["run", brief]).await;
        assert!(
            run.stderr.starts_with("This task works on the repo app") && !run.stderr.contains("not see"),
            "{run:?}"
        );
    }
    leave_work_behind(&fleet.remote);
    assert_announces_the_remote(&fleet.cli.clone().in_dir(&fleet.remote.clone).run(&["run", brief]).await);
}

#[tokio::test]
async fn an_agent_or_a_key_that_came_after_the_worker_restarts_it_unless_it_is_busy() {
    let laptop = Laptop::open();
    let cli = inside(&laptop, &laptop.checkout("app"));
    let pid = async || cli.json(&["up", "--detach"]).await["pid"].clone();
    laptop.install("claude", &format!("test -n \"$ANTHROPIC_API_KEY\" || exit 1\n{CLAUDE}"));
    let first = pid().await;

    let cli = cli.clone().env("ANTHROPIC_API_KEY", "dummy-late-key");
    assert_eq!(cli.json(&["run", "Greet"]).await["outcome"], "delivered");
    let second = pid().await;
    assert_ne!(first, second);
    let mut search = std::process::Command::new("grep");
    search.args(["-rlD", "skip", "dummy-late-key"]).arg(laptop.dir().join("home"));
    assert_eq!(String::from_utf8_lossy(&search.output().unwrap().stdout), "");

    cli.ok(&["enqueue", "--brief", "HANG", "--agent", "claude"]).await;
    cli.ok(&["task", "wait", "2", "--for", "running"]).await;
    laptop.install("codex", "exit 1");
    let (cli, codex) = (cli.env("OPENAI_API_KEY", "dummy"), ["run", "Greet", "--agent", "codex", "--max-retries", "0"]);
    let error = cli.refused(&codex, 6, "a task is running").await;
    assert!(error["hint"].as_str().unwrap().contains("longshore down"), "{error}");
    assert_eq!(pid().await, second);

    cli.ok(&["task", "cancel", "2"]).await;
    assert_eq!(cli.run(&codex).await.code, 8);
    assert_eq!(cli.json(&["task", "get", "3"]).await["attempts"][0]["agent"], "codex");
}

#[tokio::test]
async fn a_task_that_stops_for_a_key_is_given_the_steps_that_bring_one_to_the_worker() {
    let laptop = Laptop::open();
    laptop.install("claude", CLAUDE);
    let cli = inside(&laptop, &laptop.checkout("app"));
    let run = cli.run(&["run", "Greet", "--agent", "claude"]).await;
    assert!(run.code == 9 && run.stderr.contains("`longshore down` and `longshore up --detach`"), "{run:?}");

    let cli = cli.env("ANTHROPIC_API_KEY", "dummy");
    for step in [&["down"][..], &["up", "--detach"], &["answer", "1", "Try again"]] {
        cli.ok(step).await;
    }
    assert_eq!(cli.json(&["task", "wait", "1"]).await["outcome"], "delivered");
}

#[tokio::test]
async fn a_partial_clone_is_refused_with_the_command_that_completes_it() {
    let laptop = laptop_with_claude();
    let remote = Remote::new(&laptop.dir().join("app"));
    remote.commit(&[("README.md", "Another\n")]);
    remote.git(&["config", "uploadpack.allowFilter", "true"]);
    for (name, filter) in [("blobless", "--filter=blob:none"), ("treeless", "--filter=tree:0")] {
        let url = format!("file://{}", remote.url());
        git(laptop.dir(), &["clone", "--config=maintenance.auto=false", filter, &url, name]);
        let clone = laptop.dir().join(name);
        let error = inside(&laptop, &clone).refused(&["run", "Greet"], 6, "partial clone").await;
        let cure = error["hint"].as_str().unwrap().split('`').nth(1).unwrap();
        git(&clone, &cure.strip_prefix("git ").unwrap().split(' ').collect::<Vec<_>>());
        assert_eq!(inside(&laptop, &clone).json(&["run", "Greet"]).await["outcome"], "delivered");
    }
}

#[tokio::test]
async fn a_missing_file_or_a_mistyped_flag_is_no_brief_but_text_with_a_dash_is() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    for name in ["brief.md", "notes/brief", "./", "résumé.TXT"] {
        let error = cli.refused(&["run", name], 2, "there is no file").await;
        assert!(error["hint"].as_str().unwrap().contains("--brief"), "{error}");
    }
    for (args, flag) in [
        (&["run", "--agnet"][..], "--agnet"),
        (&["run", "-x"], "-x"),
        (&["run", "--titel=Two words"], "--titel"),
        (&["run", "- fix a", "--agnet"], "--agnet"),
        (&["run", "--agnet", "--title", "- a"], "--agnet"),
        (&["answer", "1", "--jsno"], "--jsno"),
    ] {
        cli.refused(args, 2, &format!("unexpected argument '{flag}")).await;
    }
    assert_eq!(cli.json(&["task", "list"]).await, json!([]));

    for words in [&["- fix a"][..], &["-h is broken"], &["--", "--literal"], &["--brief", "brief.md"], &["Fix a.md"]] {
        let task = cli.run(&[&["run", "--json", "--max-retries", "0"], words].concat()).await.json();
        let brief = cli.ok(&["artifact", "get", &task["number"].to_string(), "brief"]).await;
        assert_eq!(Some(&brief.trim_end()), words.last());
    }
    let ask = r#"echo '{"status": "blocked", "question": "Which?"}' > "$LONGSHORE_REPORT""#;
    let task = fleet.enqueue(&format!("if grep -q '[-]1 is fine' ~/prompt; then touch new; else {ask}; fi")).await;
    let asked = cli.run(&["task", "wait", &task]).await.stdout;
    assert!(
        ["waits for", "ended by"].iter().all(|label| asked.lines().any(|it| it.trim().starts_with(label))),
        "{asked}"
    );
    cli.ok(&["answer", &task, "-1 is fine", "--json"]).await;
    fleet.finished(&task, "delivered").await;
}

#[tokio::test]
async fn a_dry_run_shows_the_task_from_head_and_starts_registers_and_enqueues_nothing() {
    let laptop = laptop_with_claude();
    let checkout = laptop.checkout("app");
    let (cli, dry_run) = (inside(&laptop, &checkout), ["run", "Greet", "--dry-run"]);
    cli.refused(&dry_run, 6, "starts nothing").await;
    assert_eq!(laptop.processes("server run"), []);
    cli.ok(&["up", "--detach"]).await;
    cli.refused(&dry_run, 6, "registers nothing").await;

    cli.ok(&["repo", "add", "mine", "--url", "."]).await;
    let preview = cli.json(&dry_run).await;
    assert_eq!([&preview["repo"], &preview["base_commit"]], ["mine", &git(&checkout, &["rev-parse", "HEAD"])]);
    assert_eq!(cli.json(&["task", "list"]).await, json!([]));
}
