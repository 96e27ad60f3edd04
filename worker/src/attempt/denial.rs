//! What becomes of an attempt whose model's server refuses it.

use std::{future::pending, time::Duration};

use longshore_proto::v1::{AgentStep, Failure, FailureKind};
use tokio::time::{Instant, timeout};

use super::Attempt;
use crate::{
    adapter,
    disk::blocking,
    fault::Fault,
    gateway::{Denial, Pass},
};

/// The result says the same, so a server that is slow to listen holds it up no longer than this.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
const CREDENTIALS_HINT: &str = "check the agent's `--key-secret`, or else the worker's own key or login";

/// Waits for a refusal after which the program must not run on, since it might sleep for hours in silence.
pub async fn final_one(pass: Option<&Pass>) -> Fault {
    match pass {
        Some(pass) => failure(&pass.denials().final_one().await).into(),
        None => pending().await,
    }
}

/// How a run has failed, given what the program or its supervisor says and what the gateway last saw.
pub fn judge(own: Option<Failure>, seen: Option<Denial>) -> Option<Failure> {
    use FailureKind::*;
    let Some(seen) = seen else { return own };
    let gateways = failure(&seen);
    match own {
        Some(own) if own.kind == gateways.kind => {
            let retry_after = gateways.retry_after.or(own.retry_after);
            Some(Failure { retry_after, of_account: gateways.of_account, ..own })
        }
        Some(own) if matches!(own.kind(), AgentFailed | Idle) => Some(gateways),
        Some(own) if !matches!(own.kind(), RateLimit | UsageLimit | NoCredit | ModelUnavailable) => Some(own),
        // A program that exits with 0 at its limit has not done the work.
        own => seen.is_final.then_some(gateways).or(own),
    }
}

fn failure(denial: &Denial) -> Failure {
    let wait = denial.until.map(|until| until.saturating_duration_since(Instant::now()));
    Failure {
        retry_after: wait.and_then(|wait| wait.try_into().ok()),
        of_account: Some(denial.of_account),
        ..adapter::reported("the agent", denial.kind, &denial.words, CREDENTIALS_HINT)
    }
}

impl Attempt<'_> {
    /// Tells the server at once, since saving the edits can take long enough for it to start other tasks on the account.
    pub(super) async fn report_refusal(&self, step: &AgentStep, failure: &mut Failure) {
        use FailureKind::*;
        if !matches!(failure.kind(), BadCredentials | NoCredit | RateLimit | UsageLimit | ModelUnavailable) {
            return;
        }
        let kind = step.kind.clone();
        failure.usual_auth = blocking(move || adapter::usual_auth(&kind)).await.map(str::to_owned);
        self.log.redactor().text(&mut failure.message);
        self.log.redactor().text(&mut failure.hint);
        let _ = timeout(REPORT_TIMEOUT, self.worker.bulk.report_refusal(&self.lease.attempt_id, failure.clone())).await;
    }
}
