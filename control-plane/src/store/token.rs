//! Join tokens and their uses.

use std::time::Duration;

use longshore_proto::v1::{Principal, Role};
use longshore_runtime::word::Word;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, time, unsigned};
use crate::error::Result;

pub struct Token {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
    pub projects: Vec<String>,
    pub uses: u32,
    pub used: u32,
    pub expires_at: Option<prost_types::Timestamp>,
    pub expired: bool,
}

pub async fn insert(
    db: &impl Db,
    id: Uuid,
    secret_sha256: &str,
    holder: &Principal,
    uses: u32,
    ttl: Duration,
) -> Result<Token> {
    let sql = "INSERT INTO tokens (id, secret_sha256, name, role, uses, expires_at, projects)
               VALUES ($1, $2, $3, $4, $5, now() + make_interval(secs => $6), $7)
               RETURNING id, name, role, projects, uses, used, expires_at, false AS expired";
    let (name, role) = (&holder.name, holder.role().word());
    Ok(token(
        &db.one(sql, &[&id, &secret_sha256, &name, &role, &uses.cast_signed(), &ttl.as_secs_f64(), &holder.projects])
            .await?,
    ))
}

pub async fn lock(db: &impl Db, secret_sha256: &str) -> Result<Option<Token>> {
    let sql = "SELECT id, name, role, projects, uses, used, expires_at, expires_at <= now() AS expired
               FROM tokens WHERE secret_sha256 = $1 FOR UPDATE";
    Ok(db.maybe(sql, &[&secret_sha256]).await?.as_ref().map(token))
}

pub async fn enrolled_as(db: &impl Db, id: Uuid, key_sha256: &str) -> Result<Option<String>> {
    let sql = "SELECT principal FROM enrolments WHERE token_id = $1 AND key_sha256 = $2";
    Ok(db.maybe(sql, &[&id, &key_sha256]).await?.map(|row| row.get(0)))
}

pub async fn record_use(db: &impl Db, id: Uuid, key_sha256: &str, principal: &str) -> Result<()> {
    let sql = "WITH used AS (UPDATE tokens SET used = used + 1 WHERE id = $1)
               INSERT INTO enrolments (token_id, key_sha256, principal) VALUES ($1, $2, $3)";
    db.run(sql, &[&id, &key_sha256, &principal]).await.map(drop)
}

fn token(row: &Row) -> Token {
    Token {
        id: row.get("id"),
        name: row.get("name"),
        role: Role::from_word(row.get("role")).unwrap_or_default(),
        projects: row.get("projects"),
        uses: unsigned(row, "uses"),
        used: unsigned(row, "used"),
        expires_at: time(row, "expires_at"),
        expired: row.get("expired"),
    }
}
