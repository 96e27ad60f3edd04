//! `audit`.

use std::time::Duration;

use clap::Args;
use longshore_proto::v1::{AuditEntry, ListAuditRequest, audit_service_client::AuditServiceClient};

use super::Session;
use crate::{
    Result,
    output::{
        table::{Cell, table},
        text,
    },
    pages, rpc, values,
};

#[derive(Args)]
pub struct Audit {
    /// Only entries from at most this long ago, such as 2d
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    since: Option<Duration>,
    /// Only what this person or worker did
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Only this task's; one that was deleted goes by its number
    #[arg(long)]
    task: Option<String>,
    /// The most entries to list [default: 50, and all with --json]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl Audit {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (link, output) = (session.connect().await?, &session.output);
        let Self { since, actor, task, limit } = self;
        let request = ListAuditRequest { since: since.map(values::wire_duration), actor, task, ..Default::default() };
        let page = async |limit, last: Option<&AuditEntry>| {
            let request = ListAuditRequest { limit, before: last.map(|entry| entry.id), ..request.clone() };
            Ok(link.call(rpc!(AuditServiceClient::list_audit, request)).await?.entries)
        };
        let (entries, more) = pages::newest(output, limit, page).await?;
        output.list(&entries, "No entries", |entries| {
            table(["TIME", "ACTOR", "ACTION", "TARGET", "RESULT", "DETAIL"], entries.iter().map(row))
        })?;
        if more {
            output.note("There are older entries; --limit N shows more");
        }
        Ok(())
    }
}

fn row(entry: &AuditEntry) -> [Cell; 6] {
    let AuditEntry { at, actor, action, target, result, detail, .. } = entry.clone();
    [text::time(at), actor, action, target, result, detail.unwrap_or_default()].map(Cell::from)
}
