//! `outbox`.

use clap::Subcommand;
use longshore_proto::v1::{
    OutboxItem, RetryOutboxItemRequest, outbox_service_client::OutboxServiceClient, scope::Only,
};

use super::{Exit, Session, queue};
use crate::{
    Result, link,
    output::{
        table::{Cell, table},
        task, text,
    },
    rpc,
};

#[derive(Subcommand)]
pub enum OutboxCommand {
    /// List the oldest 1,000 items that are pending or given up
    List,
    /// Give items that were given up a fresh set of tries
    Retry {
        /// As `outbox list` shows them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// Delete items that were given up, so that they are never delivered
    Drop {
        /// As `outbox list` shows them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// Deliver nothing until `outbox resume`; items are kept meanwhile
    Pause,
    /// Deliver again, as is needed after `server restore`
    Resume,
}

impl OutboxCommand {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let link = session.connect().await?;
        match self {
            Self::List => {
                let items = link.call(rpc!(OutboxServiceClient::list_outbox, ())).await?.items;
                session.output.list(&items, "Everything is delivered", |items| {
                    table(["ID", "KIND", "TASK", "STATE", "TRIES", "CREATED", "LAST ERROR"], items.iter().map(row))
                })?;
                Ok(Exit::SUCCESS)
            }
            Self::Retry { ids } => {
                let retry = async |&id: &i64| {
                    let request = RetryOutboxItemRequest { idempotency_key: link::idempotency_key(), id };
                    link.call(rpc!(OutboxServiceClient::retry_outbox_item, request)).await
                };
                session
                    .change_each(&ids, retry, |item| format!("Item {} is {}", item.id, text::line(&item.state)))
                    .await
            }
            Self::Drop { ids } => {
                session.confirm(&format!("drop {} for good", text::count(ids.len(), "dead letter")))?;
                let drop = async |&id: &i64| {
                    let request = RetryOutboxItemRequest { idempotency_key: link::idempotency_key(), id };
                    link.call(rpc!(OutboxServiceClient::drop_outbox_item, request)).await
                };
                session.change_each(&ids, drop, |item| format!("Dropped item {}", item.id)).await
            }
            Self::Pause => {
                queue::pause(&session.output, &link, Some(Only::Outbox(true)), false).await.map(|()| Exit::SUCCESS)
            }
            Self::Resume => {
                queue::resume(&session.output, &link, Some(Only::Outbox(true))).await.map(|()| Exit::SUCCESS)
            }
        }
    }
}

fn row(item: &OutboxItem) -> [Cell; 7] {
    [
        item.id.to_string().into(),
        (&item.kind).into(),
        task::name(item.task).into(),
        Cell::styled(if item.state == "dead" { text::BAD } else { text::PLAIN }, &item.state),
        item.tries.to_string().into(),
        text::ago(item.created_at).into(),
        item.last_error().into(),
    ]
}
