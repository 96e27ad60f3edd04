//! People and workers, and their roles.

use longshore_proto::v1::Role;
use longshore_runtime::word::Word;

use super::Db;
use crate::error::Result;

pub async fn role(db: &impl Db, name: &str) -> Result<Option<Role>> {
    Ok(db
        .maybe("SELECT role FROM principals WHERE name = $1", &[&name])
        .await?
        .map(|row| Role::from_word(row.get(0)).unwrap_or_default()))
}

/// False where the name is taken.
pub async fn insert(db: &impl Db, name: &str, role: Role) -> Result<bool> {
    let sql = "INSERT INTO principals (name, role) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    Ok(db.run(sql, &[&name, &role.word()]).await? == 1)
}
