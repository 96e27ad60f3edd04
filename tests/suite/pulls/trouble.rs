//! A forge that is down, or that no longer takes the token.

use longshore_harness::{
    eventually,
    forge::{Ci, User},
};

use super::{Desk, Forge, WORKS};
use crate::{outbox::drained, secrets::set};

on_every_forge!(an_outage_stalls_nothing_else_and_loses_nothing, bad_credentials_reach_a_person_and_clear_themselves);

async fn an_outage_stalls_nothing_else_and_loses_nothing(forge: Forge) {
    let mut desk = Desk::new(forge).await;
    let ((kept, pull), (cancelled, unwanted)) = (desk.open(WORKS).await, desk.open(WORKS).await);
    desk.forge.set_down(true).await;
    desk.fleet.cli.ok(&["task", "cancel", &cancelled, "--close-pr"]).await;
    desk.fleet.cli.ok(&["task", "pause", &kept]).await;
    desk.fleet.cli.ok(&["task", "resume", &kept]).await;
    desk.says(&kept, "not answering").await;
    desk.fleet.delivered(&desk.fleet.enqueue("echo a > a.txt").await).await;
    let owed = desk.fleet.cli.json(&["outbox", "list"]).await;
    assert!(owed.as_array().unwrap().iter().any(|item| item["task"] == 2 && item["last_error"].is_string()), "{owed}");

    desk.fleet.restart_server().await;
    desk.forge.set_down(false).await;
    desk.pull_when(unwanted.number, |pull| !pull.open).await;
    desk.ci(&pull.head, Ci::Failed).await;
    desk.rests(&kept, 2).await;
    drained(&desk.fleet).await;
}

async fn bad_credentials_reach_a_person_and_clear_themselves(forge: Forge) {
    let desk = Desk::new(forge).await;
    let (fleet, (task, _), (cancelled, unwanted)) = (&desk.fleet, desk.open(WORKS).await, desk.open(WORKS).await);
    set(fleet, &["hub-token"], "a-token-that-was-revoked").await;
    eventually("a task to ask", async || {
        let asking = fleet.cli.json(&["task", "list", "--state", "needs_input"]).await;
        asking.get(0).filter(|task| task["hint"].to_string().contains("connection get hub")).cloned()
    })
    .await;
    for task in [&task, &cancelled] {
        desk.says(task, "does not accept the connection's credentials").await;
    }
    fleet.cli.ok(&["task", "cancel", &cancelled, "--close-pr"]).await;
    let dead = eventually("a dead letter", async || {
        let items = fleet.cli.json(&["outbox", "list"]).await;
        items.as_array().unwrap().iter().find(|item| item["state"] == "dead").cloned()
    })
    .await;
    assert!(fleet.cli.ok(&["inbox", "--all"]).await.contains("ls-2"));

    set(fleet, &["hub-token"], &desk.forge.token(User::Longshore)).await;
    eventually("the close", async || {
        fleet.cli.run(&["outbox", "retry", &dead["id"].to_string()]).await;
        desk.forge.pulls(&desk.repo).await.iter().any(|it| it.number == unwanted.number && !it.open).then_some(())
    })
    .await;
    desk.says(&task, "no CI check has passed").await;
    drained(fleet).await;
}
