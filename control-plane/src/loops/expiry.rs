//! Advancing the lease clock, and taking leases from workers that have been silent for too long.

use std::{collections::HashSet, time::Duration};

use futures::future::try_join_all;
use longshore_rules::expiry::Census;

use super::Loops;
use crate::{engine::Job, error::Result, store};

/// The most that the clock advances in one tick, however long ago the last one was.
const LONGEST_TICK: Duration = Duration::from_secs(2);

pub async fn pass(Loops { store, engine, lease_time, .. }: &Loops) -> Result<()> {
    let (db, quiet) = (store.get().await?, *lease_time / 2);
    let mut silent = store::lease::tick(&db, LONGEST_TICK.min(*lease_time / 6), quiet).await?;
    if silent.is_empty() {
        return Ok(());
    }
    let longest = silent.iter().map(|(_, silence)| *silence).max().unwrap_or_default();
    let (heard, lapsed) = store::worker::heard(&db, quiet, longest + quiet).await?;
    let holders = silent.iter().map(|(lease, _)| &lease.worker).filter(|worker| !heard.contains(*worker));
    let census = Census { silent: holders.chain(&lapsed).collect::<HashSet<_>>().len(), heard: heard.len() };
    let allowance = census.allowance(*lease_time, store::lease::since_blackout(&db, census.is_blackout()).await?);
    drop(db);

    silent.retain(|(_, silence)| *silence > allowance);
    let revocations = silent.into_iter().map(|(lease, _)| {
        tracing::warn!(worker = lease.worker, "a lease ran out");
        let cause = format!("worker {} fell silent for {}", lease.worker, humantime::format_duration(allowance));
        engine.offer(Job::Revoke { lease, cause })
    });
    try_join_all(revocations).await.map(drop)
}
