//! Bytes by their hash, in compressed parts.

use std::{cell::RefCell, collections::BTreeMap};

use bytes::Bytes;
use longshore_runtime::digest::sha256;
use uuid::Uuid;

use super::{Db, column};
use crate::error::{Error, Result};

/// All that is written last, once any further parts are in.
pub struct Blob {
    pub sha256: String,
    pub size: u64,
    pub first_part: Packed,
    /// Names the further parts, if there are any.
    pub upload: Option<Uuid>,
}

/// Compressed bytes.
pub struct Packed(pub(super) Vec<u8>);

impl Packed {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        // Setting a compressor up costs more than compressing a line of a log.
        thread_local!(static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default());
        let packed = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes));
        packed.map(Self).map_err(|error| Error::internal("cannot compress", error))
    }
}

pub(super) fn unpack(packed: &[u8]) -> Result<Bytes> {
    zstd::decode_all(packed).map(Bytes::from).map_err(|error| Error::internal("stored bytes are damaged", error))
}

impl Blob {
    /// For bytes that fit in one gRPC message.
    pub fn whole(bytes: &[u8]) -> Result<Self> {
        Ok(Self { sha256: sha256(bytes), size: bytes.len() as u64, first_part: Packed::new(bytes)?, upload: None })
    }
}

/// Keeps the blob that is there already, if one is.
pub(super) async fn insert(db: &impl Db, blobs: &[&Blob]) -> Result<()> {
    // In order, so that two writers cannot deadlock.
    let distinct: BTreeMap<_, _> = blobs.iter().map(|blob| (&blob.sha256, blob)).collect();
    let blobs: Vec<_> = distinct.into_values().collect();
    let sql = "INSERT INTO blobs (sha256, size, first_part, upload_id)
               SELECT * FROM unnest($1::text[], $2::bigint[], $3::bytea[], $4::uuid[]) ON CONFLICT DO NOTHING";
    let params: super::Params<'_> = &[
        &column(&blobs, |blob| &blob.sha256),
        &column(&blobs, |blob| blob.size.cast_signed()),
        &column(&blobs, |blob| &blob.first_part.0),
        &column(&blobs, |blob| blob.upload),
    ];
    db.run(sql, params).await.map(drop)
}

/// `position` counts from 1, after the first part.
pub async fn insert_part(db: &impl Db, upload: Uuid, position: i32, part: &Packed) -> Result<()> {
    let sql = "INSERT INTO blob_parts (upload_id, position, data) VALUES ($1, $2, $3)";
    db.run(sql, &[&upload, &position, &part.0]).await.map(drop)
}

/// `None` past the last part.
pub async fn part(db: &impl Db, sha256: &str, position: i32) -> Result<Option<Bytes>> {
    let sql = "SELECT first_part FROM blobs WHERE sha256 = $1 AND $2 = 0
               UNION ALL SELECT data FROM blobs JOIN blob_parts USING (upload_id) WHERE sha256 = $1 AND position = $2";
    db.maybe(sql, &[&sha256, &position]).await?.map(|row| unpack(row.get(0))).transpose()
}

/// Deletes the parts of uploads that broke off, or that repeated a blob, a day ago or more.
pub async fn sweep_parts(db: &impl Db) -> Result<()> {
    let sql = "DELETE FROM blob_parts WHERE (upload_id, position) IN (
                   SELECT upload_id, position FROM blob_parts part
                   WHERE created_at < now() - interval '1 day' AND NOT EXISTS (SELECT FROM blobs WHERE upload_id = part.upload_id)
                   LIMIT 1000)";
    db.run(sql, &[]).await.map(drop)
}
