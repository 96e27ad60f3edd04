//! The backstop for webhooks: one cheap request for a hundred pull requests, and a look only at those that changed.

use std::{convert::Infallible, time::Duration};

use longshore_rules::pull::POLLED_AT_ONCE;
use tokio::task::JoinSet;

use super::{
    look::{self, link},
    tick,
};
use crate::{
    error::Result,
    loops::Loops,
    signals::Topic,
    store::{self, poll::Poll},
};

/// A repo has one under way, or a few where its forge hangs until a request's time is up.
const MOST_POLLS: usize = 1024;

pub async fn run(loops: &Loops) -> Infallible {
    let (mut polls, mut woken) = (JoinSet::new(), loops.signals.subscribe(Topic::Pulls));
    loop {
        let (soon, hold, room) = (loops.pace.soon(), loops.pace.0.max(loops.lease_time), MOST_POLLS - polls.len());
        match async { store::poll::claim(&loops.store.get().await?, soon, hold, room).await }.await {
            Ok(due) => due.into_iter().for_each(|poll| drop(polls.spawn(poll_once(loops.clone(), poll)))),
            Err(error) => tracing::debug!("cannot claim a poll of pull requests: {error}"),
        }
        tokio::select! {
            Some(ended) = polls.join_next() => if let Ok(Err(error)) = ended {
                tracing::warn!("cannot record a poll of pull requests: {error}");
            },
            () = woken.woken() => {}
            () = tokio::time::sleep(tick(loops)) => {}
        }
    }
}

async fn poll_once(loops: Loops, poll: Poll) -> Result<()> {
    let compared = compare(&loops, &poll).await;
    let db = loops.store.get().await?;
    let (changed, after) = match compared {
        Ok((changed, all_requests)) => {
            let quiet_for = if changed { Duration::ZERO } else { poll.quiet_for };
            let requests = (poll.numbers.len() as u32).div_ceil(POLLED_AT_ONCE);
            (changed, loops.pace.next_poll(quiet_for, requests, all_requests))
        }
        Err(failure) => {
            tracing::debug!(repo = poll.repo, "a poll of pull requests failed: {failure}");
            store::poll::probe(&db, &poll.repo).await?;
            (false, loops.pace.0)
        }
    };
    if changed {
        loops.signals.send(Topic::Pulls);
    }
    store::poll::schedule(&db, &poll.repo, after, changed).await
}

/// Whether anything has changed, and how many requests a poll of the whole connection takes.
async fn compare(loops: &Loops, poll: &Poll) -> look::Result<(bool, u32)> {
    let (repo, linked) = link(loops, &poll.repo).await?;
    let pulses = linked.client.pulses(&poll.numbers).await?;
    let settings = serde_json::json!([repo.auto_merge, repo.pull_requests]).to_string();
    let db = loops.store.get().await?;
    let changed = store::poll::compare(&db, poll, &pulses, &settings).await?;
    Ok((changed, store::poll::requests_on(&db, &linked.connection).await?))
}
