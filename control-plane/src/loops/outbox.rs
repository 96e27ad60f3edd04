//! Delivering the outbox: at least once, with backoff, and a dead letter in the end.

use std::{convert::Infallible, sync::Arc, time::Duration};

use longshore_rules::{task::Effect, text};
use longshore_runtime::telemetry;
use reqwest::{Client, redirect::Policy};
use tokio::{sync::OnceCell, task::JoinSet};
use tracing::Instrument;

use super::Loops;
use crate::{
    error::Result,
    signals::Topic,
    store::{
        self,
        outbox::{Claimed, Settlement},
    },
};

const IN_FLIGHT: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a try and its settlement. After a crash, the item is due again this much later.
const CLAIM: Duration = Duration::from_secs(15);
/// With the default delay, the last try is about an hour after the first.
const TRIES: u32 = 13;

/// Items are tried side by side, so a slow receiver holds others up only once it fills every place.
pub async fn deliver(loops: &Loops) -> Infallible {
    let client = Arc::new(OnceCell::new());
    let mut owed = loops.signals.subscribe(Topic::Outbox);
    let mut in_flight = JoinSet::new();
    loop {
        let room = IN_FLIGHT - in_flight.len();
        match async { store::outbox::claim(&loops.store.get().await?, Effect::Webhook, room, CLAIM).await }.await {
            Ok(items) => {
                for item in items {
                    in_flight.spawn(try_once(loops.clone(), client.clone(), item));
                }
            }
            Err(error) => tracing::debug!("cannot claim from the outbox: {error}"),
        }
        tokio::select! {
            Some(settled) = in_flight.join_next() => if let Ok(Err(error)) = settled {
                tracing::warn!("cannot record a delivery: {error}");
            },
            () = owed.woken() => {}
            () = tokio::time::sleep(loops.retry_poll()) => {}
        }
    }
}

async fn try_once(loops: Loops, client: Arc<OnceCell<Client>>, item: Claimed) -> Result<()> {
    let tried = async {
        let record = store::task::get(&loops.store.get().await?, item.task).await?;
        let span = tracing::info_span!("outbox.deliver", task = record.machine.number.0, tries = item.tries);
        telemetry::continue_trace(&span, record.traceparent.as_deref().unwrap_or_default());
        post(&client, record.settings.repo.webhook.as_deref().unwrap_or_default(), &item).instrument(span).await
    };
    let settlement = match tried.await.map_err(|error| text::line(&format!("{error:#}"), 500)) {
        Ok(()) => Settlement::Delivered,
        Err(error) if item.tries >= TRIES => {
            tracing::error!(key = item.key, "gave up on a webhook: {error}");
            Settlement::Dead { error }
        }
        Err(error) => Settlement::Retry { error, after: loops.retry_delay * 2u32.pow(item.tries - 1) },
    };
    store::outbox::settle(&loops.store.get().await?, &item, settlement).await
}

async fn post(client: &OnceCell<Client>, url: &str, item: &Claimed) -> anyhow::Result<()> {
    // Made on first use, since it loads the system's certificates.
    let client =
        client.get_or_try_init(async || Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build()).await?;
    let request = client.post(url).header("idempotency-key", &item.key).json(&item.payload);
    // A webhook's URL is often its secret.
    let status = request.send().await.map_err(reqwest::Error::without_url)?.status();
    anyhow::ensure!(status.is_success(), "the receiver answered {status}");
    Ok(())
}
