//! `worker gc`, from the replica that was asked to the one that the worker is connected to, and back.

use std::time::Duration;

use longshore_proto::v1::{Collect, CollectOptions, Collected};
use prost::Message;
use uuid::Uuid;

use super::Db;
use crate::error::{Error, Result};

pub async fn ask(db: &impl Db, worker: &str, options: &CollectOptions, patience: Duration) -> Result<Uuid> {
    let sql = "WITH swept AS (DELETE FROM collections WHERE worker = $1 AND expires_at < now())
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

pub async fn take_answer(db: &impl Db, worker: &str, id: Uuid) -> Result<Option<Collected>> {
    let sql = "DELETE FROM collections WHERE worker = $1 AND id = $2 AND answer IS NOT NULL RETURNING answer";
    db.maybe(sql, &[&worker, &id]).await?.map(|row| decode(row.get(0))).transpose()
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| Error::internal("cannot read a collection", error))
}
