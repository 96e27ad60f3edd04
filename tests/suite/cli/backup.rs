//! `server backup` and `server restore` of the deployment that `up` keeps.

use longshore_harness::Laptop;
use serde_json::json;

#[tokio::test]
async fn a_local_deployment_is_saved_running_or_stopped_and_goes_on_in_a_new_home() {
    let (old, new) = (Laptop::open(), Laptop::open_unprivileged());
    old.cli.refused(&["server", "backup", "none"], 3, "`up` has no deployment").await;
    old.cli.refused(&["server", "backup", "none", "--dir", "."], 2, "--database-url").await;
    old.cli.ok(&["up", "--detach", "--checkpoint-interval", "1s", "--min-free-disk", "1000PiB"]).await;
    assert_eq!(old.cli.json(&["worker", "get", "local"]).await["disk"]["low"], true);
    old.cli.ok(&["agent", "add", "writer", "--kind", "command", "--command", "touch new"]).await;
    old.cli.ok(&["repo", "add", "app", "--url", new.checkout("app").to_str().unwrap(), "--agent", "writer"]).await;
    old.cli.ok(&["enqueue", "--brief", "Write"]).await;
    assert_eq!(old.cli.json(&["server", "backup", "running"]).await["tasks"], 1);
    old.cli.ok(&["enqueue", "--brief", "Write more"]).await;
    old.cli.ok(&["down"]).await;
    let saved = old.cli.run(&["--json", "server", "backup", "-"]).await;
    assert_eq!((saved.code, old.processes("")), (0, vec![]), "{}", saved.stderr);
    old.cli.refused(&["server", "restore", "running"], 6, "already has a deployment").await;

    let restore = ["--json", "server", "restore", "-"];
    assert_ne!(new.cli.run_with_input(&restore, &saved.bytes[..saved.bytes.len() / 2]).await.code, 0);
    assert_eq!(new.cli.run_with_input(&restore, &saved.bytes).await.json()["tasks"], 2);
    assert_eq!(new.processes(""), []);
    new.cli.ok(&["up", "--detach"]).await;
    let status = new.cli.json(&["status"]).await;
    assert_eq!((&status["tasks"]["queued"], status["pauses"].as_array().unwrap().len()), (&json!(2), 2));
    new.cli.ok(&["queue", "resume"]).await;
    assert_eq!(new.cli.json(&["task", "wait", "2"]).await["outcome"], "delivered");
}
