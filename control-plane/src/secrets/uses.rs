//! Which repos, agents, connections and tasks need a secret.

use longshore_proto::v1::Secret;
use longshore_rules::{
    ids::TaskNumber,
    resource::{Agent, Connection, Document, Header, Kind, Repo},
};

use crate::{
    error::Result,
    forges,
    store::{self, Db},
};

const MOST_NAMED: usize = 10;

/// Those that need `removed`, and find no other of its name now that it is gone. Each is such as `repo api`.
pub async fn left_without(db: &impl Db, removed: &Secret) -> Result<Vec<String>> {
    let (name, scope) = (removed.name.as_str(), removed.project.as_deref());
    let mut others = store::secret::list(db).await?;
    others.retain(|other| other.name == name);
    let loses = |project: &str| {
        let serves = |scope: Option<&str>| scope.is_none_or(|scope| scope == project);
        serves(scope) && !others.iter().any(|other| serves(other.project.as_deref()))
    };

    let mut users = Vec::new();
    for stored in store::resource::list(db, Kind::Repo, None).await? {
        let repo = Repo::from_json(&stored.document)?;
        if repo_names(&repo, name) && loses(repo.project()) {
            users.push(format!("repo {}", stored.name));
        }
    }
    // An agent is every project's, and each may have its own secret for it.
    if scope.is_none() || others.is_empty() {
        for stored in store::resource::list(db, Kind::Agent, None).await? {
            if agent_names(&Agent::from_json(&stored.document)?, name) {
                users.push(format!("agent {}", stored.name));
            }
        }
    }
    if scope.is_none() {
        let names = |it: &Connection| it.references().iter().any(|reference| reference.name == name);
        let connections = forges::connections(db, None).await?.into_iter().filter(|(_, it)| names(it));
        users.extend(connections.map(|(name, _)| format!("connection {name}")));
    }
    for (sha256, task) in store::secret::mentioned_by_tasks(db, name).await? {
        let settings = store::settings::get(db, &sha256).await?;
        let named = repo_names(&settings.repo, name) || settings.agents().any(|agent| agent_names(agent, name));
        if named && loses(settings.repo.project()) {
            users.push(TaskNumber(task).to_string());
        }
    }
    for task in store::task::switched_to(db, name).await? {
        let (named, number) =
            (task.machine.brought_in().any(|it| agent_names(it, name)), task.machine.number.to_string());
        if named && loses(task.settings.repo.project()) && !users.contains(&number) {
            users.push(number);
        }
    }
    if users.len() > MOST_NAMED {
        users.truncate(MOST_NAMED);
        users.push("more".into());
    }
    Ok(users)
}

fn repo_names(repo: &Repo, name: &str) -> bool {
    repo.git_secret.iter().chain(repo.setup_secrets.values()).any(|named| named == name)
}

fn agent_names(agent: &Agent, name: &str) -> bool {
    agent.key_secret.as_deref() == Some(name)
        || agent.headers.values().any(|header| matches!(header, Header::Secret { secret } if secret == name))
}
