//! `worker gc`, from the replica that was asked to the one that the worker is connected to, and back.

use std::time::Duration;

use longshore_proto::v1::{Collect, CollectOptions, Collected};
use prost::Message;
use uuid::Uuid;

use super::Db;
use crate::error::{Error, Result};

pub enum Standing {
    Answered(Collected),
    Awaited,
    /// The worker's time to answer is up.
    Late,
    Forgotten,
}

/// An answer is kept for an hour, for a request that is repeated.
pub async fn ask(db: &impl Db, worker: &str, options: &CollectOptions, patience: Duration) -> Result<Uuid> {
    let sql = "WITH swept AS (DELETE FROM collections WHERE worker = $1 AND expires_at < now() - interval '1 hour')
               INSERT INTO collections (worker, id, options, expires_at)
               VALUES ($1, gen_random_uuid(), $2, now() + make_interval(secs => $3)) RETURNING id";
    Ok(db.one(sql, &[&worker, &options.encode_to_vec(), &patience.as_secs_f64()]).await?.get(0))
}

/// Each with its worker.
pub async fn unanswered(db: &impl Db, workers: &[&str]) -> Result<Vec<(String, Collect)>> {
    let sql =
        "SELECT worker, id, options FROM collections WHERE worker = ANY($1) AND answer IS NULL AND expires_at > now()";
    let collect = |row: &tokio_postgres::Row| {
        Ok((row.get(0), Collect { id: row.get::<_, Uuid>(1).to_string(), options: Some(decode(row.get(2))?) }))
    };
    db.rows(sql, &[&workers]).await?.iter().map(collect).collect()
}

pub async fn answer(db: &impl Db, worker: &str, collected: &Collected) -> Result<()> {
    let sql = "UPDATE collections SET answer = $3 WHERE worker = $1 AND id = $2 AND answer IS NULL";
    db.run(sql, &[&worker, &collected.id.parse::<Uuid>().ok(), &collected.encode_to_vec()]).await.map(drop)
}

pub async fn standing(db: &impl Db, worker: &str, id: &str) -> Result<Standing> {
    let sql = "SELECT answer, expires_at > now() FROM collections WHERE worker = $1 AND id = $2";
    let row = db.maybe(sql, &[&worker, &id.parse::<Uuid>().ok()]).await?;
    Ok(match row.as_ref().map(|row| (row.get::<_, Option<&[u8]>>(0), row.get::<_, bool>(1))) {
        Some((Some(answer), _)) => Standing::Answered(decode(answer)?),
        Some((None, true)) => Standing::Awaited,
        Some((None, false)) => Standing::Late,
        None => Standing::Forgotten,
    })
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| Error::internal("cannot read a collection", error))
}
