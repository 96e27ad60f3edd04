//! The worker's two connections to the control plane: a session for leases, and another for bulky bytes.

mod bulk;
pub mod join;
mod leases;
mod log;
mod session;
mod spool;

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use longshore_proto::v1::Hello;
use longshore_runtime::{
    credentials::Credentials,
    problem::{Kind, Problem},
};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

pub use self::{bulk::Bulk, log::Log};
use self::{leases::Leases, session::Session};
use crate::attempt::Worker;

/// How long a stopping worker takes to save its agents' edits and hand in its results.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

/// How long agents run on without a server. Their leases may have gone to others by then.
const CUT_OFF: Duration = Duration::from_secs(10 * 60);

const MAX_REDIAL_DELAY: Duration = Duration::from_secs(2);

/// Jitter keeps a fleet from redialling in step after an outage.
fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(MAX_REDIAL_DELAY)
        .with_jitter()
        .without_max_times()
}

/// Takes leases until `shutdown`, or until the server turns this worker away.
pub async fn serve(
    worker: Arc<Worker>,
    credentials: Credentials,
    hello: Hello,
    shutdown: CancellationToken,
) -> Result<(), Problem> {
    let mut leases = Leases::new(worker.clone(), shutdown.clone());
    let grace = async {
        shutdown.cancelled().await;
        sleep(SHUTDOWN_GRACE).await;
    };
    let outcome = tokio::select! {
        outcome = stay_connected(&worker, &credentials, &hello, &mut leases, &shutdown) => outcome,
        () = grace => {
            warn!("stopping with results that the server has not taken; their stages will run again");
            Ok(())
        }
    };
    leases.abandon().await;
    outcome
}

async fn stay_connected(
    worker: &Worker,
    credentials: &Credentials,
    hello: &Hello,
    leases: &mut Leases,
    shutdown: &CancellationToken,
) -> Result<(), Problem> {
    let mut delays = backoff().build();
    let mut delay = Duration::ZERO;
    let mut lost_at = Instant::now();
    let mut reported = None;
    let mut dials = 0;
    loop {
        dials += 1;
        let hello = Hello { held: leases.held(), dial: dials, ..hello.clone() };
        let dial = async {
            sleep(delay).await;
            Session::open(credentials, hello).await
        };
        let opened = tokio::select! {
            biased;
            () = shutdown.cancelled(), if leases.is_empty() => return Ok(()),
            opened = dial => opened,
        };
        let problem = match opened {
            Ok(session) => {
                info!("connected as {}", credentials.name);
                let Err(problem) = session.run(leases, shutdown).await else { return Ok(()) };
                (delays, lost_at, reported) = (backoff().build(), Instant::now(), None);
                problem
            }
            Err(problem) => problem,
        };
        if !problem.kind.is_transient() && problem.kind != Kind::Failed {
            return Err(problem);
        }
        if reported.as_ref() == Some(&problem) {
            debug!("redialling: {problem}");
        } else {
            warn!("redialling: {problem}");
        }
        reported = Some(problem);
        worker.metrics.redial();
        if lost_at.elapsed() >= CUT_OFF {
            leases.interrupt("the worker was cut off from the server for 10 minutes");
        }
        delay = delays.next().unwrap_or(MAX_REDIAL_DELAY);
    }
}
