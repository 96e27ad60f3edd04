//! A connection's token as a repo's git credentials.

use std::fs;

use longshore_harness::{Fleet, GitServer};

use super::{TOKEN, connect};
use crate::secrets::set;

async fn behind_a_login(fleet: &Fleet, login: &str) -> (GitServer, String) {
    let server = GitServer::start(fleet.dir(), login).await;
    let url = server.url(&fleet.remote.path);
    (server, url)
}

fn site(url: &str) -> &str {
    url.strip_suffix("/app/remote.git").unwrap()
}

#[tokio::test]
async fn a_repo_without_a_git_secret_is_fetched_with_its_connections_token_which_is_masked() {
    let fleet = Fleet::start().await;
    let (server, url) = behind_a_login(&fleet, &format!("oauth2:{TOKEN}")).await;
    connect(&fleet, "gitea", site(&url), TOKEN, &[]).await;
    set(&fleet, &["hub-token", "--project", "default"], "the project's namesake").await;
    let (start, end) = TOKEN.split_at(5);
    fleet
        .set_repo(&["--url", &url, "--forge", "hub", "--check", &format!("leak=A={start}; echo \"[${{A}}{end}]\"")])
        .await;

    fleet.cli.ok(&["repo", "test", "app"]).await;
    let log = fleet.logs("1").await;
    assert!(log.contains("hub-token") && !log.contains(TOKEN), "{log}");
    assert!(fleet.cli.ok(&["audit", "--task", "1"]).await.contains("secret hub-token"));

    set(&fleet, &["own"], "the repo's own token").await;
    server.set_login("x-access-token:the repo's own token");
    fleet.set_repo(&["--git-secret", "own"]).await;
    fleet.cli.ok(&["repo", "test", "app"]).await;
}

#[tokio::test]
async fn the_token_goes_to_no_other_host_where_the_workers_own_login_counts() {
    let fleet = Fleet::start().await;
    let ((forge, forge_url), (mirror, url)) =
        (behind_a_login(&fleet, "no:body").await, behind_a_login(&fleet, "w:own").await);
    let helper = "[credential]\nhelper = \"!f() { echo username=w; echo password=own; }; f\"\n";
    fs::write(fleet.dir().join("w1-home/.gitconfig"), helper).unwrap();
    connect(&fleet, "gitea", site(&forge_url), TOKEN, &[]).await;
    fleet.set_repo(&["--url", &url, "--forge", "hub", "--check", "fine=true"]).await;

    fleet.cli.ok(&["repo", "test", "app"]).await;
    assert!(mirror.offered().iter().all(|login| ["", "w:own"].contains(&&**login)), "{:?}", mirror.offered());
    assert_eq!(forge.offered(), [""; 0]);
}
