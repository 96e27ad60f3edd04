//! `worker gc`.

use std::time::Duration;

use clap::Args;
use futures::{StreamExt, stream};
use indicatif::HumanBytes;
use longshore_proto::v1::{
    CollectGarbageRequest, CollectOptions, Garbage, Leftover, worker_service_client::WorkerServiceClient,
};

use crate::{
    Result,
    command::{Exit, Session},
    link::{ANSWER_TIMEOUT, Link, idempotency_key},
    output::{
        Progress,
        table::{Cell, table},
        text,
    },
    rpc, values,
};

/// How long the server waits for a worker.
const COLLECT_TIME: Duration = Duration::from_secs(300);
const AT_ONCE: usize = 16;

#[derive(Args)]
pub struct Gc {
    /// As `worker list` shows them [default: every connected worker]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Delete what can be fetched or built again; without it, nothing is deleted
    #[arg(long)]
    prune: bool,
    /// Only what was last used at least this long ago, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    older_than: Option<Duration>,
    /// With --prune, also delete work that exists nowhere else
    #[arg(long, requires = "prune")]
    force: bool,
}

impl Gc {
    pub async fn run(self, session: &Session, link: &Link) -> Result<Exit> {
        let Self { mut names, prune, older_than, force } = self;
        if names.is_empty() {
            names = super::list(link).await?.into_iter().filter(|it| it.connected).map(|it| it.name).collect();
        }
        if names.is_empty() {
            session.output.note("No worker is connected");
        } else if prune && force {
            session.confirm(&format!("delete work that exists nowhere else, on {}", names.join(", ")))?;
        }
        let options = Some(CollectOptions { prune, older_than: older_than.map(values::wire_duration), force });
        let collect = |name| {
            let request = CollectGarbageRequest { name, options, idempotency_key: idempotency_key() };
            link.call_slow(COLLECT_TIME + ANSWER_TIMEOUT, rpc!(WorkerServiceClient::collect_garbage, request))
        };
        let progress = Progress::start(&session.output, "asking the workers");
        let results: Vec<_> = stream::iter(names).map(collect).buffered(AT_ONCE).collect().await;
        drop(progress);
        let left: Vec<_> = results.iter().flatten().flat_map(|it| &it.leftovers).filter(|it| !it.removed).collect();
        let advice = match (prune, left.iter().any(|it| it.only_copy)) {
            (false, _) if !left.is_empty() => Some("Nothing was deleted; --prune deletes all but what is an only copy"),
            (true, true) if !force => Some("Work that exists nowhere else was kept; --force deletes that too"),
            _ => None,
        };
        let exit = session.report_each(stream::iter(results), true, report).await?;
        advice.inspect(|advice| session.output.note(advice));
        Ok(exit)
    }
}

fn report(Garbage { worker, leftovers }: &Garbage) -> String {
    let name = text::paint(text::STRONG, &text::line(worker));
    if leftovers.is_empty() {
        return format!("{name}: nothing to delete");
    }
    let total = |removed| HumanBytes(leftovers.iter().filter(|it| it.removed == removed).map(|it| it.bytes).sum());
    let rows = table(["KIND", "SIZE", "UNUSED", "STATE", "OF", "PATH"], leftovers.iter().map(row));
    format!("{name}: {} deleted, {} left\n{rows}", total(true), total(false))
}

fn row(leftover: &Leftover) -> [Cell; 6] {
    let state = match leftover {
        Leftover { removed: true, .. } => Cell::styled(text::GOOD, "deleted"),
        Leftover { only_copy: true, .. } => Cell::styled(text::NOTICE, "only copy"),
        _ => "can go".into(),
    };
    [
        (&leftover.kind).into(),
        HumanBytes(leftover.bytes).to_string().into(),
        text::span(leftover.age_seconds as f64).into(),
        state,
        (&leftover.name).into(),
        (&leftover.path).into(),
    ]
}
