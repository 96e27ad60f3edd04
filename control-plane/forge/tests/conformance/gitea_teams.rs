//! Write access in a Gitea organisation, of which only admins are told.

use longshore_forge::Error;
use longshore_harness::forge::{Gitea, TestForge, User};
use longshore_rules::forge::RepoPath;
use reqwest::Method;
use serde_json::json;

use crate::scene::{connection, login};

#[tokio::test]
#[ignore = "needs Gitea"]
async fn a_member_of_a_team_that_only_reads_is_never_taken_for_a_writer() {
    let gitea = Gitea::start().await;
    let api = async |method, path: &str, body| gitea.api(User::Owner, method, path, body).await;
    let team = async |access: &str, members: &[User]| {
        let units = json!({"repo.code": access, "repo.pulls": access});
        let team = json!({"name": access, "permission": access, "units_map": units, "includes_all_repositories": true});
        let id = api(Method::POST, "orgs/corp/teams", team).await["id"].take();
        for user in members {
            api(Method::PUT, &format!("teams/{id}/members/{}", user.login()), json!({})).await;
        }
    };
    api(Method::POST, "orgs", json!({"username": "corp"})).await;
    api(Method::POST, "orgs/corp/repos", json!({"name": "app", "private": true})).await;
    team("write", &[User::Longshore, User::Writer]).await;
    let client = connection(&gitea, &gitea.token(User::Longshore)).repo(&RepoPath::parse("corp/app").unwrap());
    let writes = async |user| client.can_write(&login(user)).await;
    assert_eq!((writes(User::Writer).await, writes(User::Outsider).await), (Ok(true), Ok(false)));

    team("read", &[User::Outsider]).await;
    assert_eq!(writes(User::Writer).await, Ok(true));
    let unsure = writes(User::Outsider).await;
    assert!(
        matches!(&unsure, Err(Error::Refused { message, .. }) if message.contains("an admin of the repo")),
        "{unsure:?}"
    );

    api(Method::PUT, "repos/corp/app/collaborators/longshore", json!({"permission": "admin"})).await;
    assert_eq!((writes(User::Writer).await, writes(User::Outsider).await), (Ok(true), Ok(false)));
}
