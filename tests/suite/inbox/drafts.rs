//! Drafts, `task start` and `task edit`.

use std::fs;

use longshore_harness::{Fleet, binary};
use serde_json::json;

use super::{asking, inbox, story, text};

fn brief(script: &str) -> String {
    format!("Run `{script}`\n\n```sh\n{script}\n```\n")
}

#[tokio::test]
async fn a_draft_does_nothing_until_it_is_started() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    let by_flag = fleet.enqueue_with("touch one", &["--draft"]).await;
    let written = cli.json(&["enqueue", "--brief", &format!("---\ndraft: true\n---\n{}", brief("touch two"))]).await;
    assert!(
        written["state"] == "draft" && text(&written["waiting_on"]["who"]).contains("task start ls-2"),
        "{written}"
    );
    fleet.delivered(&fleet.enqueue("touch later").await).await;
    let drafts = cli.json(&["task", "list", "--state", "draft"]).await;
    assert_eq!([&drafts[0]["attempts"], &drafts[1]["attempts"]], [&json!([]); 2]);
    assert!(cli.json(&["status"]).await["tasks"]["draft"] == 2 && inbox(cli, &[]).await.is_empty());
    for verb in ["pause", "resume", "finish"] {
        cli.refused(&["task", verb, &by_flag], 6, "draft").await;
    }

    cli.ok(&["task", "start", &by_flag, "2"]).await;
    cli.refused(&["task", "start", &by_flag], 6, "is not a draft").await;
    for task in [by_flag.as_str(), "2"] {
        fleet.delivered(task).await;
    }
    assert_eq!(story(&fleet, "2", &["enqueued", "started"]).await, ["admin enqueued", "admin started"]);
}

#[tokio::test]
async fn a_start_that_expects_a_digest_refuses_a_brief_that_was_edited_since() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    let read = fleet.task(&fleet.enqueue_with("touch old", &["--draft"]).await).await["brief_digest"].take();
    assert_eq!(cli.json(&["task", "edit", "1", "--priority", "3"]).await["brief_digest"], read);
    assert_ne!(cli.json(&["task", "edit", "1", "--max-repairs", "1"]).await["brief_digest"], read);
    let edited = cli.json(&["task", "edit", "1", "--brief", &brief("touch new")]).await;
    assert_eq!(
        [&edited["state"], &edited["title"], &edited["priority"]],
        [&json!("draft"), &json!("Run `touch new`"), &json!(3)]
    );

    cli.refused(&["task", "start", "1", "--expect-digest", text(&read)], 6, "digest").await;
    cli.ok(&["task", "start", "1", "--expect-digest", text(&edited["brief_digest"])]).await;
    let branch = fleet.delivered("1").await;
    assert_eq!(
        (branch.as_str(), fleet.remote.files(&branch)),
        ("longshore/1-run-touch-new", vec!["README.md".into(), "new".into()])
    );
}

#[tokio::test]
async fn a_task_without_an_attempt_is_admitted_anew_with_the_settings_of_today() {
    let fleet = Fleet::start().await;
    let (cli, dev) = (&fleet.cli, fleet.person_in("member", "dev", &["default"]).await);
    let task = fleet.enqueue_with("touch work", &["--worker-label", "gpu=yes", "--tag", "old"]).await;
    cli.ok(&["project", "add", "billing"]).await;
    cli.ok(&["repo", "add", "ledger", "--project=billing", "--url", fleet.remote.url(), "--agent=script"]).await;
    cli.ok(&["repo", "set", "ledger", "--check", "added=true"]).await;
    dev.refused(&["task", "edit", &task, "--repo", "ledger"], 5, "outside").await;
    dev.refused(&["task", "edit", &task, "--agent", "nobody"], 3, "nobody").await;
    dev.refused(&["task", "edit", &task, "--draft"], 6, "started").await;
    dev.refused(&["task", "edit", &task, "--unset", "colour"], 2, "colour").await;
    assert_eq!(dev.json(&["task", "edit", &task, "--tag", "new"]).await["submitter"], "admin");

    cli.ok(&["task", "edit", &task, "--repo", "ledger", "--unset", "worker_labels"]).await;
    assert_eq!(fleet.finished(&task, "delivered").await["checks"][0]["name"], "added");
    assert_eq!(
        cli.json(&["task", "list", "--project", "billing", "--repo", "ledger", "--tag", "new"]).await[0]["number"],
        1
    );
    assert_eq!(story(&fleet, &task, &["edited"]).await, ["dev edited", "admin edited"]);
}

