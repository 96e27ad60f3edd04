//! `enqueue --ticket` and `--query`.

use longshore_harness::{
    forge::{GitHub, User},
    tracker::{Jira, TestTracker},
};
use serde_json::json;

use super::{Office, WORKS, body, fleet};

#[tokio::test]
async fn a_ticket_has_one_unfinished_task_and_a_batch_starts_all_that_it_can() {
    let office = Office::new(GitHub::start().await, fleet().workers(0)).await;
    let (Office { fleet, tracker, .. }, cli) = (&office, &office.fleet.cli);
    let (first, second) = (office.file("First shed", WORKS).await, office.file("Second shed", WORKS).await);
    let broken = tracker.file(&office.board, User::Owner, "Broken shed", "```longshore\nchecks: {a: b}\n```").await;
    tracker.block(&second, &first).await;
    cli.refused(&["enqueue", "--ticket", &second], 6, &format!("blocked by {first}")).await;
    let elsewhere = tracker.create_board("other").await;
    let foreign = tracker.file(&elsewhere, User::Owner, "Not the project's", "Words").await;
    cli.refused(&["enqueue", "--ticket", &foreign], 3, "no board of your projects").await;
    let previewed = cli.json(&["enqueue", "--ticket", &first, "--dry-run"]).await;
    assert_eq!(previewed[0]["preview"]["title"], "First shed");

    let url = tracker.card(&first).await.url;
    let batch = ["--json", "enqueue", "--idempotency-key", "sheds", "--ticket", &second, &broken, &url];
    for _ in 0..2 {
        let made = cli.run(&batch).await;
        assert!(made.code == 2 && made.stderr.contains("unknown field `checks`"), "{made:?}");
        let made = made.json();
        assert_eq!(
            [&made[0]["ticket"], &made[0]["state"], &made[1]["ticket"]],
            [&json!(second), &json!("waiting"), &json!(first)]
        );
    }
    cli.refused(&["enqueue", "--ticket", &first], 6, "already has the unfinished task ls-1").await;
    let found = cli.run(&["--json", "enqueue", "--query", "Broken"]).await;
    assert!(found.stderr.contains(&broken) && !found.stderr.contains(&first), "{found:?}");

    // A successor takes the ticket over, and the database keeps its predecessor from coming back beside it.
    let successor = cli.json(&["task", "retarget", &url, "--base-branch", "main", "--yes"]).await;
    assert_eq!((&successor["ticket"], &fleet.task(&first.to_uppercase()).await["number"]), (&json!(first), &json!(3)));
    cli.refused(&["task", "retry", "1"], 6, "ticket already has an unfinished task").await;
    cli.refused(&["task", "get", &broken], 3, "has no task").await;
}

#[tokio::test]
async fn a_tickets_children_become_an_umbrella() {
    let office = Office::new(Jira::start().await, fleet()).await;
    let Office { fleet, tracker, .. } = &office;
    let parent = office.file("Build the shed", "true").await;
    let roof = office.file("Roof", "test -e walls.txt; echo on > roof.txt").await;
    let (walls, plans) = (office.file("Walls", "echo up > walls.txt").await, office.file("Plans", "false").await);
    for child in [&roof, &walls, &plans] {
        tracker.adopt(&parent, child).await;
    }
    tracker.block(&roof, &walls).await;
    tracker.drag(&plans, "Done").await;
    tracker.rewrite(&walls, "```longshore\nagent: claude\n```").await;
    fleet.cli.refused(&["enqueue", "--ticket", &parent], 2, &format!("its child {walls}: ")).await;
    tracker.rewrite(&walls, &body("echo up > walls.txt")).await;
    let crowded = office.file("Build the town", "true").await;
    for _ in 0..=100 {
        tracker.adopt(&crowded, &office.file("House", "true").await).await;
    }
    fleet.cli.refused(&["enqueue", "--ticket", &crowded], 2, "has 101 children, and the limit is 100").await;

    for key in [&parent, &roof] {
        tracker.drag(key, "Todo").await;
    }
    tracker.drag(&walls, "Backlog").await;
    office.set(&["--watch-state", "Todo"]).await;
    let umbrella = office.task_when(&parent, |task| task["state"] == "finished").await;
    assert_eq!((&umbrella["workflow"], &umbrella["outcome"]), (&json!("umbrella"), &json!("delivered")));
    assert_eq!(fleet.remote.read(umbrella["branch"].as_str().unwrap(), "roof.txt").trim(), "on");
    assert_eq!(office.tasks().await.len(), 3);
    for key in [&parent, &roof, &walls] {
        office.told(key, "has finished as").await;
    }
}

#[tokio::test]
async fn a_ticket_whose_blockers_are_unknown_waits_unless_its_project_says_otherwise() {
    let office = Office::new(GitHub::start().await, fleet().workers(0)).await;
    let (key, cli) = (office.file("Shed", WORKS).await, &office.fleet.cli);
    assert_eq!(cli.json(&["ticket", "validate", &key]).await[0]["blockers_unknown"], false);
    office.tracker.with(|_, api| api.flat_issues = true);
    let refusal = cli.refused(&["enqueue", "--ticket", &key], 6, "does not tell what blocks").await;
    assert!(refusal["hint"].as_str().unwrap().contains("--ignore-unknown-blockers"), "{refusal}");
    let watched = office.file("Barn", WORKS).await;
    office.tracker.drag(&watched, "Todo").await;
    office.set(&["--watch-state", "Todo"]).await;
    office.noted(&watched, "does not tell what blocks").await;
    assert!(office.tasks().await.is_empty());

    office.set(&["--ignore-unknown-blockers"]).await;
    office.task_when(&watched, |_| true).await;
    let shown = cli.ok(&["ticket", "validate", &key]).await;
    assert!(shown.contains("can start") && shown.contains("unknown, since the tracker does not tell"), "{shown}");
}

#[tokio::test]
async fn run_takes_a_ticket_and_follows_its_task() {
    let office = Office::new(GitHub::start().await, fleet()).await;
    let (key, cli) = (office.file("Shed", "echo building $((1 + 1)); touch shed").await, &office.fleet.cli);
    assert_eq!(cli.json(&["run", "--ticket", &key, "--dry-run"]).await[0]["preview"]["title"], "Shed");
    cli.refused(&["run", "--ticket", "acme/elsewhere#1"], 3, "no board of your projects").await;
    assert!(office.tasks().await.is_empty());

    let shown = cli.ok(&["run", "--ticket", &key]).await;
    assert!(shown.contains("building 2") && shown.contains("ls-1  delivered"), "{shown}");
    let failing = office.file("Barn", "false").await;
    assert_eq!(cli.run(&["run", "--ticket", &failing, "--max-retries", "0"]).await.code, 8);
}
