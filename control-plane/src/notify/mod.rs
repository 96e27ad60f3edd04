//! Delivering notices from the outbox: at least once, with backoff, and a dead letter in the end.

mod endpoint;
mod slack;
mod webhook;

use std::{collections::HashMap, convert::Infallible, time::Duration};

pub use endpoint::{Endpoint, Failure};
use futures::FutureExt;
use longshore_rules::{
    notify::{self, AnyNotice, Medium},
    resource::Kind,
};
use longshore_runtime::telemetry;
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::{
    error::Result,
    forges,
    loops::Loops,
    signals::Topic,
    store::{
        self,
        connection::Account,
        notice::{self, Claimed, Settlement, Wanted},
    },
};

const IN_FLIGHT: usize = 64;
/// A lane with this many in flight gets no more, so a slow receiver holds up no other.
const AT_ONCE: usize = 4;
/// For the whole of a try.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a try and its settlement. After a crash, the notice is due again this much later.
const CLAIM: Duration = Duration::from_secs(15);
/// A lane sends this much of its budget at once, and then saves as much up.
const BURST: Duration = Duration::from_secs(5);

pub async fn deliver(loops: &Loops) -> Infallible {
    let mut owed = loops.signals.subscribe(Topic::Outbox);
    let (mut in_flight, mut lanes) = (JoinSet::new(), HashMap::new());
    loop {
        let is_full = |lane: &&String| lanes.values().filter(|other| other == lane).count() >= AT_ONCE;
        let full: Vec<String> = lanes.values().filter(is_full).cloned().collect();
        let wanted = Wanted { media: &[Medium::Slack, Medium::Webhook], but_lanes: &full, ..Wanted::default() };
        let room = AT_ONCE.min(IN_FLIGHT - in_flight.len());
        let claimed = async { notice::claim(&loops.store.get().await?, &wanted, room, CLAIM).await }.await;
        let claimed =
            claimed.inspect_err(|error| tracing::debug!("cannot claim a notice: {error}")).unwrap_or_default();
        let may_be_more = claimed.len() == AT_ONCE;
        for item in claimed {
            let lane = item.lane.clone();
            lanes.insert(in_flight.spawn(try_once(loops.clone(), item)).id(), lane);
        }
        let ended = tokio::select! {
            Some(ended) = in_flight.join_next_with_id() => Some(ended),
            () = std::future::ready(()), if may_be_more => None,
            () = owed.woken() => None,
            () = tokio::time::sleep(loops.retry_poll()) => None,
        };
        for ended in ended.into_iter().chain(std::iter::from_fn(|| in_flight.try_join_next_with_id())) {
            lanes.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
        }
    }
}

async fn try_once(loops: Loops, item: Claimed) {
    let sent =
        tokio::time::timeout(TIMEOUT, send(&loops, &item)).map(|sent| sent.unwrap_or_else(|_| Err(Failure::silence())));
    let settlement = sent.await.unwrap_or_else(|failure| {
        let wait = notify::backoff(loops.retry_delay, item.tries).filter(|_| !failure.is_final);
        if wait.is_none() {
            tracing::error!(item = item.id, destination = item.destination, "gave up on a notice: {}", failure.why);
        }
        let wait = wait.map(|wait| wait.max(failure.pause.unwrap_or_default()));
        Settlement::Failed { error: failure.why, wait, in_doubt: failure.in_doubt }
    });
    let settled: Result<_> =
        async { notice::settle(&loops.store.get().await?, item.id, item.claim, settlement).await }.await;
    if let Err(error) = settled {
        tracing::warn!("cannot record a delivery: {error}");
    }
}

/// The destination and its connection are read as they are now, so a retry goes where they were corrected to.
async fn send(loops: &Loops, item: &Claimed) -> Result<Settlement, Failure> {
    let (notice, name, db) = (item.notice()?, &item.destination, loops.store.get().await?);
    let project = notice::destinations(&db, &[notice.project()]).await?.pop();
    let Some(destination) = project.and_then(|(_, mut all)| all.remove(name)) else { return Ok(Settlement::Withdrawn) };
    let Some(via) = destination.connection(name) else { return Ok(Settlement::Withdrawn) };
    let (_, connection) =
        forges::connections(&db, Some(via)).await?.pop().ok_or_else(|| Kind::Connection.unknown(via))?;
    destination.check_connection(name, &connection)?;

    let (lane, per_hour) = (destination.lane(name), connection.requests_per_hour());
    let account = Account { connection: &lane, tag: &per_hour.to_string(), cost: Duration::from_hours(1) / per_hour };
    let burst = BURST.max(5 * account.cost);
    if let Some(wait) = store::connection::take(&db, &account, burst, burst).await? {
        return Ok(Settlement::Postponed(wait));
    }
    let (task, traceparent) = match (&notice, item.task) {
        (AnyNotice::Task(notice), Some(id)) => (Some(notice.number), store::task::get(&db, id).await?.traceparent),
        _ => (None, None),
    };
    drop(db);

    let kind = longshore_rules::text::variant_name(&destination.medium());
    let span = tracing::info_span!("outbox.deliver", task, tries = item.tries, kind);
    telemetry::continue_trace(&span, traceparent.as_deref().unwrap_or_default());
    let endpoint = Endpoint::open(&loops.forges, via, &connection).await?;
    let sent = match &destination.channel {
        Some(channel) => slack::post(&loops.store, &endpoint, channel, &lane, item, &notice).instrument(span).await,
        None => webhook::post(&endpoint, &item.key, &notice).instrument(span).await,
    };
    if let Err(Failure { pause: Some(pause), .. }) = &sent {
        store::connection::settle(&loops.store.get().await?, &account, false, Some(*pause)).await?;
    }
    sent.map(|()| Settlement::Delivered)
}
