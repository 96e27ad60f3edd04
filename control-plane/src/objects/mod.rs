//! The optional object store. Every byte is committed to Postgres first and moves here later, so no writer waits for it.

mod bucket;
pub mod mover;
mod options;

use std::sync::Arc;

use bucket::elsewhere;
use bytes::Bytes;
use longshore_runtime::problem::{Kind, Problem};
pub use options::{CredentialSource, ObjectStoreOptions};

pub use self::bucket::Bucket;
use crate::{
    error::{Error, Result},
    store::{
        self, Db, Store,
        object::{self, Stored},
    },
};

/// Reads bytes from wherever they are. It holds no connection to Postgres while it waits for the bucket.
#[derive(Clone)]
pub struct Objects {
    store: Store,
    bucket: Option<Arc<Bucket>>,
}

impl Objects {
    /// Refuses settings with which this replica could not read all that the deployment has.
    pub async fn open(store: &Store, options: &ObjectStoreOptions) -> Result<Self> {
        let bucket = match options.client()? {
            Some(client) => Some(Arc::new(Bucket::join(store, client).await?)),
            None => None,
        };
        let objects = Self { store: store.clone(), bucket };
        if objects.bucket.is_none() {
            objects.check().await?;
        }
        Ok(objects)
    }

    pub async fn read(&self, stored: Stored) -> Result<Bytes> {
        let id = match stored {
            Stored::Here(packed) => return packed.unpack(),
            Stored::Object(id) => id,
        };
        let (object, place) = {
            let db = self.store.get().await?;
            (object::get(&db, id).await?.ok_or_else(removed)?, object::place(&db).await?)
        };
        match (&object.data, &self.bucket, place) {
            (Some(packed), ..) => packed.unpack(),
            (None, _, None) => Err(removed()),
            (None, Some(bucket), Some(place)) if bucket.place.folder == place.folder => {
                bucket.get(&object).await?.unpack()
            }
            // Another replica can read it, so the caller should try again.
            (None, bucket, Some(place)) => {
                let Error(problem) = elsewhere(&place, bucket.as_ref().map(|bucket| &bucket.place));
                Err(Problem { kind: Kind::NotReady, ..problem }.into())
            }
        }
    }

    /// Hands each part of a blob to `take`, in order. A blob that is deleted meanwhile is an error, never a short one.
    pub async fn read_blob<F: Future<Output = ()>>(
        &self,
        sha256: &str,
        mut take: impl FnMut(Bytes) -> F,
    ) -> Result<()> {
        let mut left = store::blob::size(&self.store.get().await?, sha256).await?.ok_or_else(removed)?;
        for position in 0.. {
            let stored = store::blob::part(&self.store.get().await?, sha256, position).await?;
            let data = self.read(stored.ok_or_else(removed)?).await?;
            left = left.saturating_sub(data.len() as u64);
            take(data).await;
            if left == 0 {
                break;
            }
        }
        Ok(())
    }

    pub async fn whole_blob(&self, sha256: &str) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        let gather = |part: Bytes| {
            whole.extend_from_slice(&part);
            std::future::ready(())
        };
        self.read_blob(sha256, gather).await?;
        Ok(whole)
    }

    /// The store's URL, once it has answered, or `None` where all bytes are in Postgres.
    pub async fn check(&self) -> Result<Option<String>> {
        let (place, in_use) = {
            let db = self.store.get().await?;
            (object::place(&db).await?, object::in_use(&db).await?)
        };
        match (&self.bucket, place) {
            (Some(bucket), Some(place)) if bucket.place.is(&place) => {
                bucket.check(&place).await.map(|()| Some(place.url))
            }
            (None, Some(_)) if !in_use => Ok(None),
            (bucket, Some(place)) => Err(elsewhere(&place, bucket.as_ref().map(|bucket| &bucket.place))),
            (_, None) => Ok(None),
        }
    }
}

/// The bucket to read the deployment's objects from, if it has any. It writes nothing, there or in Postgres.
pub async fn source(db: &impl Db, options: &ObjectStoreOptions) -> Result<Option<Bucket>> {
    let (Some(place), true) = (object::place(db).await?, object::in_use(db).await?) else { return Ok(None) };
    let bucket = Bucket::new(options.client()?.ok_or_else(|| elsewhere(&place, None))?, place.folder);
    bucket.check(&place).await?;
    Ok(Some(bucket))
}

fn removed() -> Error {
    Problem::not_found("the bytes were removed while they were being read").into()
}
