//! `outbox`.

use std::time::Duration;

use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ChangeOutboxItemRequest, ClaimOutboxItemRequest, CompleteOutboxItemRequest, FailOutboxItemRequest, OutboxItem,
    outbox_service_client::OutboxServiceClient, scope::Only,
};

use super::{Exit, Session, queue};
use crate::{
    Result, link,
    output::{
        table::{Cell, fields, table},
        task, text,
    },
    rpc, values,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum OutboxCommand {
    /// List the oldest 1,000 items that are pending or given up
    List,
    /// Take a notice for a program of yours to deliver; exits 3 if none is due
    Claim {
        /// As `outbox list` shows it [default: the one that has been due for longest]
        id: Option<i64>,
        /// Only one for this destination of a project's `notify`
        #[arg(long, value_name = "NAME")]
        to: Option<String>,
        /// How long the claim lasts, at most a day [default: 5m]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Option<Duration>,
    },
    /// Record that a claimed notice is delivered; exits 6 if the claim is lost
    Complete(Held),
    /// Record that a claimed notice could not be delivered, so that it is due again later
    Fail {
        #[command(flatten)]
        held: Held,
        /// What went wrong
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, default_value = "its program gave no reason")]
        error: String,
        /// When it is due again, at most in a day [default: a wait that doubles with each try]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        retry_in: Option<Duration>,
        /// Make it a dead letter at once
        #[arg(long, conflicts_with = "retry_in")]
        permanent: bool,
    },
    /// Give items that were given up a fresh set of tries
    Retry {
        /// As `outbox list` shows them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// Delete dead letters or notices, so that they are never delivered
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

#[derive(Args)]
pub struct Held {
    /// The item, as `outbox claim` gave it
    id: i64,
    /// The claim, as `outbox claim` gave it
    #[arg(long, value_name = "ID")]
    claim: String,
}

impl OutboxCommand {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let link = session.connect().await?;
        match self {
            Self::List => {
                let items = link.call(rpc!(OutboxServiceClient::list_outbox, ())).await?.items;
                session.output.list(&items, "Everything is delivered", |items| {
                    table(
                        ["ID", "KIND", "TO", "TASK", "STATE", "TRIES", "CREATED", "LAST ERROR"],
                        items.iter().map(row),
                    )
                })?;
                Ok(Exit::SUCCESS)
            }
            Self::Claim { id, to: destination, ttl } => {
                let (idempotency_key, ttl) = (link::idempotency_key(), ttl.map(values::wire_duration));
                let request = ClaimOutboxItemRequest { idempotency_key, id, destination, ttl };
                let item = link.call(rpc!(OutboxServiceClient::claim_outbox_item, request)).await?;
                session.output.show(&item, claimed).map(|()| Exit::SUCCESS)
            }
            Self::Complete(Held { id, claim }) => {
                let request = CompleteOutboxItemRequest { idempotency_key: link::idempotency_key(), id, claim };
                let item = link.call(rpc!(OutboxServiceClient::complete_outbox_item, request)).await?;
                session.output.show(&item, standing).map(|()| Exit::SUCCESS)
            }
            Self::Fail { held: Held { id, claim }, error, retry_in, permanent } => {
                let (idempotency_key, retry_in) = (link::idempotency_key(), retry_in.map(values::wire_duration));
                let request = FailOutboxItemRequest { idempotency_key, id, claim, error, retry_in, permanent };
                let item = link.call(rpc!(OutboxServiceClient::fail_outbox_item, request)).await?;
                session.output.show(&item, standing).map(|()| Exit::SUCCESS)
            }
            Self::Retry { ids } => {
                let retry = async |&id: &i64| {
                    let request = ChangeOutboxItemRequest { idempotency_key: link::idempotency_key(), id };
                    link.call(rpc!(OutboxServiceClient::retry_outbox_item, request)).await
                };
                session.change_each(&ids, retry, standing).await
            }
            Self::Drop { ids } => {
                session.confirm(&format!("drop {} for good", text::count(ids.len(), "item")))?;
                let drop = async |&id: &i64| {
                    let request = ChangeOutboxItemRequest { idempotency_key: link::idempotency_key(), id };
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

fn standing(item: &OutboxItem) -> String {
    format!("Item {} is {}", item.id, text::line(&item.state))
}

fn claimed(item: &OutboxItem) -> String {
    fields([
        ("item", item.id.to_string().into()),
        ("claim", item.claim().into()),
        ("until", text::time(item.due_at).into()),
        ("to", item.destination().into()),
        ("key", (&item.key).into()),
        ("payload", item.payload.as_ref().map_or("", |json| &json.text).into()),
    ])
}

fn row(item: &OutboxItem) -> [Cell; 8] {
    [
        item.id.to_string().into(),
        (&item.kind).into(),
        item.destination().into(),
        item.task.map_or_else(|| format!("schedule {}", item.schedule()), task::name).into(),
        Cell::styled(if item.state == "dead" { text::BAD } else { text::PLAIN }, &item.state),
        item.tries.to_string().into(),
        text::ago(item.created_at).into(),
        item.last_error().into(),
    ]
}
