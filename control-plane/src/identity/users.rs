//! The rules for who has which role and projects. Whatever reads a principal here first takes the lock on them.

use longshore_proto::v1::{Principal, Role, UpdateUserRequest, User};
use longshore_rules::{resource::Kind, text};
use longshore_runtime::{problem::Problem, word::Word};

use crate::{
    error::Result,
    store::{Db, principal, resource},
};

/// What a token or a registration may give to a name. One that exists keeps its role and its projects.
pub async fn vet(db: &impl Db, mut wanted: Principal) -> Result<Principal> {
    check_name(&wanted.name)?;
    if wanted.role() == Role::Unspecified {
        return Err(Problem::invalid("a role is missing").hint("choose viewer, member, admin or worker").into());
    }
    principal::lock(db).await?;
    wanted.projects = check_projects(db, wanted.role(), wanted.projects).await?;
    let Some(holder) = principal::standing(db, &wanted.name).await?.holder else { return Ok(wanted) };
    let (has, name) = (holder.principal, wanted.name);
    if has.role == wanted.role && (wanted.projects.is_empty() || wanted.projects == has.projects) {
        return Ok(has);
    }
    Err(Problem::wrong_state(format!("{name} already has {}", describe(has.role(), &has.projects)))
        .hint(format!("choose another name, or change that with `longshore user set {name}`"))
        .into())
}

pub async fn add(db: &impl Db, wanted: Principal) -> Result<User> {
    let wanted = vet(db, wanted).await?;
    principal::insert(db, &wanted).await?;
    let user = User { outside_ca: true, ..find(db, &wanted.name).await? };
    principal::update(db, &user).await?;
    Ok(user)
}

pub async fn update(db: &impl Db, change: UpdateUserRequest) -> Result<User> {
    let mut user = find(db, &change.name).await?;
    let role = if change.role.is_some() { change.role() } else { user.role() };
    if role == Role::Unspecified || change.all_projects && !change.projects.is_empty() {
        return Err(Problem::invalid("give a known role, and either some projects or all").into());
    }
    if (role == Role::Worker) != (user.role() == Role::Worker) {
        return Err(Problem::invalid("a worker cannot become a person, nor a person a worker")
            .hint("make a token for another name")
            .into());
    }
    if role != Role::Admin {
        spare_last_admin(db, &user).await?;
        if user.role() == Role::Admin && !change.all_projects && change.projects.is_empty() {
            return Err(Problem::invalid(format!("{} has every project as an admin; say which it keeps", user.name))
                .hint("add --project or --all-projects")
                .into());
        }
    }
    if role == Role::Admin || change.all_projects || !change.projects.is_empty() {
        user.projects = check_projects(db, role, change.projects).await?;
    }
    user.set_role(role);
    for (what, field, value) in [
        ("email address", &mut user.email, change.email),
        ("forge login", &mut user.forge_login, change.forge_login),
        ("chat id", &mut user.chat_id, change.chat_id),
    ] {
        if let Some(value) = value {
            *field = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
            field.as_ref().map(|value| text::check_value(what, value, 254)).transpose()?;
        }
    }
    if let Some(email) = user.email.as_ref().filter(|email| !is_an_address(email)) {
        return Err(Problem::invalid(format!("{email:?} is not an email address"))
            .hint("write it as NAME@HOST")
            .into());
    }
    user.forge_login = user.forge_login.as_deref().map(check_login).transpose()?;
    principal::update(db, &user).await?;
    Ok(user)
}

/// Without its `@`. Pull requests mention it, so it must be one word that names one account.
fn check_login(written: &str) -> Result<String> {
    let login = written.strip_prefix('@').unwrap_or(written);
    if login.is_empty() || !login.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) {
        return Err(Problem::invalid(format!("{written:?} is not a login on a forge"))
            .hint("write it as in the address of the person's page there")
            .into());
    }
    Ok(login.to_owned())
}

pub async fn revoke(db: &impl Db, name: &str) -> Result<User> {
    let user = find(db, name).await?;
    spare_last_admin(db, &user).await?;
    principal::revoke(db, name).await?;
    Ok(user)
}

/// Such as `the role member in api and web`.
pub fn describe(role: Role, projects: &[String]) -> String {
    let projects = if projects.is_empty() { "every project".into() } else { text::list(projects) };
    format!("the role {} in {projects}", role.word())
}

pub(super) fn check_name(name: &str) -> Result<()> {
    text::check_name("name", name)?;
    if name == crate::engine::SYSTEM {
        return Err(Problem::invalid(format!("the name {name} stands for the system itself in events")).into());
    }
    Ok(())
}

async fn find(db: &impl Db, name: &str) -> Result<User> {
    text::check_name("name", name)?;
    principal::lock(db).await?;
    let unknown = || {
        Problem::not_found(format!("there is no user named {name:?}"))
            .hint("`longshore user list` shows who has joined, and `longshore token list` who may")
    };
    Ok(principal::list(db, Some(name)).await?.pop().ok_or_else(unknown)?)
}

async fn spare_last_admin(db: &impl Db, user: &User) -> Result<()> {
    if user.role() == Role::Admin && principal::count_admins(db).await? == 1 {
        return Err(Problem::wrong_state(format!("{} is the last admin", user.name))
            .hint("make another first, with `longshore user set NAME --role admin`")
            .into());
    }
    Ok(())
}

/// In order, and each once.
async fn check_projects(db: &impl Db, role: Role, mut projects: Vec<String>) -> Result<Vec<String>> {
    if role == Role::Admin && !projects.is_empty() {
        let message = "an admin sets secrets, and so has every project";
        return Err(Problem::invalid(message).hint("leave out --project, or choose the role member").into());
    }
    projects.sort();
    projects.dedup();
    for project in &projects {
        text::check_name("project", project)?;
        resource::check_exists(db, Kind::Project, project).await?;
    }
    Ok(projects)
}

fn is_an_address(text: &str) -> bool {
    let plain = |part: &str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "<>@".contains(c));
    text.split_once('@').is_some_and(|(name, host)| plain(name) && plain(host))
}
