//! Errors, exit codes, contexts, and the verbs that many commands share.

use std::collections::BTreeSet;

use longshore_harness::{Cli, Fleet};
use longshore_proto::v1::{EnqueueRequest, task_service_client::TaskServiceClient};
use serde_json::{Value, json};

fn numbers(tasks: &Value) -> Vec<i64> {
    tasks.as_array().unwrap().iter().map(|task| task["number"].as_i64().unwrap()).collect()
}

#[tokio::test]
async fn a_mistake_is_reported_on_stderr_in_the_format_that_was_asked_for() {
    let home = tempfile::tempdir().unwrap();
    let cli = Cli::new(home.path());
    let scripted = cli.clone().env("LONGSHORE_OUTPUT", "JSON");
    for (args, code, name, cause) in [
        (&["task", "lsit"][..], 2, "invalid_input", "lsit"),
        (&["task", "get"], 2, "invalid_input", "<TASK>"),
        (&["task", "list", "--state", "done"], 2, "invalid_input", "needs_input"),
        (&["task", "wait", "1", "--timeout", "5"], 2, "invalid_input", "90s"),
        (&["repo", "add", "a", "--check", "make"], 2, "invalid_input", "NAME=VALUE"),
        (&["repo", "add", "a", "--url", "forge.example/a"], 2, "invalid_input", "neither a git URL nor a folder"),
        (&["login", "longshore_cut"], 2, "invalid_input", "not a Longshore token"),
        (&["status", "--context", "../x"], 2, "invalid_input", "cannot be a context's name"),
        (&["status", "--context", "work"], 5, "not_authenticated", "no context named"),
        (&["status"], 5, "not_authenticated", "not logged in"),
    ] {
        let error = cli.refused(args, code, cause).await;
        assert!(error["error"] == name && error["hint"].is_string(), "{error}");
        assert_eq!(serde_json::from_str::<Value>(&scripted.run(args).await.stderr).unwrap()["error"], name);
        let human = cli.run(args).await;
        assert!(human.stderr.starts_with("error: ") && human.stderr.contains(cause), "{human:?}");
        assert_eq!((human.code, human.stdout.as_str()), (code, ""));
    }
    assert!(scripted.ok(&["--help"]).await.contains("Usage: longshore"));
    assert_eq!(cli.env("LONGSHORE_OUTPUT", "yaml").run(&["status"]).await.code, 2);
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let mut fleet = Fleet::start().workers(0).await;
    let task = fleet.enqueue("true").await;
    let viewer = fleet.person("viewer", "vi").await;
    assert_eq!(fleet.cli.refused(&["task", "get", "ls-9"], 3, "9").await["error"], "not_found");
    assert_eq!(viewer.refused(&["task", "cancel", &task], 5, "viewer").await["error"], "not_allowed");
    assert_eq!(fleet.cli.refused(&["answer", &task, "yes"], 6, "ls-1").await["error"], "wrong_state");
    fleet.postgres.crash();
    let error = fleet.cli.refused(&["enqueue", "--brief", "x", "--repo", "app"], 7, "Postgres is unavailable").await;
    assert!(error["hint"].as_str().unwrap().contains("--idempotency-key"), "{error}");
    fleet.server.kill();
    assert_eq!(fleet.cli.refused(&["task", "wait", &task], 4, "cannot reach").await["error"], "cannot_connect");
}

#[tokio::test]
async fn several_tasks_are_each_changed_and_the_worst_exit_code_stands() {
    let fleet = Fleet::start().workers(0).await;
    let (first, second) = (fleet.enqueue("true").await, fleet.enqueue("true").await);
    let id = fleet.task(&second).await["id"].as_str().unwrap().to_owned();
    let cancel = fleet.cli.run(&["--json", "task", "cancel", &first, "77", "not a task", &id]).await;
    assert_eq!((cancel.code, numbers(&cancel.json())), (3, vec![1, 2]));
    assert_eq!(cancel.stderr.lines().count(), 2);
    assert_eq!(numbers(&fleet.cli.json(&["task", "list", "--outcome", "Cancelled"]).await), [2, 1]);
}

#[tokio::test]
async fn a_second_login_adds_a_context_and_replaces_none() {
    let fleet = Fleet::start().workers(0).await;
    let (cli, admin) = (&fleet.cli, format!("admin@{}", fleet.address));
    let [named, unnamed] = [fleet.token("viewer", "vi").await, fleet.token("member", "mo").await];
    cli.refused(&["login", &named, "--context", "local"], 2, "belongs to `longshore up`").await;
    assert_eq!(
        cli.run_with_input(&["login", "-", "--context", "look"], format!("{named}\r\n").as_bytes()).await.code,
        0
    );
    assert_eq!(cli.json(&["whoami"]).await["name"], "admin");
    assert_eq!(cli.clone().env("LONGSHORE_CONTEXT", "look").json(&["whoami"]).await["role"], "viewer");

    assert_eq!(cli.json(&["login", &unnamed]).await["name"], "mo");
    assert_eq!(cli.json(&["whoami"]).await["name"], "mo");
    assert_eq!(cli.json(&["context", "list"]).await.as_array().unwrap().len(), 3);
    cli.ok(&["context", "use", &admin]).await;
    assert_eq!(cli.json(&["whoami"]).await["name"], "admin");
}

