//! What every worker asks of Postgres all the time, in statements that they share.

use std::sync::Arc;

use deadpool_postgres::Object;
use longshore_proto::v1::{Collect, Ring};
use longshore_rules::{
    ids::{AttemptId, TaskId},
    task::Lease,
};

use super::{
    Shared, Store, collection, column,
    lease::{self, Standing},
    line,
    log::{self, IfLocked, Piece},
    worker::{self, Beat, Current},
};
use crate::error::Result;

/// A larger piece of a log is worth a statement of its own, and would hold the small ones up.
const SMALL_PIECE_BYTES: usize = 8 << 10;

pub struct Crowd {
    store: Store,
    beats: Shared<(Beat, Vec<Lease>), ()>,
    orders: Shared<(String, Vec<AttemptId>), Orders>,
    logs: Shared<Arc<Piece>, Option<TaskId>>,
}

/// What Postgres holds for one worker.
pub struct Orders {
    /// `None` for a worker that was removed.
    pub current: Option<Current>,
    pub standings: Vec<(AttemptId, Standing)>,
    pub collections: Vec<Collect>,
    /// Only for attempts that it holds, so that no ring overtakes its lease.
    pub rings: Vec<Ring>,
}

impl Crowd {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            beats: Shared::new(store, hear),
            orders: Shared::new(store, orders),
            logs: Shared::new(store, |db, pieces| async move { log::append(&*db, &pieces, IfLocked::Skip).await }),
        }
    }

    /// Also renews those of `held` that are current.
    pub async fn hear(&self, beat: Beat, held: Vec<Lease>) -> Result<()> {
        self.beats.ask((beat, held)).await
    }

    pub async fn orders(&self, worker: &str, held: Vec<AttemptId>) -> Result<Orders> {
        self.orders.ask((worker.into(), held)).await
    }

    /// As [`log::append`].
    pub async fn append(&self, piece: Piece) -> Result<Option<TaskId>> {
        let piece = Arc::new(piece);
        // One whose attempt is locked waits alone.
        if piece.chunks.iter().map(|chunk| chunk.data.0.len()).sum::<usize>() <= SMALL_PIECE_BYTES
            && let Some(task) = self.logs.ask(piece.clone()).await?
        {
            return Ok(Some(task));
        }
        Ok(log::append(&self.store.get().await?, &[piece], IfLocked::Wait).await?.pop().flatten())
    }
}

async fn hear(db: Arc<Object>, calls: Vec<(Beat, Vec<Lease>)>) -> Result<Vec<()>> {
    let (beats, held): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
    let held = held.concat();
    tokio::try_join!(lease::renew(&*db, &held), worker::hear(&*db, &beats))?;
    Ok(vec![(); beats.len()])
}

async fn orders(db: Arc<Object>, calls: Vec<(String, Vec<AttemptId>)>) -> Result<Vec<Orders>> {
    let names = column(&calls, |(name, _)| name.as_str());
    let leases: Vec<_> = calls
        .iter()
        .flat_map(|(worker, held)| held.iter().map(|&attempt| Lease { attempt, worker: worker.clone() }))
        .collect();
    let (current, standings, collections, rings) = tokio::try_join!(
        worker::current(&*db, &names),
        lease::standings(&*db, &leases),
        collection::unanswered(&*db, &names),
        line::ringing(&*db, &names),
    )?;
    let mut standings = standings.into_iter();
    let orders = calls.iter().map(|(name, held)| {
        let is_held = |ring: &Ring| held.iter().any(|attempt| attempt.0.to_string() == ring.attempt_id);
        Orders {
            current: current.get(name).cloned(),
            standings: held.iter().copied().zip(standings.by_ref()).collect(),
            collections: own(&collections, name).collect(),
            rings: own(&rings, name).filter(is_held).collect(),
        }
    });
    Ok(orders.collect())
}

fn own<T: Clone>(all: &[(String, T)], name: &str) -> impl Iterator<Item = T> {
    all.iter().filter(move |(worker, _)| worker == name).map(|(_, item)| item.clone())
}
