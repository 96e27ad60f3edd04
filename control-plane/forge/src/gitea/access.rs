//! Who may write to a repo. Gitea tells only admins, and even them not of a team that has rights to single parts.

use longshore_rules::{pull::view::Login, text};
use serde_json::Value;

use super::{Repo, wire};
use crate::{Error, Result, error::if_shown};

/// Where it cannot be known, it is an error: a guess would obey a reader or pass over a writer.
pub async fn can_write(repo: &Repo, login: &Login) -> Result<bool> {
    let permission = if_shown(repo.get(&["collaborators", login.as_str(), "permission"]).one::<Value>().await)?;
    if permission.as_ref().is_some_and(|it| writes(&it["permission"])) {
        return Ok(true);
    }
    // Those who can be assigned are the writers, and the members of teams that may only read.
    let includes = |users: &[wire::User]| users.iter().any(|user| Login::new(&user.login) == *login);
    if !includes(&repo.get(&["assignees"]).all().await?) {
        return Ok(false);
    }
    let teams: Vec<Value> = match repo.get(&["teams"]).all().await {
        // It belongs to a person.
        Err(Error::Refused { status: 405, .. }) => Vec::new(),
        teams => teams?,
    };
    let may_push = |team: &&Value| administers(team) || writes(&team["units_map"]["repo.code"]);
    if teams.iter().all(|team| may_push(&team)) {
        return Ok(true);
    }
    let mut needs = Vec::from_iter(permission.is_none().then(|| "an admin of the repo".to_owned()));
    for team in teams.iter().filter(may_push) {
        match if_shown(repo.gitea.get(&["teams", &team["id"].to_string(), "members"]).all().await)? {
            Some(members) if includes(&members) => return Ok(true),
            None if !administers(team) => needs.push(format!("a member of the team {}", team["name"])),
            _ => {}
        }
    }
    if needs.is_empty() {
        return Ok(false);
    }
    let (path, needs) = (&repo.path, text::list(needs));
    let message =
        format!("it does not tell whether {login} may write to {path}; make the connection's account {needs}");
    Err(Error::Refused { status: 403, message })
}

fn administers(team: &Value) -> bool {
    matches!(team["permission"].as_str(), Some("admin" | "owner"))
}

fn writes(level: &Value) -> bool {
    matches!(level.as_str(), Some("write" | "admin" | "owner"))
}
