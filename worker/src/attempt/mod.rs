//! One lease, from its arrival to its result. An attempt gathers evidence and judges nothing.

mod agent;
mod capture;
mod checks;
mod limit;
mod outputs;
mod push;
mod repos;
mod selection;
mod shell;
mod start;
mod workspace;

use std::{path::PathBuf, sync::Arc};

use longshore_proto::v1::{AttemptResult, FailureKind, Lease, Source, lease::Step};
use longshore_runtime::{telemetry::continue_trace, word::Word};
use tracing::{Instrument, Span, field, info, info_span};

use self::start::Start;
pub use self::{limit::Limit, repos::Repos};
use crate::{
    fault::Fault,
    link::{Bulk, Log},
    metrics::Metrics,
    sandbox::Sandbox,
};

/// What all attempts share.
pub struct Worker {
    pub sandbox: Sandbox,
    pub bulk: Bulk,
    pub repos: Repos,
    pub transient: PathBuf,
    pub metrics: Metrics,
}

struct Attempt<'a> {
    worker: &'a Worker,
    lease: &'a Lease,
    source: &'a Source,
    limit: &'a Limit,
    log: Log,
}

/// Ends once the server has the attempt's log and artifacts, so that the result can follow them.
pub async fn run(worker: Arc<Worker>, lease: Lease, limit: Arc<Limit>) -> AttemptResult {
    let step = match lease.step {
        Some(Step::Agent(_)) => "agent",
        Some(Step::Command(_)) => "command",
        Some(Step::Push(_)) => "push",
        None => "unknown",
    };
    let (task, stage) = (lease.task_number, lease.stage.as_str());
    let span = info_span!(
        parent: None,
        "attempt",
        task,
        stage,
        step,
        attempt.id = lease.attempt_id,
        result = field::Empty,
        otel.status_code = field::Empty
    );
    continue_trace(&span, &lease.traceparent);

    let (log, delivery) = Log::open(&worker.bulk, &lease.attempt_id, &worker.transient);
    let source = lease.source.clone().unwrap_or_default();
    let attempt = Attempt { worker: &worker, lease: &lease, source: &source, limit: &limit, log };
    let work = async {
        let result = attempt.result().await;
        // A failure's message can quote the repo's code, so only its kind reaches telemetry.
        let kind = result.failure.as_ref().map(|failure| failure.kind());
        let ending = kind.map_or("ok".to_owned(), Word::word);
        Span::current().record("result", ending.as_str()).record("otel.status_code", kind.map(|_| "ERROR"));
        info!(task, stage, result = ending, "attempt ended");
        worker.metrics.attempt(step, ending, limit.began().elapsed());
        result
    };
    async { tokio::join!(work, delivery).0 }.instrument(span).await
}

impl Attempt<'_> {
    async fn result(self) -> AttemptResult {
        let mut result = AttemptResult { attempt_id: self.lease.attempt_id.clone(), ..AttemptResult::default() };
        if let Err(fault) = self.perform(&mut result).await {
            self.log.note(&fault).await;
            result.failure = Some(fault.0);
        }
        result
    }

    /// What is in `result` when this fails still counts.
    async fn perform(&self, result: &mut AttemptResult) -> Result<(), Fault> {
        let step = self.lease.step.as_ref().ok_or_else(|| {
            Fault::new(FailureKind::WorkerFault, "this worker does not know the lease's step")
                .hint("upgrade the worker")
        })?;
        let start = self.limit.within(Start::fetch(self)).instrument(info_span!("git.fetch")).await?;
        result.base = Some(start.reported_base());
        match step {
            Step::Agent(step) => agent::run(self, &start, step, &mut result.evidence).await,
            Step::Command(step) => checks::run(self, &start, step, &mut result.evidence).await,
            Step::Push(step) => self.limit.within(push::run(self, &start, step, &mut result.evidence)).await,
        }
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
