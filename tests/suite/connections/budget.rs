//! One budget a connection, whichever replica spends it.

use std::time::Instant;

use longshore_harness::{
    Fleet, Site,
    forge::{GitHub, TestForge, User},
};
use longshore_proto::v1::status_service_client::StatusServiceClient;
use longshore_runtime::credentials::Credentials;

use super::{TOKEN, connect, diagnosed};
use crate::secrets::set;

#[tokio::test]
async fn the_replicas_share_one_budget_which_outlasts_them() {
    let (mut fleet, site) = (Fleet::start().workers(0).replicas(2).await, Site::start().await);
    connect(&fleet, "gitea", &site.url(), TOKEN, &["--requests-per-hour", "240"]).await;
    let (credentials, began) = (fleet.credentials("viewer", "vera").await, Instant::now());
    let spend = async |replica| {
        let credentials = Credentials { servers: vec![fleet.url(replica)], ..credentials.clone() };
        let mut client = StatusServiceClient::new(credentials.connect().await.unwrap());
        let paused = |message: &str| message.contains("may send no more requests");
        while !client.diagnose(()).await.unwrap().into_inner().findings.iter().any(|it| paused(&it.message)) {}
    };
    tokio::join!(spend(0), spend(1), spend(0), spend(1));

    // A quarter of the hour's at once, and one more for each 15 seconds.
    let sent = site.visits().len();
    assert!((60..=61 + began.elapsed().as_secs() / 15).contains(&(sent as u64)), "{sent}");
    fleet.restart_server().await;
    diagnosed(&fleet, "warning", "may send no more requests").await;
    assert_eq!(site.visits().len(), sent);

    fleet.cli.ok(&["connection", "set", "hub", "--requests-per-hour", "1000"]).await;
    diagnosed(&fleet, "failed", "not answering properly").await;
    assert!(site.visits().len() > sent);
}

#[tokio::test]
async fn a_pause_that_the_forge_asks_for_outlasts_the_replica_that_heard_it() {
    let (mut fleet, github) = (Fleet::start().workers(0).await, GitHub::start().await);
    connect(&fleet, "github", &github.url(), &github.token(User::Longshore), &[]).await;
    diagnosed(&fleet, "ok", "as longshore").await;
    github.with(|_, api| api.limits.secondary = Some(Some(3000)));
    diagnosed(&fleet, "warning", "may send no more requests").await;
    let sent = github.exchanges().len();
    fleet.restart_server().await;
    diagnosed(&fleet, "warning", "may send no more requests").await;
    assert_eq!(github.exchanges().len(), sent);

    github.with(|_, api| api.limits.secondary = None);
    set(&fleet, &["hub-token"], &github.token(User::Writer)).await;
    diagnosed(&fleet, "ok", "as wanda").await;
}
