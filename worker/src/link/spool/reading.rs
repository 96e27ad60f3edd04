//! What the attempt had used when its meter was last read.

use std::fs;

use longshore_proto::v1::Reading;
use prost::Message;
use tracing::warn;

use super::Spool;
use crate::disk::blocking;

const READING: &str = "reading";
const NEXT_READING: &str = "reading.next";

impl Spool {
    /// It is not synced: the server has it within moments, unless it is away, and the next checkpoint syncs it.
    pub(in crate::link) async fn save_reading(&self, reading: &Reading) {
        let (folder, bytes) = (self.folder().to_owned(), reading.encode_to_vec());
        let write = move || {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(NEXT_READING), bytes)?;
            fs::rename(folder.join(NEXT_READING), folder.join(READING))
        };
        blocking(write).await.unwrap_or_else(|error| warn!("cannot spool an attempt's usage: {error}"));
    }

    /// What an earlier process left. Nothing, where the attempt had used nothing.
    pub(in crate::link) async fn recover_reading(&self) -> Reading {
        let path = self.folder().join(READING);
        blocking(move || Reading::decode(&*fs::read(path).ok()?).ok()).await.unwrap_or_default()
    }
}
