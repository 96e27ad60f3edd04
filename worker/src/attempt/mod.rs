//! One lease, from its arrival to its result. An attempt gathers evidence and judges nothing.

mod agent;
mod budget;
mod bundle;
mod capture;
mod checkouts;
mod checkpoint;
mod checks;
mod cited;
mod contents;
mod conversation;
mod converse;
mod denial;
mod guard;
mod heads;
mod inputs;
mod limit;
mod manager;
mod messages;
mod network;
mod outputs;
mod patterns;
mod progress;
mod pty;
mod push;
mod repos;
mod review;
mod secrets;
mod services;
mod shell;
mod start;
mod sync;
mod watchdog;
mod watches;
mod workspace;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::OptionFuture};
use longshore_proto::v1::{AttemptResult, FailureKind, Lease, Source, attempt_result::Evidence, lease::Step};
use longshore_runtime::{problem::Problem, telemetry::continue_trace, word::Word};
use tokio::sync::OnceCell;
use tracing::{Instrument, Span, field, info, info_span};

pub use self::{conversation::Recent, heads::Heads, limit::Limit, pty::last_word, repos::Repos};
use self::{network::Networks, start::Start};
use crate::{
    fault::Fault,
    gateway::Uplink,
    git::{Author, Credential, Stamp},
    link::{Bulk, Log, Parcel, Spool},
    metrics::Metrics,
    sandbox::{Caps, Sandbox},
};

/// What all attempts share.
pub struct Worker {
    pub sandbox: Sandbox,
    pub caps: Arc<Caps>,
    pub uplink: Arc<Uplink>,
    pub bulk: Bulk,
    pub repos: Repos,
    pub heads: Heads,
    pub conversations: Recent,
    pub transient: PathBuf,
    /// Where work goes that the server will not take.
    pub kept: PathBuf,
    pub checkpoint_interval: Duration,
    pub metrics: Metrics,
}

struct Attempt<'a> {
    worker: &'a Worker,
    lease: &'a Lease,
    source: &'a Source,
    limit: &'a Limit,
    spool: &'a Spool,
    /// It goes with the result.
    parcel: &'a Parcel,
    log: Log,
    networks: Networks,
    credential: OnceCell<Option<Credential>>,
}

/// It is a part of the task's trace.
pub fn span(lease: &Lease) -> Span {
    let span = info_span!(
        parent: None,
        "attempt",
        task = lease.task_number,
        stage = lease.stage.as_str(),
        step = step_name(lease),
        attempt.id = lease.attempt_id,
        result = field::Empty,
        otel.status_code = field::Empty
    );
    continue_trace(&span, &lease.traceparent);
    span
}

/// Runs within its [`span`]. All that it has for the server goes to the spool.
pub async fn run(
    worker: &Worker,
    lease: &Lease,
    limit: &Limit,
    spool: &Spool,
    parcel: &Parcel,
    log: Log,
) -> AttemptResult {
    let source = lease.source.clone().unwrap_or_default();
    let (networks, credential) = (Networks::new(log.clone()), OnceCell::new());
    let result =
        Attempt { worker, lease, source: &source, limit, spool, parcel, log, networks, credential }.result().await;
    // A failure's message can quote the repo's code, so only its kind reaches telemetry.
    let kind = result.failure.as_ref().map(|failure| failure.kind());
    let ending = kind.map_or("ok".to_owned(), Word::word);
    Span::current().record("result", ending.as_str()).record("otel.status_code", kind.map(|_| "ERROR"));
    info!(task = lease.task_number, stage = lease.stage.as_str(), result = ending, "attempt ended");
    worker.metrics.attempt(step_name(lease), ending, limit.began().elapsed());
    result
}

fn step_name(lease: &Lease) -> &'static str {
    match lease.step {
        Some(Step::Agent(_)) => "agent",
        Some(Step::Command(_)) => "command",
        Some(Step::Push(_)) => "push",
        Some(Step::Sync(_)) => "sync",
        None => "unknown",
    }
}

impl Attempt<'_> {
    async fn result(self) -> AttemptResult {
        let mut result = AttemptResult { attempt_id: self.lease.attempt_id.clone(), ..AttemptResult::default() };
        if let Err(fault) = self.perform(&mut result).await {
            self.log.note(fault.for_the_log()).await;
            result.failure = Some(fault.0);
        }
        self.log.redactor().result(&mut result);
        result
    }

    /// What is in `result` when this fails still counts.
    async fn perform(&self, result: &mut AttemptResult) -> Result<(), Fault> {
        let step = self.lease.step.as_ref().ok_or_else(|| {
            Fault::new(FailureKind::WorkerFault, "this worker does not know the lease's step")
                .hint("upgrade the worker")
        })?;
        self.limit.within(Box::pin(self.learn_to_redact())).await?;
        let runs_programs = !matches!(step, Step::Push(_) | Step::Sync(_));
        if runs_programs && self.source.fork && !self.worker.sandbox.confines() {
            return Err(Fault::new(FailureKind::WorkerFault, "a fork's code runs only on a worker with a sandbox")
                .hint("connect a worker that has bubblewrap"));
        }
        // The network is made while the worktree is. What needs it reports a failure.
        let network = OptionFuture::from(runs_programs.then(|| Box::pin(self.gateway())));
        tokio::join!(network, self.take_step(step, result).boxed()).1
    }

    async fn take_step(&self, step: &Step, result: &mut AttemptResult) -> Result<(), Fault> {
        let start = self.limit.within(Box::pin(Start::fetch(self))).instrument(info_span!("git.fetch")).await?;
        result.base = Some(start.reported_base());
        let done = match step {
            Step::Agent(step) => agent::run(self, &start, step, &mut result.evidence).await,
            Step::Command(step) => checks::run(self, &start, step, &mut result.evidence).await,
            Step::Push(step) => self.limit.within(push::run(self, &start, step, &mut result.evidence)).await,
            Step::Sync(step) => self.limit.within(sync::run(self, &start, step, &mut result.evidence).boxed()).await,
        };
        let new = if let Some(Evidence::Agent(agent)) = &result.evidence { agent.work.as_ref() } else { None };
        self.worker.heads.hand_on(self, &start, new).await;
        done
    }

    /// Fetches a file that the lease names. It waits out an outage, so it belongs within the limit.
    async fn download(&self, sha256: &str, to: &Path) -> Result<(), Problem> {
        self.worker.bulk.download(&self.lease.attempt_id, sha256, to).await
    }

    fn stamp(&self, author: Author, subject: &str) -> Stamp {
        let mut subject = subject.to_owned();
        self.log.redactor().text(&mut subject);
        Stamp { task_id: self.lease.task_id.clone(), author, subject }
    }

    /// The variables that tell an agent or a check which attempt it is in.
    fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("LONGSHORE_TASK", self.lease.task_number.to_string()),
            ("LONGSHORE_STAGE", self.lease.stage.clone()),
            ("LONGSHORE_ATTEMPT", self.lease.attempt_number.to_string()),
        ]
    }
}
