//! The gRPC services, one file a noun. [`Api::call`] authorises every call but enrolment, renewal and a replica's
//! relay of a terminal.

mod access;
mod admission;
mod agent;
mod artifact;
mod audit;
mod batch;
mod budget;
mod config;
mod contract;
mod demand;
mod enqueue;
mod enqueue_many;
mod evidence;
mod feed;
mod handed_in;
mod identity;
mod inbox;
mod inbox_view;
mod judged_view;
mod lease;
mod lease_forge;
mod lease_secrets;
mod ledger;
mod log;
mod log_source;
mod log_tail;
mod manager;
mod observed;
mod orders;
mod outbox;
mod place;
mod preview;
mod progress_view;
mod pull;
mod purge;
mod queue;
mod recent;
mod refusal;
mod rehearsal;
mod relatives;
mod resource;
mod roster;
mod schedule;
mod scorecard;
mod secret;
mod server;
mod session;
mod status;
mod task;
mod task_change;
mod task_edit;
mod task_view;
mod task_wait;
mod terminal;
mod ticket;
mod upload;
mod user;
mod web;
mod worker;

use std::{ops::Deref, sync::Arc, time::Duration};

use access::Access;
pub use access::{Caller, RateLimit};
pub use enqueue_many::Item;
use longshore_rules::{
    ids::AttemptId,
    task::{Lease, Task},
};
use longshore_runtime::{problem::Problem, shutdown::CancellationToken};
pub use roster::Roster;
pub use server::serve;
pub use terminal::{Terminals, Whereabouts};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::TaskTracker;
use tonic::{Response, Status};

use crate::{
    engine::Engine,
    error::{Error, Result},
    forges::Forges,
    identity::{Callers, Door, Pools, ServerDir, ServerTls},
    objects::Objects,
    secrets::Secrets,
    signals::Signals,
    store::{Store, crowd::Crowd},
};

type Answer<T> = Result<Response<T>, Status>;
type Feed<T> = ReceiverStream<Result<T, Status>>;

#[derive(Clone)]
pub struct Api(Arc<Parts>);

pub struct Parts {
    pub store: Store,
    pub crowd: Crowd,
    pub objects: Objects,
    pub engine: Engine,
    pub secrets: Arc<Secrets>,
    pub forges: Forges,
    pub dir: Arc<ServerDir>,
    pub tls: Arc<ServerTls>,
    pub door: Door,
    pub pools: Arc<Pools>,
    pub signals: Arc<Signals>,
    /// How people can tell this replica from the others.
    pub replica: String,
    pub lease_time: Duration,
    pub retry_delay: Duration,
    /// Owns the tasks that feed streams.
    pub streams: TaskTracker,
    pub shutdown: CancellationToken,
    pub callers: Callers,
    pub rate_limit: RateLimit,
    pub terminals: Terminals,
    pub roster: recent::Recent<Roster>,
    pub edition: recent::Recent<admission::Edition>,
}

/// The sending end of a feed.
struct Sink<T>(mpsc::Sender<Result<T, Status>>);

impl Deref for Api {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Api {
    pub fn new(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }

    /// A stream that `produce` fills, until its reader leaves or is revoked, or the server stops. A slow reader holds up only its own
    /// producer, which must therefore keep no connection to Postgres while it sends.
    fn feed<T: Send + 'static, F>(&self, caller: Caller, produce: impl FnOnce(Self, Sink<T>) -> F) -> Feed<T>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(2);
        let (producer, api) = (produce(self.clone(), Sink(sender.clone())), self.clone());
        self.streams.spawn(async move {
            let ended = tokio::select! {
                ended = producer => ended,
                () = sender.closed() => Ok(()),
                lapse = api.lapse_of(&caller) => Err(lapse),
                () = api.shutdown.cancelled() => Err(Error::stopping()),
            };
            if let Err(error) = ended {
                let _ = sender.send(Err(error.into())).await;
            }
        });
        receiver.into()
    }
}

impl<T> Sink<T> {
    async fn send(&self, item: T) {
        // Once the reader is gone, the producer is dropped.
        let _ = self.0.send(Ok(item)).await;
    }
}

/// The lease that a worker says it holds.
fn claimed_lease(worker: &str, attempt_id: &str) -> Result<Lease> {
    let attempt = attempt_id.parse().map_err(|_| Problem::invalid(format!("{attempt_id:?} is not an attempt's id")))?;
    Ok(Lease { attempt: AttemptId(attempt), worker: worker.to_owned() })
}

fn lease_is_over() -> Error {
    Problem::wrong_state("the attempt's lease is over, or was never this worker's").into()
}

fn check_attempt(task: &Task, wanted: Option<u32>) -> Result<()> {
    let Some(index) = wanted.filter(|index| !(1..=task.attempt_count()).contains(index)) else { return Ok(()) };
    let number = task.number;
    let hint = format!("`longshore task get {number}` lists its attempts");
    Err(Problem::not_found(format!("{number} has no attempt {index}")).hint(hint).into())
}

fn duration(what: &str, wire: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    Ok(wire
        .map(Duration::try_from)
        .transpose()
        .map_err(|error| Problem::invalid(format!("{what} is invalid: {error}")))?)
}

/// For a filter, within what Postgres can subtract from today.
fn age(wire: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    Ok(duration("the age", wire)?.map(|age| age.min(Duration::from_secs(100 * 365 * 24 * 3600))))
}

fn page_size(limit: u32) -> Result<u32> {
    match limit {
        0 => Ok(100),
        1..=1000 => Ok(limit),
        _ => Err(Problem::invalid(format!("a page holds at most 1000 items, not {limit}")).into()),
    }
}

/// Refuses text that Postgres could not even compare.
fn storable<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    if text.contains('\0') { Err(Problem::invalid(format!("{what} holds a NUL character")).into()) } else { Ok(text) }
}
