//! Join tokens and their uses.

use std::time::Duration;

use longshore_proto::v1::{Principal, Token};
use longshore_runtime::word::Word;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, principal, time, unsigned};
use crate::error::Result;

const COLUMNS: &str = "id, name, role, projects, uses, used, expires_at, created_by, created_at,
                       CASE WHEN revoked THEN 'revoked' WHEN expires_at <= now() THEN 'expired'
                            WHEN used = uses THEN 'used_up' ELSE 'active' END AS state";

pub async fn insert(
    db: &impl Db,
    id: Uuid,
    secret_sha256: &str,
    holder: &Principal,
    uses: u32,
    ttl: Duration,
    by: &str,
) -> Result<Token> {
    let sql = format!(
        "INSERT INTO tokens (id, secret_sha256, name, role, projects, uses, expires_at, created_by)
         VALUES ($1, $2, $3, $4, $5, $6, now() + make_interval(secs => $7), $8) RETURNING {COLUMNS}"
    );
    let (role, uses, ttl) = (holder.role().word(), uses.cast_signed(), ttl.as_secs_f64());
    Ok(token(&db.one(&sql, &[&id, &secret_sha256, &holder.name, &role, &holder.projects, &uses, &ttl, &by]).await?))
}

pub async fn by_secret(db: &impl Db, secret_sha256: &str) -> Result<Option<Token>> {
    let sql = format!("SELECT {COLUMNS} FROM tokens WHERE secret_sha256 = $1");
    Ok(db.maybe(&sql, &[&secret_sha256]).await?.as_ref().map(token))
}

pub async fn list(db: &impl Db) -> Result<Vec<Token>> {
    let sql = format!("SELECT {COLUMNS} FROM tokens ORDER BY created_at DESC");
    Ok(db.rows(&sql, &[]).await?.iter().map(token).collect())
}

pub async fn revoke(db: &impl Db, id: Uuid) -> Result<Option<Token>> {
    principal::lock(db).await?;
    let sql = format!("UPDATE tokens SET revoked = true WHERE id = $1 RETURNING {COLUMNS}");
    Ok(db.maybe(&sql, &[&id]).await?.as_ref().map(token))
}

pub async fn predates_revocation(db: &impl Db, id: &str, name: &str) -> Result<bool> {
    let sql = "SELECT FROM tokens, revocations
               WHERE id = $1::text::uuid AND revocations.name = $2 AND created_at <= revocations.at";
    Ok(db.maybe(sql, &[&id, &name]).await?.is_some())
}

pub async fn enrolled_as(db: &impl Db, id: &str, key_sha256: &str) -> Result<Option<String>> {
    let sql = "SELECT principal FROM enrolments WHERE token_id = $1::text::uuid AND key_sha256 = $2";
    Ok(db.maybe(sql, &[&id, &key_sha256]).await?.map(|row| row.get(0)))
}

pub async fn record_use(db: &impl Db, id: &str, key_sha256: &str, principal: &str) -> Result<()> {
    let sql = "WITH used AS (UPDATE tokens SET used = used + 1 WHERE id = $1::text::uuid)
               INSERT INTO enrolments (token_id, key_sha256, principal) VALUES ($1::text::uuid, $2, $3)";
    db.run(sql, &[&id, &key_sha256, &principal]).await.map(drop)
}

fn token(row: &Row) -> Token {
    Token {
        id: row.get::<_, Uuid>("id").to_string(),
        name: row.get("name"),
        role: principal::role(row),
        projects: row.get("projects"),
        state: row.get("state"),
        uses: unsigned(row, "uses"),
        used: unsigned(row, "used"),
        expires_at: time(row, "expires_at"),
        created_by: row.get("created_by"),
        created_at: time(row, "created_at"),
    }
}
