//! `version`.

use longshore_proto::v1::Worker;
use longshore_runtime::problem::Problem;
use serde_json::{Value, json};

use super::{Exit, Session, worker};
use crate::{
    Result,
    contexts::Contexts,
    link,
    output::{
        table::{Cell, table},
        text::{self, NOTICE, PLAIN},
    },
};

const CLIENT: &str = env!("CARGO_PKG_VERSION");

#[derive(Default)]
struct Versions {
    /// The address and version of each replica that has answered.
    servers: Vec<(String, String)>,
    workers: Vec<Worker>,
    /// Why something is missing from those.
    problems: Vec<Problem>,
}

/// Prints what it could learn, and then why it could not learn the rest.
pub async fn run(session: &Session) -> Result<Exit> {
    let mut versions = Versions::default();
    if let Err(problem) = versions.ask(session).await {
        versions.problems.push(problem);
    }
    session.output.either(|| Ok(versions.json()), || versions.human())?;
    if let Some(warning) = versions.differences() {
        session.output.warn(&warning, Some("upgrade the older ones: servers first, then workers and clients"));
    }
    Ok(versions.problems.iter().map(|problem| session.fail(problem)).max().unwrap_or(Exit::SUCCESS))
}

impl Versions {
    async fn ask(&mut self, session: &Session) -> Result<()> {
        let Some(context) = session.context()? else {
            session.output.note("you are not logged in to any server");
            return Ok(());
        };
        let credentials = Contexts::open()?.load(&context)?;
        let mut first = None;
        for (server, answer) in credentials.servers.iter().zip(link::try_each(&credentials).await) {
            match answer {
                Ok((link, status)) => {
                    self.servers.push((server.clone(), status.version));
                    first.get_or_insert(link);
                }
                Err(problem) => self.problems.push(problem),
            }
        }
        if let Some(link) = first {
            self.workers = worker::list(&link).await?;
            // One that has only joined has not said yet.
            self.workers.retain(|worker| !worker.version.is_empty());
        }
        Ok(())
    }

    /// A worker that is away may have been upgraded since it was last heard, so it does not count.
    fn differences(&self) -> Option<String> {
        let servers = self.servers.iter().filter(|(_, version)| version != CLIENT).count();
        let workers = self.workers.iter().filter(|worker| worker.connected && worker.version != CLIENT).count();
        let counts = [(servers, "server"), (workers, "worker")].into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, noun)| text::count(count as u64, noun)).collect();
        (!counts.is_empty())
            .then(|| format!("this client's version, {CLIENT}, is not that of {}", counts.join(" and ")))
    }

    fn json(&self) -> Value {
        let server = |(url, version): &(String, String)| json!({"url": url, "version": version});
        let worker = |it: &Worker| json!({"name": it.name, "version": it.version, "connected": it.connected});
        json!({
            "client": CLIENT,
            "servers": self.servers.iter().map(server).collect::<Value>(),
            "workers": self.workers.iter().map(worker).collect::<Value>(),
            "same": (!self.servers.is_empty()).then(|| self.differences().is_none()),
        })
    }

    fn human(&self) -> String {
        let row = |part: &str, version: &str, name: &str| {
            [part.into(), Cell::styled(if version == CLIENT { PLAIN } else { NOTICE }, version), name.into()]
        };
        let servers = self.servers.iter().map(|(url, version)| row("server", version, url));
        let workers = self.workers.iter().map(|worker| {
            let away = if worker.connected { "" } else { " (not connected)" };
            row("worker", &worker.version, &format!("{}{away}", worker.name))
        });
        table(["PART", "VERSION", "NAME"], [row("client", CLIENT, "")].into_iter().chain(servers).chain(workers))
    }
}
