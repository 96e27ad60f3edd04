//! People and workers, their roles, and the names that were revoked.

use std::time::SystemTime;

use longshore_proto::v1::{Principal, Role, User};
use longshore_runtime::word::Word;
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, time};
use crate::error::Result;

const STANDINGS: &str =
    "SELECT asked, id, role, projects, outside_ca, email, (SELECT at FROM revocations WHERE name = asked) AS revoked_at
     FROM unnest($1::text[]) WITH ORDINALITY names (asked, place)
     LEFT JOIN LATERAL (SELECT * FROM principals WHERE name = asked LIMIT 1) holder ON true ORDER BY place";

/// All that decides whether a certificate of a name counts, and what else its calls need.
pub struct Standing {
    pub holder: Option<Holder>,
    pub revoked_at: Option<SystemTime>,
    pub email: Option<String>,
}

pub struct Holder {
    pub principal: Principal,
    pub id: Uuid,
    pub outside_ca: bool,
}

/// Makes those who change principals or tokens take turns until the transaction ends.
pub async fn lock(db: &impl Db) -> Result<()> {
    db.run("SELECT pg_advisory_xact_lock(hashtext('longshore principals'))", &[]).await.map(drop)
}

pub async fn standing(db: &impl Db, name: &str) -> Result<Standing> {
    Ok(standing_of(&db.one(STANDINGS, &[&[name].as_slice()]).await?))
}

/// One for each name, in order.
pub async fn standings(db: &impl Db, names: &[String]) -> Result<Vec<Standing>> {
    Ok(db.rows(STANDINGS, &[&names]).await?.iter().map(standing_of).collect())
}

fn standing_of(row: &Row) -> Standing {
    let holder = row.get::<_, Option<Uuid>>("id").map(|id| Holder {
        principal: Principal { name: row.get("asked"), role: role(row), projects: row.get("projects") },
        id,
        outside_ca: row.get("outside_ca"),
    });
    Standing { holder, revoked_at: row.get("revoked_at"), email: row.get("email") }
}

/// All, or the one of that name.
pub async fn list(db: &impl Db, name: Option<&str>) -> Result<Vec<User>> {
    let sql = "SELECT name, role, projects, email, forge_login, chat_id, outside_ca, created_at FROM principals
               WHERE $1::text IS NULL OR name = $1 ORDER BY role = 'worker', name";
    let user = |row: &Row| User {
        name: row.get("name"),
        role: role(row),
        projects: row.get("projects"),
        email: row.get("email"),
        forge_login: row.get("forge_login"),
        chat_id: row.get("chat_id"),
        outside_ca: row.get("outside_ca"),
        created_at: time(row, "created_at"),
    };
    Ok(db.rows(sql, &[&name]).await?.iter().map(user).collect())
}

pub async fn count_admins(db: &impl Db) -> Result<i64> {
    Ok(db.one("SELECT count(*) FROM principals WHERE role = 'admin'", &[]).await?.get(0))
}

/// False where the name is taken.
pub async fn insert(db: &impl Db, principal: &Principal) -> Result<bool> {
    let sql = "INSERT INTO principals (name, role, projects) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    Ok(db.run(sql, &[&principal.name, &principal.role().word(), &principal.projects]).await? == 1)
}

/// `None` where the name is a person's.
pub async fn upsert_worker(db: &impl Db, principal: Principal, outside_ca: bool) -> Result<Option<Holder>> {
    lock(db).await?;
    let sql = "INSERT INTO principals (name, role, projects, outside_ca) VALUES ($1, 'worker', $2, $3)
               ON CONFLICT (name) DO UPDATE SET projects = $2, outside_ca = $3 WHERE principals.role = 'worker'
               RETURNING id";
    let row = db.maybe(sql, &[&principal.name, &principal.projects, &outside_ca]).await?;
    Ok(row.map(|row| Holder { principal, id: row.get(0), outside_ca }))
}

pub async fn update(db: &impl Db, user: &User) -> Result<()> {
    let sql =
        "UPDATE principals SET role = $2, projects = $3, email = $4, forge_login = $5, chat_id = $6, outside_ca = $7
               WHERE name = $1";
    let User { name, projects, email, forge_login, chat_id, outside_ca, .. } = user;
    db.run(sql, &[name, &user.role().word(), projects, email, forge_login, chat_id, outside_ca]).await.map(drop)
}

/// With its tokens, and all that is known of it as a worker.
pub async fn revoke(db: &impl Db, name: &str) -> Result<()> {
    lock(db).await?;
    let sql = "WITH gone AS (DELETE FROM principals WHERE name = $1),
                    dead AS (UPDATE tokens SET revoked = true WHERE name = $1 OR created_by = $1)
               INSERT INTO revocations (name, at) VALUES ($1, clock_timestamp())
               ON CONFLICT (name) DO UPDATE SET at = excluded.at";
    db.run(sql, &[&name]).await.map(drop)
}

/// The people, workers and live tokens that are confined to this project, perhaps among others.
pub async fn confined_to(db: &impl Db, project: &str) -> Result<Vec<String>> {
    let sql = "SELECT 'user ' || name FROM principals WHERE $1 = ANY(projects)
               UNION SELECT 'a token for ' || name FROM tokens
               WHERE $1 = ANY(projects) AND used < uses AND NOT revoked AND expires_at > now()";
    Ok(db.rows(sql, &[&project]).await?.iter().map(|row| row.get(0)).collect())
}

pub(super) fn role(row: &Row) -> i32 {
    Role::from_word(row.get("role")).unwrap_or_default().into()
}
