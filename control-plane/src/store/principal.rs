//! People and workers, and their roles.

use longshore_proto::v1::Role;

use super::Db;
use crate::error::Result;

pub fn role_name(role: Role) -> String {
    role.as_str_name().trim_start_matches("ROLE_").to_lowercase()
}

pub(super) fn role_named(name: &str) -> Role {
    Role::from_str_name(&format!("ROLE_{}", name.to_uppercase())).unwrap_or_default()
}

pub async fn role(db: &impl Db, name: &str) -> Result<Option<Role>> {
    Ok(db.maybe("SELECT role FROM principals WHERE name = $1", &[&name]).await?.map(|row| role_named(row.get(0))))
}

/// False where the name is taken.
pub async fn insert(db: &impl Db, name: &str, role: Role) -> Result<bool> {
    let sql = "INSERT INTO principals (name, role) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    Ok(db.run(sql, &[&name, &role_name(role)]).await? == 1)
}
