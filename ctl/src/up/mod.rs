//! `up` and `down`: a whole deployment on one machine.
//!
//! One supervisor process runs Postgres, the control plane and a worker as its children. If it is killed they go on
//! working, and the next `up` or `down` finds them by what the kernel knows of them, never by a stored process id.

mod address;
mod agents;
mod database;
mod deployment;
mod detach;
mod folder;
pub mod lock;
mod log;
mod options;
mod part;
pub mod poll;
mod postgres;
mod supervisor;

pub use agents::Agents;
use clap::Args;
pub use database::Database;
pub use detach::detach;
pub use folder::{Folder, Memory, Place, Running, SERVER, SUPERVISOR};
use longshore_client::{
    Result,
    command::Session,
    contexts::{Contexts, LOCAL},
    output::{
        Output, Progress,
        table::{Cell, fields},
    },
};
use longshore_runtime::problem::Problem;
pub use options::{Options, Sandbox};
pub use postgres::Postgres;
use serde_json::json;
use supervisor::Started;
pub use supervisor::{leftovers, program, stop_supervisor};

#[derive(Args)]
pub struct Up {
    /// Run in the background, and return once it is ready
    #[arg(long, short)]
    detach: bool,
    /// Be the background process: read the options from stdin, and report on stdout
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    options: Options,
}

impl Up {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (folder, output) = (Folder::locate()?, &session.output);
        if self.detached {
            return detach::serve(&folder, output).await;
        }
        let options = self.options.resolved()?;
        if self.detach {
            let started = detach(&folder, &options, output).await?;
            if started.already && options != Options::default() && folder.complete(options)? != folder.options()? {
                output.warn(
                    "it keeps the options that it was started with",
                    Some("`longshore down` first to change them"),
                );
            }
            return announce(output, &folder, &started, "`longshore down` stops it");
        }
        let progress = Progress::start(output, "starting");
        supervisor::run(&folder, options, Place::Foreground, output, move |started| {
            drop(progress);
            if started.already {
                let (server, pid) = (started.running.address(), started.running.pid);
                return Err(Problem::wrong_state(format!("Longshore is already up at {server}, as process {pid}"))
                    .hint("`longshore down` stops it"));
            }
            announce(output, &Folder::locate()?, &started, "Ctrl-C stops it")
        })
        .await
    }
}

fn announce(output: &Output, folder: &Folder, started: &Started, how_to_stop: &str) -> Result<()> {
    let Started { running: running @ Running { server, shared_at, pid, slots, .. }, already } = started;
    let (data, logs) = (folder.root().to_string_lossy(), folder.logs());
    let logs = logs.to_string_lossy();
    output.either(
        || {
            Ok(json!({
                "server": server, "context": LOCAL, "pid": pid, "slots": slots, "data": data, "logs": logs,
                "already_running": already, "shared_at": shared_at,
            }))
        },
        || {
            let already = if *already { "already " } else { "" };
            let facts =
                fields([("slots", Cell::from(slots.to_string())), ("data", (&data).into()), ("logs", (&logs).into())]);
            format!("Longshore is {already}up at {}; {how_to_stop}\n{facts}", running.address())
        },
    )?;
    if let Some(current) = Contexts::open()?.current()?.filter(|current| current != LOCAL) {
        let hint = format!("add `--context {LOCAL}`, or run `longshore context use {LOCAL}`");
        output.warn(&format!("commands still go to the context {current}"), Some(&hint));
    }
    Ok(())
}

pub async fn down(output: &Output) -> Result<()> {
    let progress = Progress::start(output, "stopping");
    let stopped = supervisor::stop(&Folder::locate()?).await?;
    drop(progress);
    let human = if stopped { "Longshore is down; its data stays" } else { "Longshore was not up" };
    output.either(|| Ok(json!({"stopped": stopped})), || human.to_owned())
}
