//! Automatic reviews.

use longshore_harness::{
    Fleet, eventually,
    forge::{Change, GitHub, User},
    own_address,
};
use serde_json::Value;

use super::{Desk, Forge, reviewing::CRITIC};

on_every_forge!(two_replicas_make_one_task_for_each_request_and_none_for_one_that_was_cancelled);

/// The pull request of each task, oldest first, once there are so many.
async fn reviewed(desk: &Desk, count: usize) -> Vec<u64> {
    eventually("a task for a requested review", async || {
        let tasks = desk.fleet.cli.json(&["pr", "list", "--all"]).await;
        let number = |task: &Value| task["pull_request"]["number"].as_u64().unwrap();
        Some(tasks.as_array().unwrap().iter().rev().map(number).collect::<Vec<_>>()).filter(|it| it.len() >= count)
    })
    .await
}

async fn two_replicas_make_one_task_for_each_request_and_none_for_one_that_was_cancelled(forge: Forge) {
    let desk = Desk::with(forge, Fleet::start().replicas(2).server_args(&["--forge-poll", "1s"]), &[]).await;
    desk.hire(CRITIC).await;
    let [labelled, asked, other] = [desk.theirs("one").await, desk.theirs("two").await, desk.theirs("three").await];
    desk.change(&labelled, Change::Label("Longshore:Review")).await;
    desk.change(&other, Change::RequestReview(User::Writer)).await;
    assert!(reviewed(&desk, 0).await.is_empty());

    desk.set(&["--review-requested"]).await;
    assert_eq!(reviewed(&desk, 1).await, [labelled.number]);
    assert_eq!(desk.posted("1", &labelled.head).await["submitter"], "longshore");
    desk.fleet.cli.ok(&["task", "cancel", "1"]).await;

    desk.change(&asked, Change::RequestReview(User::Longshore)).await;
    reviewed(&desk, 2).await;
    desk.posted("2", &asked.head).await;
    assert_eq!(reviewed(&desk, 2).await, [labelled.number, asked.number]);
    assert_eq!(desk.ours(asked.number, "A reviewing agent").await.len(), 1);
}

#[tokio::test]
async fn a_webhook_alone_starts_a_review() {
    let address = own_address().to_string();
    let fleet = Fleet::start().server_args(&["--forge-poll", "24h", "--http-listen", &address]);
    let desk = Desk::with(Box::new(GitHub::start().await), fleet, &["--webhook-secret", "hub-hook"]).await;
    desk.forge.add_webhook(&desk.repo, &format!("http://{address}/webhooks/hub"), "a-dummy-webhook-secret").await;
    desk.hire(CRITIC).await;
    let (early, late) = (desk.theirs("one").await, desk.theirs("two").await);
    desk.change(&early, Change::RequestReview(User::Longshore)).await;
    desk.set(&["--review-requested"]).await;
    assert_eq!(reviewed(&desk, 1).await, [early.number]);
    desk.change(&late, Change::RequestReview(User::Longshore)).await;
    assert_eq!(reviewed(&desk, 2).await, [early.number, late.number]);
}
