//! A GitHub App's short-lived tokens as a repo's git credentials.

use longshore_harness::{
    Fleet,
    forge::{App, GitHub, TestForge},
};

use crate::secrets::set;

async fn through_an_app() -> (Fleet, GitHub) {
    let (fleet, github) = (Fleet::start().await, GitHub::start().await);
    let repo = github.create_repo("app").await;
    let app = App::installed_on(&[&repo]);
    set(&fleet, &["key"], &app.key).await;
    let (url, id) = (github.url(), app.id.to_string());
    fleet
        .cli
        .ok(&[
            "connection",
            "add",
            "hub",
            "--kind",
            "github",
            "--url",
            &url,
            "--app-id",
            &id,
            "--app-key-secret",
            "key",
        ])
        .await;
    fleet.set_repo(&["--url", &github.git_url(&repo), "--forge", "hub", "--check", "there=test -e README.md"]).await;
    github.with(|_, api| api.app = Some(app));
    (fleet, github)
}

fn change<T>(github: &GitHub, change: impl FnOnce(&mut App) -> T) -> T {
    github.with(|_, api| change(api.app.as_mut().unwrap()))
}

#[tokio::test]
async fn a_token_for_git_alone_is_bought_when_a_lease_needs_one() {
    let (fleet, github) = through_an_app().await;
    assert!(change(&github, |app| app.tokens.is_empty()));

    fleet.cli.ok(&["repo", "test", "app"]).await;
    let bought = change(&github, |app| app.tokens.clone());
    assert!(bought.len() == 1 && bought.values().all(|token| token.permissions["pull_requests"].is_null()));
}

#[tokio::test]
async fn a_lease_that_can_get_no_token_says_why_and_frees_its_slot() {
    let (fleet, github) = through_an_app().await;
    let says = async |words: &str| {
        let task = fleet.enqueue("echo x > x").await;
        let settled = fleet.settled(&task).await.to_string();
        assert!(settled.contains("the connection hub gave no git credentials") && settled.contains(words), "{settled}");
    };
    github.set_api_down(true);
    says("not answering").await;

    github.set_api_down(false);
    change(&github, |app| app.repos.clear());
    says("is not installed on acme/app").await;
}
