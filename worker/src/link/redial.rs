//! Opening sessions, one after another, with whichever replica answers. Its waits follow the lease time.

use std::time::Duration;

use backon::BackoffBuilder;
use longshore_proto::v1::Hello;
use longshore_runtime::{
    problem::{Kind, Problem},
    replicas::Replicas,
};
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::{MAX_REDIAL_DELAY, backoff, broken, session::Session};
use crate::attempt::Worker;

/// The server's default, which serves until a welcome tells the real one.
const USUAL_LEASE_TIME: Duration = Duration::from_secs(30);

const MAX_WELCOME_WAIT: Duration = Duration::from_secs(15);

/// One outage fails in many words, such as a reset and then a refusal, and must not fill the log with them.
const WARN_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Dialler<'a> {
    worker: &'a Worker,
    replicas: Replicas,
    dials: u64,
    lease_time: Duration,
    /// The last warning of this outage.
    reported: Option<(Kind, Instant)>,
}

impl<'a> Dialler<'a> {
    pub fn new(worker: &'a Worker, replicas: Replicas) -> Self {
        Self { worker, replicas, dials: 0, lease_time: USUAL_LEASE_TIME, reported: None }
    }

    /// Tries until a replica welcomes the worker or turns it away.
    pub async fn open(&mut self, hello: impl Fn() -> Hello) -> Result<Session, Problem> {
        // Half of a lease is gone by the time that a frozen replica is given up.
        let mut wait = (self.lease_time / 6).min(MAX_WELCOME_WAIT);
        let mut delays = backoff().with_max_delay(MAX_REDIAL_DELAY.min(self.lease_time / 12)).build();
        let mut pause = self.dials > 0;
        loop {
            if std::mem::replace(&mut pause, true) {
                sleep(delays.next().unwrap_or(MAX_REDIAL_DELAY)).await;
            }
            self.dials += 1;
            let (dial, hello, wait) = (self.dials, &hello, &mut wait);
            let greet = |connection| async move {
                timeout(*wait, Session::open(connection, Hello { dial, ..hello() })).await.unwrap_or_else(|_| {
                    // A server that is merely slow must get through in the end.
                    *wait = (*wait * 2).min(MAX_WELCOME_WAIT);
                    Err(broken("the server did not answer the hello"))
                })
            };
            match self.replicas.call(greet).await {
                Ok(session) => {
                    (self.lease_time, self.reported) = (session.lease_time, None);
                    return Ok(session);
                }
                Err(problem) => self.failed(problem)?,
            }
        }
    }

    /// Gives the problem back if no other dial can get past it.
    pub fn failed(&mut self, problem: Problem) -> Result<(), Problem> {
        if !problem.kind.is_transient()
            && problem.kind != Kind::Failed
            && !self.replicas.keeper().may_be_mended(&problem)
        {
            return Err(problem);
        }
        if self.reported.is_some_and(|(kind, at)| kind == problem.kind && at.elapsed() < WARN_AGAIN_AFTER) {
            debug!("redialling: {problem}");
        } else {
            warn!("redialling: {problem}");
            self.reported = Some((problem.kind, Instant::now()));
        }
        self.worker.metrics.redial();
        self.replicas.move_on();
        Ok(())
    }
}
