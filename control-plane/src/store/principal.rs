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

/// False where the name is taken.
pub async fn insert(db: &impl Db, name: &str, role: Role) -> Result<bool> {
    let sql = "INSERT INTO principals (name, role) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    Ok(db.run(sql, &[&name, &role.word()]).await? == 1)
}