#[tokio::test]
async fn a_task_that_has_begun_takes_only_a_title_a_priority_and_tags() {
    let fleet = Fleet::start().await;
    let (cli, task) = (&fleet.cli, asking(&fleet, "Which?").await);
    let before = fleet.task(&task).await;
    fleet.set_repo(&["--check", "added=false"]).await;
    for flags in [["--brief", "Something else"], ["--max-repairs", "9"]] {
        cli.refused(&[&["task", "edit", &task, "--title", "Lost"], &flags[..]].concat(), 6, "has begun").await;
    }
    let after = cli.json(&["task", "edit", &task, "--title", "Better", "--priority", "-2", "--tag", "ui"]).await;
    assert_eq!([&after["title"], &after["priority"], &after["tags"]], [&json!("Better"), &json!(-2), &json!(["ui"])]);
    assert_eq!((&after["branch"], &after["inbox"]["since"]), (&before["branch"], &before["inbox"]["since"]));

    cli.ok(&["answer", &task, "That one"]).await;
    assert_eq!(fleet.finished(&task, "delivered").await["checks"], json!([]));
    assert_eq!(cli.json(&["task", "edit", &task, "--unset", "tags"]).await["tags"], json!([]));
}

#[tokio::test]
async fn the_editor_shows_all_that_was_chosen_and_loses_neither_that_nor_anyones_edit() {
    let fleet = Fleet::start().workers(0).await;
    let drafts = fleet.dir().join("drafts");
    fs::create_dir(&drafts).unwrap();
    let with = |editor: &str| fleet.cli.clone().env("EDITOR", editor).env("TMPDIR", &drafts);
    let (edit, copy) = (["task", "edit", "1"], fleet.dir().join("copy"));
    let opened = async || {
        assert!(with(&format!("cat > '{}' <", copy.display())).ok(&edit).await.contains("Nothing was changed"));
        fs::read_to_string(&copy).unwrap()
    };
    let document = "---\ntitle: 'yes: #1'\ntags: ['1.10']\nworker_labels: {os: linux}\nmax_time: 90s\nreviewer: script\n\
                    criteria: [It is painted]\nchecks: {paint: 'test -e paint'}\n---\n---\nnot: front matter\n---\nPaint it red";
    fleet.cli.ok(&["enqueue", "--draft", "--brief", document]).await;
    let before = opened().await;
    for part in ["yes: #1", "1.10", "os: linux", "1m 30s", "reviewer: script", "It is painted", "test -e paint"] {
        assert!(before.contains(part), "{part:?} in {before}");
    }
    with(r"sed -i 's/it red/it blue/; s/$/\r/'").ok(&edit).await;
    assert_eq!(opened().await, before.replace("it red", "it blue"));

    let meanwhile = format!("'{}' task edit 1 --priority 7; sed -i s/blue/green/", binary().display());
    let error = with(&meanwhile).refused(&edit, 6, "was changed").await;
    let kept = fs::read_dir(&drafts).unwrap().next().unwrap().unwrap().path();
    assert!(text(&error["hint"]).contains(kept.to_str().unwrap()), "{error}");
    fleet.cli.ok(&["task", "edit", "1", "--brief-file", kept.to_str().unwrap()]).await;
    let merged = opened().await;
    assert!(merged.contains("priority: 7") && merged.contains("it green"), "{merged}");
    fleet.cli.refused(&edit, 2, "no terminal").await;
}
