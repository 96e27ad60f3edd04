//! What can end an attempt early: its time limit, the worker's shutdown, or the loss of its lease.

use std::{sync::OnceLock, time::Duration};

use longshore_proto::v1::FailureKind;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::fault::Fault;

pub struct Limit {
    began: Instant,
    time: Duration,
    /// Programs must end, and an agent's edits are still wanted.
    interrupted: CancellationToken,
    /// The server takes nothing more but the log.
    revoked: CancellationToken,
    reason: OnceLock<String>,
}

impl Limit {
    pub fn new(time: Option<Duration>, shutdown: &CancellationToken) -> Self {
        Self {
            began: Instant::now(),
            time: time.unwrap_or(Duration::MAX),
            interrupted: shutdown.child_token(),
            revoked: CancellationToken::new(),
            reason: OnceLock::new(),
        }
    }

    pub fn interrupt(&self, reason: &str) {
        self.reason.get_or_init(|| reason.to_owned());
        self.interrupted.cancel();
    }

    pub fn revoke(&self, reason: &str) {
        self.interrupt(reason);
        self.revoked.cancel();
    }

    /// When the lease arrived.
    pub(super) fn began(&self) -> Instant {
        self.began
    }

    /// Comes when the attempt's programs must end, with the reason.
    pub(super) async fn reached(&self) -> Fault {
        tokio::select! {
            biased;
            () = self.interrupted.cancelled() => self.interruption(),
            () = sleep(self.time.saturating_sub(self.began.elapsed())) => {
                let time = humantime::format_duration(self.time);
                Fault::new(FailureKind::TimedOut, format!("the attempt reached its time limit of {time}"))
            }
        }
    }

    /// Drops `work` when the limit is reached.
    pub(super) async fn within<T, E: Into<Fault>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, Fault> {
        tokio::select! {
            biased;
            fault = self.reached() => Err(fault),
            done = work => done.map_err(Into::into),
        }
    }

    /// Drops `work` only when the lease is lost: saving what was done goes on past the other limits.
    pub(super) async fn while_leased(&self, work: impl Future<Output = Result<(), Fault>>) -> Result<(), Fault> {
        self.revoked.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.interruption()))
    }

    fn interruption(&self) -> Fault {
        let reason = self.reason.get().map_or("the worker is shutting down", String::as_str);
        Fault::new(FailureKind::Interrupted, format!("the attempt was stopped: {reason}"))
    }
}
