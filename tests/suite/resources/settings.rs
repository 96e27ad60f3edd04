//! What a task inherits from its repo, its project and the deployment.

use longshore_harness::Fleet;
use serde_json::json;

#[tokio::test]
async fn the_nearest_layer_wins_and_says_so() {
    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    cli.ok(&["project", "add", "shop"]).await;
    fleet.set_repo(&["--project", "shop"]).await;
    let stands = async |value: &str, source: &str| {
        let setting = cli.json(&["config", "get", "max_time", "--repo", "app"]).await;
        assert_eq!((&setting["value"], &setting["source"]), (&json!(value), &json!(source)));
        assert_eq!(cli.json(&["enqueue", "--brief", "x", "--dry-run"]).await["max_time"], value);
    };
    stands("1h", "built_in").await;
    for (layer, value, source) in
        [(&[][..], "2h", "deployment"), (&["--project", "shop"], "3h", "project"), (&["--repo", "app"], "4h", "repo")]
    {
        cli.ok(&[&["config", "set", "max_time", value], layer].concat()).await;
        stands(value, source).await;
    }
    assert_eq!(cli.json(&["enqueue", "--brief", "x", "--dry-run", "--max-time", "5h"]).await["max_time"], "5h");
    assert_eq!(cli.json(&["repo", "get", "app"]).await["max_time"], "4h");
    assert!(cli.ok(&["config", "unset", "max_time", "--repo", "app"]).await.contains("3h (project shop)"));

    cli.ok(&["config", "unset", "agent", "--repo", "app"]).await;
    cli.ok(&["config", "set", "agent", "script", "--project", "shop"]).await;
    assert_eq!(cli.json(&["enqueue", "--brief", "x", "--dry-run"]).await["agent"], "script");
    cli.refused(&["--yes", "agent", "remove", "script"], 6, "project shop").await;
    cli.refused(&["config", "set", "retention.logs", "1d", "--repo", "app"], 2, "whole deployment").await;
    cli.refused(&["config", "set", "branch_template", "ai/{{ slug }}"], 2, "same branch").await;

    fleet.set_repo(&["--allow-host", "a.example", "--allow-host", "b.example"]).await;
    fleet.set_repo(&["--allow-host", "c.example:8443", "--unset", "allow_hosts.a.example"]).await;
    assert_eq!(cli.json(&["repo", "get", "app"]).await["allow_hosts"], json!(["b.example", "c.example:8443"]));
}

#[tokio::test]
async fn instructions_variables_labels_and_the_branch_template_reach_a_task() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").args(&["--label", "zone=eu"]).join().await;
    let cli = &fleet.cli;
    let shared = ["--env", "A=project", "--env", "B=project", "--worker-label", "zone=eu"];
    let own = ["--instructions", "First {{ this }}.", "--branch-template", "{{ submitter }}/{{ slug }}-{{ number }}"];
    cli.ok(&[&["project", "add", "shop"][..], &shared, &own].concat()).await;
    fleet.set_repo(&["--project", "shop", "--env", "B=repo", "--instructions", "Then that."]).await;
    cli.ok(&["prompt", "set", "author", "--text", "{{ brief }}"]).await;

    let task = fleet.enqueue_with("echo $A $B > seen", &["--title", "../{{ repo }} $(x).lock"]).await;
    let branch = fleet.delivered(&task).await;
    assert_eq!(branch, "admin/repo-x-lock-1");
    assert_eq!(fleet.remote.read(&branch, "seen"), "project repo");
    assert!(cli.ok(&["artifact", "get", &task, "prompt"]).await.contains("First {{ this }}.\n\nThen that.\n"));

    cli.ok(&["project", "set", "shop", "--branch-template", "team10/{{ number }}-{{ slug }}"]).await;
    assert!(cli.ok(&["enqueue", "--brief", "x", "--dry-run"]).await.contains("team10/N-x"));

    cli.refused(&["enqueue", "--brief", "x", "--worker-label", "zone=us"], 2, "requires the worker label zone=eu")
        .await;
    cli.ok(&["project", "set", "shop", "--worker-label", "zone=us"]).await;
    let successor = cli.json(&["task", "retry", &task]).await;
    assert!(successor.to_string().contains("needs the label zone=us"), "{successor}");
}
