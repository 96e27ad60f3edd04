//! `status`.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use clap::Args;
use longshore_proto::v1::{DeploymentStatus, TaskState, status_service_client::StatusServiceClient};
use longshore_runtime::word::Word;

use super::{Session, queue};
use crate::{
    Result,
    output::{
        table::{Cell, fields},
        text,
    },
    rpc,
};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Status {
    /// Show it again whenever it changes
    #[arg(long)]
    watch: bool,
}

impl Status {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (link, output) = (session.connect().await?, &session.output);
        let mut shown = link.call(rpc!(StatusServiceClient::get_status, ())).await?;
        output.show(&shown, human)?;
        while self.watch && !output.is_closed() {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let status = link.call_patiently(rpc!(StatusServiceClient::get_status, ())).await?;
            if status != shown {
                if !output.is_json() {
                    let wipe = format!("\x1b[{}F\x1b[J", human(&shown).lines().count());
                    output.bytes(if io::stdout().is_terminal() { wipe.as_bytes() } else { b"\n" })?;
                }
                output.show(&status, human)?;
                shown = status;
            }
        }
        Ok(())
    }
}

fn human(status: &DeploymentStatus) -> String {
    let in_state = |state: String| status.tasks.get(&state).filter(|&&count| count > 0).map(|n| format!("{n} {state}"));
    let tasks: Vec<_> = TaskState::all().map(Word::word).filter_map(in_state).collect();
    let mut workers =
        format!("{} connected, {} of {} busy", status.workers, status.busy_slots, text::count(status.slots, "slot"));
    for (count, why) in [(status.draining_workers, "draining"), (status.low_disk_workers, "low on disk")] {
        workers.extend((count > 0).then(|| format!("; {count} {why}")));
    }
    let outbox = format!("{} pending, {} given up", status.outbox_pending, status.outbox_dead);
    let inbox = match status.inbox {
        0 => "empty".to_owned(),
        all => format!("{}, {} for you", text::count(all, "item"), status.inbox_mine),
    };
    fields([
        ("server", format!("version {}", status.version).into()),
        (
            "paused",
            Cell::styled(text::NOTICE, status.pauses.iter().map(queue::describe).collect::<Vec<_>>().join("\n")),
        ),
        ("tasks", if tasks.is_empty() { "none unfinished".into() } else { tasks.join(", ").into() }),
        ("inbox", Cell::styled(if status.inbox_mine > 0 { text::NOTICE } else { text::PLAIN }, inbox)),
        ("workers", Cell::styled(if status.workers == 0 { text::NOTICE } else { text::PLAIN }, workers)),
        ("outbox", Cell::styled(if status.outbox_dead > 0 { text::BAD } else { text::PLAIN }, outbox)),
    ])
}
