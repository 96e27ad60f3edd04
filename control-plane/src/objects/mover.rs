//! Moving bytes from Postgres to the bucket, and deleting objects that nothing names.
//!
//! An object is entered in the ledger, written, and only then named, in the transaction that drops the bytes from
//! Postgres. A crash at any point leaves the bytes in one place or both.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use longshore_runtime::digest::sha256;
use uuid::Uuid;

use super::{Bucket, Objects};
use crate::{
    error::{Error, Result},
    signals::POLL,
    store::{
        Store, blob,
        blob::Packed,
        log::{self, Chunk},
        object::{self, Object, Stored},
    },
};

const PAGE: i64 = 200;
/// A log's chunks are joined until they come to this much, which a reader holds in memory.
const JOINED_BYTES: usize = 4 << 20;

pub struct Mover {
    store: Store,
    bucket: Arc<Bucket>,
    replica: Uuid,
}

/// A run of chunks with no gap in it.
struct Joined {
    offsets: Vec<u64>,
    range: std::ops::Range<u64>,
    data: Packed,
}

/// What is to name new objects.
enum Owner<'a> {
    Blob(&'a str),
    Log {
        attempt: Uuid,
        raw: bool,
        offsets: &'a [u64],
        range: std::ops::Range<u64>,
    },
    /// A restored object keeps its name.
    Restored,
}

impl Mover {
    pub fn new(objects: &Objects) -> Option<Self> {
        Some(Self { store: objects.store.clone(), bucket: objects.bucket.clone()?, replica: Uuid::new_v4() })
    }

    /// Those of finished tasks only, so that an outage of the store holds up no stage.
    pub async fn move_blobs(&self) -> Result<()> {
        let page = |after: String| async move { blob::movable(&self.store.get().await?, &after, PAGE).await };
        self.walk(page, |sha256| self.move_blob(sha256)).await
    }

    pub async fn move_logs(&self) -> Result<()> {
        let page = |after| async move { log::movable(&self.store.get().await?, after, PAGE).await };
        self.walk(page, |attempt| self.move_log(attempt)).await
    }

    pub async fn move_restored(&self) -> Result<()> {
        loop {
            let next = object::restored(&self.store.get().await?).await?;
            let Some(Object { id, data: Some(data), .. }) = next else { return Ok(()) };
            if !self.has_turn().await? {
                return Ok(());
            }
            self.bucket.put(id, data).await?;
            self.name(&[id], Owner::Restored).await?;
        }
    }

    pub async fn delete_loose(&self) -> Result<()> {
        loop {
            let doomed = object::doom(&self.store.get().await?, &self.bucket.place, PAGE).await?;
            if doomed.is_empty() {
                return Ok(());
            }
            stream::iter(doomed.clone()).map(Ok).try_for_each_concurrent(8, |id| self.bucket.delete(id)).await?;
            object::forget(&self.store.get().await?, &doomed).await?;
        }
    }

    /// Goes once through all candidates, slowly where none is ready. One that is damaged does not stop the rest.
    async fn walk<K, P, M>(&self, page: impl Fn(K) -> P, move_one: impl Fn(K) -> M) -> Result<()>
    where
        K: Clone + Default,
        P: Future<Output = Result<Vec<(K, bool)>>>,
        M: Future<Output = Result<()>>,
    {
        let (mut after, mut outcome) = (K::default(), Ok(()));
        loop {
            let candidates = page(after).await?;
            let last = candidates.get(PAGE as usize - 1).map(|(key, _)| key.clone());
            let ready: Vec<_> = candidates.into_iter().filter_map(|(key, ready)| ready.then_some(key)).collect();
            if ready.is_empty() && last.is_some() {
                tokio::time::sleep(POLL).await;
            }
            for key in ready {
                if !self.has_turn().await? {
                    return outcome;
                }
                match move_one(key).await {
                    Err(error) if error.is_transient() => return Err(error),
                    moved => outcome = outcome.and(moved),
                }
            }
            let Some(last) = last else { return outcome };
            after = last;
        }
    }

