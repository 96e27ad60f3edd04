//! A connection's requests, counted in Postgres for all replicas together.

use std::time::Duration;

use longshore_forge::{Budget, Error, Usage};

use crate::store::{self, Store, connection::Account};

/// How much of the hour's requests may be sent at once.
const BURST: Duration = Duration::from_mins(15);
/// Once none is left, this much is saved up first. Single requests would let no reading of a pull request finish.
const REFILL: Duration = Duration::from_mins(5);

pub struct SharedBudget {
    pub store: Store,
    pub connection: String,
    /// Of the connection's settings. Under another token or budget, the count starts afresh.
    pub tag: String,
    pub per_hour: u32,
}

impl SharedBudget {
    fn account(&self) -> Account<'_> {
        Account { connection: &self.connection, tag: &self.tag, cost: Duration::from_hours(1) / self.per_hour }
    }
}

#[tonic::async_trait]
impl Budget for SharedBudget {
    async fn take(&self) -> longshore_forge::Result<()> {
        let taken = async { store::connection::take(&self.store.get().await?, &self.account(), BURST, REFILL).await };
        match taken.await {
            Ok(None) => Ok(()),
            Ok(Some(wait)) => Err(Error::RateLimited { wait }),
            Err(error) => Err(Error::Transient(format!("the request was not sent, since {error}"))),
        }
    }

    async fn settle(&self, usage: Usage) {
        if usage == Usage::default() {
            return;
        }
        let Usage { free, pause } = usage;
        if let Some(pause) = pause {
            tracing::warn!(connection = self.connection, "the forge asks for a pause of {} s", pause.as_secs());
        }
        let settled = async { store::connection::settle(&self.store.get().await?, &self.account(), free, pause).await };
        if let Err(error) = settled.await {
            tracing::warn!(connection = self.connection, "cannot record what the forge said of its limit: {error}");
        }
    }
}
