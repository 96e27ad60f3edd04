//! Auto-merge.

use longshore_harness::forge::{Change, Ci, GitHub, Protection};
use serde_json::json;

use super::{Desk, Forge, WORKS, attempts};
use crate::mcp::{Client, brief};

on_every_forge!(
    a_label_merges_by_a_method_that_the_repo_allows_once_ci_has_reported,
    a_branch_that_must_be_level_is_synced_without_an_agent_and_passes_ci_again,
    a_draft_is_not_merged,
    a_paused_queue_merges_nothing,
);

async fn a_label_merges_by_a_method_that_the_repo_allows_once_ci_has_reported(forge: Forge) {
    let desk = Desk::new(forge).await;
    desk.forge.allow_only_squash(&desk.repo).await;
    desk.set(&["--merge-method", "merge"]).await;
    let (task, pull) = desk.open(WORKS).await;
    desk.change(&pull, Change::Label("longshore:merge")).await;
    desk.says(&task, "no CI check has passed").await;
    desk.ci(&pull.head, Ci::Passed).await;
    let held = desk.says(&task, "does not allow a merge").await;
    assert_eq!(held["waiting_on"]["kind"], "pull_request");

    desk.set(&["--unset", "pull_requests.merge_method"]).await;
    let merged = desk.ends(&task, "merged").await;
    let person = desk.person().await;
    assert_eq!(person.read("main", "work-1.txt").await, "attempt 1");
    let message = person.git(&["log", "-1", "--format=%B", "origin/main"]).await;
    assert!(
        message.contains(merged["id"].as_str().unwrap()) && message.contains(&format!("{})", pull.number)),
        "{message}"
    );
}

async fn a_branch_that_must_be_level_is_synced_without_an_agent_and_passes_ci_again(forge: Forge) {
    let desk = Desk::new(forge).await;
    let (task, pull) = desk.open(WORKS).await;
    desk.person().await.push("main", &[("other.txt", "1\n")]).await;
    desk.forge.protect(&desk.repo, "main", Protection { checks: vec!["build"], approvals: 0, up_to_date: true }).await;
    desk.set(&["--auto-merge"]).await;
    desk.ci(&pull.head, Ci::Passed).await;
    let synced = desk.rests(&task, 2).await;
    assert!(synced.open && synced.head != pull.head);
    desk.ci(&synced.head, Ci::Passed).await;
    let merged = desk.ends(&task, "merged").await;
    assert_eq!((attempts(&merged, "author"), attempts(&merged, "publish.recheck")), (1, 1));
}

async fn a_draft_is_not_merged(forge: Forge) {
    let desk = Desk::new(forge).await;
    desk.set(&["--auto-merge", "--draft-prs", "--ignore-check", "Preview*"]).await;
    let (task, pull) = desk.open(WORKS).await;
    desk.ci(&pull.head, Ci::Passed).await;
    desk.forge.report(&desk.repo, &pull.head, "preview site", Ci::Failed, "").await;
    desk.says(&task, "it is a draft").await;
    assert!(desk.pull_when(pull.number, |pull| pull.open).await.draft);
}

async fn a_paused_queue_merges_nothing(forge: Forge) {
    let desk = Desk::new(forge).await;
    desk.set(&["--auto-merge"]).await;
    let (task, pull) = desk.open(WORKS).await;
    desk.fleet.cli.ok(&["queue", "pause", "--repo", "site"]).await;
    desk.ci(&pull.head, Ci::Passed).await;
    desk.says(&task, "paused the queue").await;
    desk.fleet.cli.ok(&["queue", "resume", "--repo", "site"]).await;
    desk.ends(&task, "merged").await;
}

#[tokio::test]
async fn an_agents_task_is_merged_only_by_who_may() {
    let desk = Desk::new(Box::new(GitHub::start().await)).await;
    desk.set(&["--auto-merge"]).await;
    let mut agent = Client::start(&desk.fleet.cli, &[]).await;
    agent.call("enqueue", json!({"brief": brief(WORKS), "repo": "site"})).await;
    let pull = desk.rests("1", 1).await;
    desk.ci(&pull.head, Ci::Passed).await;
    desk.says("1", "auto-merge does not apply to a supervised task").await;
    agent.refused("merge", json!({"task": 1}), "not_allowed", "is off").await;
    Client::start(&desk.fleet.cli, &["--allow-merge"]).await.call("merge", json!({"task": 1})).await;
    desk.ends("1", "merged").await;
}

#[tokio::test]
async fn an_agent_steers_no_task_that_would_be_merged_without_a_person() {
    let desk = Desk::new(Box::new(GitHub::start().await)).await;
    let cli = &desk.fleet.cli;
    let draft = async |flags: &[&str]| {
        let task = cli.json(&[&["enqueue", "--brief", "Work", "--draft"], flags].concat()).await;
        json!({"task": task["number"], "text": "Also drop the login"})
    };
    let (mut agent, persons) = (Client::start(cli, &[]).await, draft(&["--repo", "site"]).await);
    agent.call("send_message", persons.clone()).await;

    desk.set(&["--auto-merge"]).await;
    for (tool, arguments) in
        [("send_message", persons.clone()), ("answer", persons.clone()), ("start", json!({"task": 1}))]
    {
        agent.refused(tool, arguments, "wrong_state", "repo site has auto-merge").await;
    }
    let elsewhere = draft(&["--repo", "app", "--workflow", "team"]).await;
    agent.refused("send_message", elsewhere, "wrong_state", "children in repo site").await;
    agent.call("send_message", draft(&["--repo", "site", "--supervised"]).await).await;
    agent.call("send_message", draft(&["--repo", "site", "--workflow", "report"]).await).await;
    Client::start(cli, &["--allow-approve", "--allow-merge"]).await.call("send_message", persons).await;

    let own = agent.call("enqueue", json!({"brief": brief(WORKS), "repo": "site"})).await["number"].to_string();
    let pull = desk.rests(&own, 1).await;
    desk.set(&["--merge-method", "merge"]).await;
    desk.forge.allow_only_squash(&desk.repo).await;
    desk.change(&pull, Change::Label("longshore:merge")).await;
    desk.ci(&pull.head, Ci::Passed).await;
    desk.says(&own, "does not allow a merge").await;
    agent.refused("send_message", json!({"task": own, "text": "One more thing"}), "wrong_state", "has the label").await;
}
