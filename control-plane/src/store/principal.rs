//! People and workers, and their roles.

use longshore_proto::v1::{Principal, Role};
use longshore_runtime::word::Word;

use super::Db;
use crate::error::Result;

pub async fn role(db: &impl Db, name: &str) -> Result<Option<Role>> {
    Ok(db
        .maybe("SELECT role FROM principals WHERE name = $1", &[&name])
        .await?
        .map(|row| Role::from_word(row.get(0)).unwrap_or_default()))
}

pub async fn get(db: &impl Db, name: &str) -> Result<Option<Principal>> {
    let row = db.maybe("SELECT role, projects FROM principals WHERE name = $1", &[&name]).await?;
    Ok(row.map(|row| Principal {
        name: name.into(),
        role: Role::from_word(row.get(0)).unwrap_or_default().into(),
        projects: row.get(1),
    }))
}

pub async fn project_exists(db: &impl Db, name: &str) -> Result<bool> {
    let sql = "SELECT FROM resources WHERE kind = 'project' AND name = $1";
    Ok(name == "default" || db.maybe(sql, &[&name]).await?.is_some())
}

/// False where the name is taken.
pub async fn insert(db: &impl Db, name: &str, role: Role, projects: &[String]) -> Result<bool> {
    let sql = "INSERT INTO principals (name, role, projects) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    Ok(db.run(sql, &[&name, &role.word(), &projects]).await? == 1)
}
