//! Who may write to a repo, which Gitea tells outright only to the repo's admins.

use longshore_rules::pull::view::Login;
use serde_json::Value;

use super::{Repo, wire};
use crate::{Error, Result, error::found};

pub async fn can_write(repo: &Repo, login: &Login) -> Result<bool> {
    match found(repo.get(&["collaborators", login.as_str(), "permission"]).one::<Value>().await) {
        Err(Error::Refused { status: 403, .. }) => by_inference(repo, login).await,
        told => Ok(told?.is_some_and(|access| writes(&access["permission"]))),
    }
}

/// Those who can be assigned are the writers, and the members of teams that may only read.
async fn by_inference(repo: &Repo, login: &Login) -> Result<bool> {
    let assignable: Vec<wire::User> = repo.get(&["assignees"]).all().await?;
    if !assignable.iter().any(|user| Login::new(&user.login) == *login) {
        return Ok(false);
    }
    let teams: Vec<Value> = match repo.get(&["teams"]).all().await {
        // It belongs to a person.
        Err(Error::Refused { status: 405, .. }) => Vec::new(),
        teams => teams?,
    };
    let may_push = |team: &&Value| {
        matches!(team["permission"].as_str(), Some("admin" | "owner")) || writes(&team["units_map"]["repo.code"])
    };
    let Some(readers) = teams.iter().find(|team| !may_push(team)) else { return Ok(true) };
    let message = format!(
        "it tells only a repo's admins whether {login} may write to {} or is just in the team {}; \
         make the connection's account an admin of the repo",
        repo.path, readers["name"]
    );
    Err(Error::Refused { status: 403, message })
}

fn writes(level: &Value) -> bool {
    matches!(level.as_str(), Some("write" | "admin" | "owner"))
}
