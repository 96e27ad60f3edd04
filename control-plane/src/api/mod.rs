//! The gRPC services, one file a noun. Every call but enrolment goes through [`Api::call`], which authorises it.

mod artifact;
mod config;
mod enqueue;
mod evidence;
mod identity;
mod lease;
mod log;
mod orders;
mod outbox;
mod queue;
mod resource;
mod roster;
mod server;
mod session;
mod status;
mod task;
mod task_change;
mod task_view;
mod upload;
mod worker;

use std::{ops::Deref, sync::Arc, time::Duration};

use longshore_proto::v1::Principal;
use longshore_rules::{ids::AttemptId, task::Lease};
use longshore_runtime::{problem::Problem, shutdown::CancellationToken};
pub use server::serve;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::TaskTracker;
use tonic::{Request, Response, Status};

use crate::{
    engine::Engine,
    error::{Error, Result},
    identity::{Access, Callers, ServerDir},
    objects::Objects,
    signals::Signals,
    store::Store,
};

type Answer<T> = Result<Response<T>, Status>;
type Feed<T> = ReceiverStream<Result<T, Status>>;

#[derive(Clone)]
pub struct Api(Arc<Parts>);

pub struct Parts {
    pub store: Store,
    pub objects: Objects,
    pub engine: Engine,
    pub dir: ServerDir,
    pub signals: Arc<Signals>,
    /// How people can tell this replica from the others.
    pub replica: String,
    pub lease_time: Duration,
    /// Owns the tasks that feed streams.
    pub streams: TaskTracker,
    pub shutdown: CancellationToken,
    pub callers: Callers,
    pub roster: roster::Cache,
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

    async fn call<T, R, F>(
        &self,
        access: Access,
        request: Request<T>,
        handle: impl FnOnce(Principal, T) -> F,
    ) -> Answer<R>
    where
        F: Future<Output = Result<R>>,
    {
        let (metadata, extensions, message) = request.into_parts();
        let caller = self.callers.authorise(&Request::from_parts(metadata, extensions, ()), access).await?;
        Ok(Response::new(handle(caller, message).await?))
    }

    /// A stream that `produce` fills, until its reader leaves or the server stops. A slow reader holds up only its own
    /// producer, which must therefore keep no connection to Postgres while it sends.
    fn feed<T: Send + 'static, F>(&self, produce: impl FnOnce(Self, Sink<T>) -> F) -> Feed<T>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(2);
        let (producer, shutdown) = (produce(self.clone(), Sink(sender.clone())), self.shutdown.clone());
        self.streams.spawn(async move {
            let ended = tokio::select! {
                ended = producer => ended,
                () = sender.closed() => Ok(()),
                () = shutdown.cancelled() => Err(Error::stopping()),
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

fn duration(what: &str, wire: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    Ok(wire
        .map(Duration::try_from)
        .transpose()
        .map_err(|error| Problem::invalid(format!("{what} is invalid: {error}")))?)
}

/// Refuses text that Postgres could not even compare.
fn storable<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    if text.contains('\0') { Err(Problem::invalid(format!("{what} holds a NUL character")).into()) } else { Ok(text) }
}
