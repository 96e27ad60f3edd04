//! Carrying wake-ups between replicas. A notifying transaction holds a lock on the whole of Postgres through its
//! commit, so these go in transactions of their own, a few at a time.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    signals::{Signals, Topic},
    store::{Store, relay::Relay},
};

/// The least time between two sends. What comes in between goes with the next.
const COALESCE: Duration = Duration::from_millis(10);
const PING: Duration = Duration::from_secs(5);
/// Keeps a payload under the 8,000 bytes that Postgres takes.
const TOPICS_A_PAYLOAD: usize = 60;

/// Ends only when the connection is lost.
pub async fn run(store: &Store, signals: &Signals) -> Result<()> {
    let (relay, payloads) = Relay::connect(store).await?;
    let own = Uuid::new_v4().to_string();
    let receive = async {
        let mut payloads = pin!(payloads);
        while let Some(payload) = payloads.next().await.transpose()? {
            // A newer replica may have topics that this one does not know.
            let topics = payload.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok());
            topics.take_while(|_| !payload.starts_with(&own)).for_each(|topic: Topic| signals.wake(&topic));
        }
        Err(Error::not_ready("Postgres closed the connection"))
    };
    let send = async {
        relay.listen().await?;
        signals.wake_all();
        loop {
            match timeout(PING, signals.outgoing()).await {
                Ok(topics) => relay.notify(&encode(&own, &topics)).await?,
                Err(_) => relay.listen().await?,
            }
            sleep(COALESCE).await;
        }
    };
    tokio::select! {
        lost = receive => lost,
        lost = send => lost,
    }
}

fn encode(sender: &str, topics: &[Topic]) -> Vec<String> {
    let line = |payload: String, topic: &Topic| format!("{payload}\n{}", serde_json::json!(topic));
    topics.chunks(TOPICS_A_PAYLOAD).map(|topics| topics.iter().fold(sender.to_owned(), line)).collect()
}
