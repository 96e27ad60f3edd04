//! Keeping the object store in step with Postgres, where there is one.

use std::{convert::Infallible, time::Duration};

use super::every;
use crate::objects::{Objects, mover::Mover};

const PERIOD: Duration = Duration::from_secs(2);

pub async fn run(objects: &Objects) -> Infallible {
    let Some(mover) = Mover::new(objects) else { return std::future::pending().await };
    tokio::select! {
        never = every(PERIOD, "moving logs to the object store", || mover.move_logs()) => never,
        never = every(PERIOD, "moving artifacts to the object store", || mover.move_blobs()) => never,
        never = every(PERIOD, "moving restored bytes to the object store", || mover.move_restored()) => never,
        never = every(PERIOD, "deleting objects", || mover.delete_loose()) => never,
    }
}
