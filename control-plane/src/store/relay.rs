//! A connection of its own for LISTEN and NOTIFY, which the pool's connections would swallow.

use futures::{Stream, StreamExt, stream};
use tokio_postgres::{AsyncMessage, Client};

use super::{Store, TIMEOUT};
use crate::error::{Error, Result};

pub struct Relay(Client);

impl Relay {
    /// The stream has every payload, this replica's own too. The relay works only while the stream is polled.
    pub async fn connect(store: &Store) -> Result<(Self, impl Stream<Item = Result<String>> + use<>)> {
        let (client, mut connection) = in_time(store.config.connect(store.tls.clone())).await?;
        let payloads =
            stream::poll_fn(move |context| connection.poll_message(context)).filter_map(
                async |message| match message {
                    Ok(AsyncMessage::Notification(notification)) => Some(Ok(notification.payload().to_owned())),
                    Ok(_) => None,
                    Err(error) => Some(Err(error.into())),
                },
            );
        Ok((Self(client), payloads))
    }

    /// Repeating it is harmless, and shows that the connection lives.
    pub async fn listen(&self) -> Result<()> {
        in_time(self.0.batch_execute("LISTEN longshore")).await
    }

    pub async fn notify(&self, payloads: &[String]) -> Result<()> {
        let sql = "SELECT pg_notify('longshore', payload) FROM unnest($1::text[]) payload";
        in_time(self.0.query_typed(sql, &[(&payloads, tokio_postgres::types::Type::TEXT_ARRAY)])).await.map(drop)
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    Ok(tokio::time::timeout(TIMEOUT, work).await.map_err(|_| Error::not_ready("Postgres did not answer in time"))??)
}
