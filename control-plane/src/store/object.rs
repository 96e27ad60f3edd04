//! The ledger of the object store: where it is, and every object that may be in it.

use tokio_postgres::Row;
use uuid::Uuid;

use super::{Db, blob::Packed};
use crate::error::Result;

/// Where a part of a blob or a piece of a log is.
pub enum Stored {
    Here(Packed),
    Object(Uuid),
}

#[derive(Clone, Debug)]
pub struct Place {
    /// `s3://BUCKET/PREFIX`.
    pub url: String,
    pub endpoint: Option<String>,
    pub folder: Uuid,
}

pub struct Object {
    pub id: Uuid,
    pub sha256: String,
    /// Set while a restored object waits in Postgres.
    pub data: Option<Packed>,
}

impl Stored {
    pub(super) fn of(row: &Row) -> Option<Self> {
        let here = row.get::<_, Option<_>>("data").map(|data| Self::Here(Packed(data)));
        here.or_else(|| row.get::<_, Option<_>>("object").map(Self::Object))
    }
}

impl Place {
    /// Replicas may reach one store by different endpoints.
    pub fn is(&self, other: &Self) -> bool {
        (&self.url, self.folder) == (&other.url, other.folder)
    }
}

impl Object {
    pub(super) fn of(row: &Row) -> Self {
        Self { id: row.get("id"), sha256: row.get("sha256"), data: row.get::<_, Option<_>>("data").map(Packed) }
    }
}

pub async fn place(db: &impl Db) -> Result<Option<Place>> {
    let row = db.maybe("SELECT url, endpoint, folder FROM object_store", &[]).await?;
    Ok(row.map(|row| Place { url: row.get(0), endpoint: row.get(1), folder: row.get(2) }))
}

/// Whether any bytes are in the bucket alone.
pub async fn in_use(db: &impl Db) -> Result<bool> {
    Ok(db.maybe("SELECT FROM objects WHERE due_at IS NULL AND data IS NULL LIMIT 1", &[]).await?.is_some())
}

/// Until the transaction ends, the place stays as it is and no object comes into use.
pub async fn lock_place(db: &impl Db) -> Result<()> {
    Ok(db.batch_execute("LOCK object_store IN EXCLUSIVE MODE").await?)
}

pub async fn set_place(db: &impl Db, place: &Place) -> Result<()> {
    let sql = "INSERT INTO object_store (url, endpoint, folder) VALUES ($1, $2, $3)
               ON CONFLICT (single) DO UPDATE SET url = $1, endpoint = $2, folder = $3, mover_until = now()";
    db.run(sql, &[&place.url, &place.endpoint, &place.folder]).await.map(drop)
}

/// Whether this is still the deployment's place. If so, it stays that until the transaction ends.
pub async fn hold_place(db: &impl Db, place: &Place) -> Result<bool> {
    let sql = "SELECT FROM object_store WHERE url = $1 AND folder = $2 FOR KEY SHARE";
    Ok(db.maybe(sql, &[&place.url, &place.folder]).await?.is_some())
}

/// Keeps replicas from doing the same work twice. Nothing breaks if they do.
pub async fn take_turn(db: &impl Db, place: &Place, replica: Uuid) -> Result<bool> {
    let sql = "UPDATE object_store SET mover = $3, mover_until = now() + interval '30 seconds'
               WHERE url = $1 AND folder = $2 AND (mover = $3 OR mover_until <= now())";
    Ok(db.run(sql, &[&place.url, &place.folder, &replica]).await? == 1)
}

pub async fn get(db: &impl Db, id: Uuid) -> Result<Option<Object>> {
    Ok(db.maybe("SELECT id, sha256, data FROM objects WHERE id = $1", &[&id]).await?.as_ref().map(Object::of))
}

/// Comes before the object is written, which is deleted unless it is adopted within an hour.
pub async fn reserve(db: &impl Db, id: Uuid, sha256: &str) -> Result<()> {
    let sql = "INSERT INTO objects (id, sha256, due_at) VALUES ($1, $2, now() + interval '1 hour')";
    db.run(sql, &[&id, &sha256]).await.map(drop)
}

/// For the transaction that names them. Returns false if it is too late for any.
pub async fn adopt(db: &impl Db, ids: &[Uuid]) -> Result<bool> {
    Ok(db.run("UPDATE objects SET due_at = NULL WHERE id = ANY($1) AND NOT doomed", &[&ids]).await? == ids.len() as u64)
}

/// Has them deleted, even if their rows are gone already.
pub async fn loosen(db: &impl Db, ids: &[Uuid]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO objects (id, sha256, due_at) SELECT unnest($1::uuid[]), '', now()
               ON CONFLICT (id) DO UPDATE SET due_at = now()";
    db.run(sql, &[&ids]).await.map(drop)
}

/// Claims for a minute the objects that are due. There are none while a backup runs, which may yet want them.
pub async fn doom(db: &impl Db, place: &Place, limit: i64) -> Result<Vec<Uuid>> {
    let sql = "UPDATE objects SET doomed = true, due_at = now() + interval '1 minute'
               WHERE id = ANY(ARRAY(SELECT id FROM objects WHERE due_at <= now() ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED))
                 AND EXISTS (SELECT FROM object_store WHERE url = $1 AND folder = $2)
                 AND pg_try_advisory_xact_lock(hashtext('longshore objects'))
               RETURNING id";
    Ok(db.rows(sql, &[&place.url, &place.folder, &limit]).await?.iter().map(|row| row.get(0)).collect())
}

/// Keeps every object that is in use now in the bucket, for as long as this connection lasts.
pub async fn preserve(db: &impl Db) -> Result<()> {
    Ok(db.batch_execute("SELECT pg_advisory_lock_shared(hashtext('longshore objects'))").await?)
}

pub async fn forget(db: &impl Db, ids: &[Uuid]) -> Result<()> {
    db.run("DELETE FROM objects WHERE id = ANY($1) AND doomed", &[&ids]).await.map(drop)
}

/// One of the objects that a restore left in Postgres.
pub async fn restored(db: &impl Db) -> Result<Option<Object>> {
    let sql = "SELECT id, sha256, data FROM objects WHERE data IS NOT NULL AND due_at IS NULL LIMIT 1";
    Ok(db.maybe(sql, &[]).await?.as_ref().map(Object::of))
}

/// Puts an object's bytes in Postgres, or with `None` takes them out. Returns false if it is no longer in use.
pub async fn set_data(db: &impl Db, id: Uuid, data: Option<&[u8]>) -> Result<bool> {
    Ok(db.run("UPDATE objects SET data = $2 WHERE id = $1 AND due_at IS NULL", &[&id, &data]).await? == 1)
}

/// Cuts a restored database off from the bucket of the deployment that it was copied from. Returns false if it
/// then lacks an object.
pub async fn disown(db: &impl Db) -> Result<bool> {
    db.batch_execute("DELETE FROM object_store; DELETE FROM objects WHERE due_at IS NOT NULL").await?;
    Ok(!in_use(db).await?)
}