    async fn has_turn(&self) -> Result<bool> {
        object::take_turn(&self.store.get().await?, &self.bucket.place, self.replica).await
    }

    async fn move_blob(&self, sha256: String) -> Result<()> {
        let Some(size) = blob::size(&self.store.get().await?, &sha256).await? else { return Ok(()) };
        let (mut objects, mut moved) = (vec![], 0);
        // The size is counted, because parts that run out early mean that the blob went meanwhile, and may be back.
        while moved < size {
            let part = blob::part(&self.store.get().await?, &sha256, objects.len() as i32).await?;
            let Some(Stored::Here(part)) = part else {
                return object::loosen(&self.store.get().await?, &objects).await;
            };
            moved += part.unpack()?.len() as u64;
            objects.push(self.write(part).await?);
        }
        self.name(&objects, Owner::Blob(&sha256)).await.map(drop)
    }

    async fn move_log(&self, attempt: Uuid) -> Result<()> {
        for raw in [false, true] {
            loop {
                let chunks = log::first_chunks(&self.store.get().await?, attempt, raw, JOINED_BYTES as i64).await?;
                let joining = tokio::task::spawn_blocking(move || join(&chunks));
                let joined = joining.await.map_err(|error| Error::internal("cannot join a log", error))??;
                let Some(Joined { offsets, range, data }) = joined else { break };
                let object = self.write(data).await?;
                if !self.name(&[object], Owner::Log { attempt, raw, offsets: &offsets, range }).await? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    async fn write(&self, data: Packed) -> Result<Uuid> {
        let id = Uuid::new_v4();
        object::reserve(&self.store.get().await?, id, &sha256(&data.0)).await?;
        self.bucket.put(id, data).await?;
        Ok(id)
    }

    /// Returns false where the owner has moved or gone meanwhile.
    async fn name(&self, objects: &[Uuid], owner: Owner<'_>) -> Result<bool> {
        let mut client = self.store.get().await?;
        let db = client.transaction().await?;
        if !object::hold_place(&db, &self.bucket.place).await? {
            return Ok(false);
        }
        let named = match owner {
            Owner::Restored => object::set_data(&db, objects[0], None).await?,
            _ if !object::adopt(&db, objects).await? => false,
            Owner::Blob(sha256) => blob::moved(&db, sha256, objects).await?,
            Owner::Log { attempt, raw, offsets, range } => {
                log::moved(&db, attempt, raw, offsets, range, objects[0]).await?
            }
        };
        if named {
            db.commit().await?;
        } else {
            db.rollback().await?;
            object::loosen(&client, objects).await?;
        }
        Ok(named)
    }
}

/// The first run of `chunks`, which are in order.
fn join(chunks: &[Chunk]) -> Result<Option<Joined>> {
    let Some(start) = chunks.first().map(|chunk| chunk.offset) else { return Ok(None) };
    let (mut offsets, mut bytes) = (vec![], vec![]);
    for chunk in chunks {
        if chunk.offset != start + bytes.len() as u64 || bytes.len() >= JOINED_BYTES {
            break;
        }
        offsets.push(chunk.offset);
        bytes.extend_from_slice(&chunk.data.unpack()?);
    }
    Ok(Some(Joined { offsets, range: start..start + bytes.len() as u64, data: Packed::new(&bytes)? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_are_joined_up_to_a_gap() {
        let chunk = |offset, text: &str| Chunk { raw: false, offset, data: Packed::new(text.as_bytes()).unwrap() };
        let joined = join(&[chunk(4, "one"), chunk(7, "two"), chunk(11, "far")]).unwrap().unwrap();
        assert_eq!((joined.offsets, joined.range), (vec![4, 7], 4..10));
        assert_eq!(joined.data.unpack().unwrap(), "onetwo");
    }
}