#[tokio::test]
async fn a_resource_is_added_patched_and_removed_by_flags() {
    let fleet = Fleet::start().workers(0).await;
    let cli = fleet.cli.clone().in_dir(&fleet.remote.clone);
    let checks = ["--check", "z=X=1 make", "--check", "a.b=lint", "--check", "m=fmt", "--check-timeout", "z=20m"];
    let flags = ["--url", "../remote.git", "--setup", "make", "--env", "CI=1", "--allow-unsandboxed"];
    cli.ok(&[&["repo", "add", "api"][..], &flags, &checks].concat()).await;
    let patch = ["--unset", "checks.a.b", "--unset", "setup", "--env", "TZ=UTC", "--allow-unsandboxed=false"];
    let mut repo = cli.json(&[&["repo", "set", "api"][..], &patch].concat()).await;

    assert!(repo.as_object_mut().unwrap().remove("updated_at").unwrap().is_string());
    let expected = json!({
        "kind": "repo", "name": "api", "revision": 2, "url": fleet.remote.url(), "updated_by": "admin",
        "archived": false,
        "checks": {"z": {"command": "X=1 make", "timeout": "20m"}, "m": {"command": "fmt"}},
        "env": {"CI": "1", "TZ": "UTC"},
    });
    assert_eq!(repo, expected);
    assert!(cli.ok(&["repo", "get", "api"]).await.contains("checks.z.command  X=1 make\n"));
    cli.refused(&["repo", "set", "api"], 2, "no change").await;
    cli.refused(&["repo", "set", "api", "--check", "a=x", "--check", "a=y"], 2, "two checks").await;
    cli.refused(&["repo", "set", "api", "--unset", "checks.x"], 3, "has no checks.x").await;

    assert_eq!(cli.refused(&["repo", "remove", "api"], 2, "confirming").await["hint"], "add --yes");
    cli.ok(&["--yes", "repo", "remove", "api"]).await;
    cli.refused(&["repo", "remove", "api"], 3, "api").await;

    let prompt = cli.run_with_input(&["--json", "prompt", "set", "author", "--file", "-"], b"Do {{ brief }}\r\n").await;
    assert_eq!(prompt.json()["text"], "Do {{ brief }}\n");
}

#[tokio::test]
async fn a_list_goes_on_past_a_page() {
    let fleet = Fleet::start().workers(0).await;
    let client = TaskServiceClient::new(fleet.credentials("member", "mo").await.connect().await.unwrap());
    let enqueue = |index: i32| {
        let request = EnqueueRequest { idempotency_key: index.to_string(), brief: "x".into(), ..Default::default() };
        let mut client = client.clone();
        async move { client.enqueue(request).await.unwrap() }
    };
    for batch in 0..21 {
        futures::future::join_all((0..50).map(|index| enqueue(batch * 50 + index))).await;
    }

    let all = numbers(&fleet.cli.json(&["task", "list"]).await);
    assert_eq!(all.iter().collect::<BTreeSet<_>>().len(), 1050);
    assert_eq!(numbers(&fleet.cli.json(&["task", "list", "--limit", "1020"]).await), all[..1020]);
    let human = fleet.cli.run(&["task", "list"]).await;
    assert!(human.stdout.lines().count() == 51 && human.stderr.contains("--limit"), "{human:?}");
    assert_eq!(fleet.cli.json(&["task", "list", "--mine"]).await, json!([]));
}

#[tokio::test]
async fn a_missing_flag_an_unknown_check_and_a_corrupt_context_are_named() {
    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    for (kind, flag) in [("repo", "--url"), ("agent", "--kind"), ("prompt", "--text or --file")] {
        cli.refused(&[kind, "add", "x"], 2, flag).await;
    }
    cli.refused(&["repo", "set", "app", "--check-timeout", "nope=1s"], 3, "no check named \"nope\"").await;

    let member = fleet.person("member", "mo").await;
    std::fs::write(fleet.dir().join("mo-home/longshore/contexts/broken.json"), "{").unwrap();
    let listed = member.run(&["--json", "context", "list"]).await;
    assert!(listed.code == 0 && listed.stderr.contains("broken.json"), "{listed:?}");
    assert_eq!((&listed.json()[0]["user"], &listed.json()[1]["user"]), (&json!(null), &json!("mo")));
}
