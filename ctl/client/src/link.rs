//! Calls to the control plane, and what happens when they fail on the way.

use std::{convert::Infallible, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::future::join_all;
use longshore_proto::v1::{DeploymentStatus, status_service_client::StatusServiceClient};
use longshore_runtime::{
    credentials::Credentials,
    manager,
    problem::{Kind, Problem},
    replicas::Replicas,
    tls::Connection,
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Response, Status};

use crate::Result;

/// How long a call is repeated after a passing fault: enough for a server to restart.
pub const BRIEFLY: Duration = Duration::from_secs(8);

/// How long a stream waits for its server to come back: as long as agents go on working without one.
pub const THROUGH_AN_OUTAGE: Duration = Duration::from_secs(600);

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// A page of tasks with long summaries outgrows gRPC's default of 4 MiB.
pub const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// `rpc!(TaskServiceClient::get_task, request)` is what [`Link::call`] takes: it sends a copy of the request each
/// time that it is called.
#[macro_export]
macro_rules! rpc {
    ($client:ident :: $method:ident, $request:expr) => {{
        let request = $request;
        move |connection| {
            let request = ::std::clone::Clone::clone(&request);
            let mut client = $client::new(connection).max_decoding_message_size($crate::link::MAX_RESPONSE_BYTES);
            async move { client.$method(request).await }
        }
    }};
}

/// Names one write, however often it has to be sent.
pub fn idempotency_key() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// What a generated client's method gives.
pub trait Answer<T>: Future<Output = Result<Response<T>, Status>> {}

impl<T, F: Future<Output = Result<Response<T>, Status>>> Answer<T> for F {}

/// Asks at each of the addresses, once and with no failover. A problem names its address.
pub async fn try_each(credentials: &Credentials) -> Vec<Result<(Link, DeploymentStatus)>> {
    let ask = async |server: &String| {
        let link = Link::connect(Credentials { servers: vec![server.clone()], ..credentials.clone() }).await?;
        let status = link.call_once(rpc!(StatusServiceClient::get_status, ())).await;
        Ok((link, status.map_err(|problem| Problem { message: format!("{server}: {problem}"), ..problem })?))
    };
    join_all(credentials.servers.iter().map(ask)).await
}

pub struct Link(Way);

enum Way {
    Direct {
        replicas: Replicas,
        /// A command may follow a task for longer than a certificate lasts.
        _renewals: AbortOnDropHandle<Infallible>,
    },
    /// From a manager's sandbox, which holds no certificate.
    Gateway(Connection),
}

impl Link {
    /// Makes one try at each address, so that a deployment that is not running is reported at once.
    pub async fn connect(credentials: Credentials) -> Result<Self> {
        let replicas = credentials.replicas()?;
        replicas.connection().await?;
        let keeper = replicas.keeper().clone();
        // The present certificate is still good, so the command goes on and the next one tries again.
        let _ = keeper.refresh().await;
        let renewals = tokio::spawn(async move { keeper.keep_fresh().await });
        Ok(Self(Way::Direct { replicas, _renewals: AbortOnDropHandle::new(renewals) }))
    }

    /// `gateway` is the value of [`manager::GATEWAY_VARIABLE`].
    pub fn through(gateway: &str) -> Result<Self> {
        Ok(Self(Way::Gateway(manager::connection(gateway)?)))
    }

    pub fn is_a_managers(&self) -> bool {
        matches!(self.0, Way::Gateway(_))
    }

    pub fn credentials(&self) -> Credentials {
        match &self.0 {
            Way::Direct { replicas, .. } => replicas.keeper().held().credentials.clone(),
            Way::Gateway(_) => Credentials::default(),
        }
    }

    /// Sends a request until it is answered, or for [`BRIEFLY`].
    pub async fn call<T, F: Answer<T>>(&self, rpc: impl Fn(Connection) -> F) -> Result<T> {
        self.repeat(BRIEFLY, ANSWER_TIMEOUT, rpc).await
    }

    /// For a command that waits anyway.
    pub async fn call_patiently<T, F: Answer<T>>(&self, rpc: impl Fn(Connection) -> F) -> Result<T> {
        self.repeat(THROUGH_AN_OUTAGE, ANSWER_TIMEOUT, rpc).await
    }

    /// For a request whose answer may take as long as `limit`.
    pub async fn call_slow<T, F: Answer<T>>(&self, limit: Duration, rpc: impl Fn(Connection) -> F) -> Result<T> {
        self.repeat(BRIEFLY, limit, rpc).await
    }

    pub async fn call_once<T, F: Answer<T>>(&self, rpc: impl FnOnce(Connection) -> F) -> Result<T> {
        self.send(ANSWER_TIMEOUT, rpc).await
    }

    async fn repeat<T, F: Answer<T>>(
        &self,
        patience: Duration,
        limit: Duration,
        rpc: impl Fn(Connection) -> F,
    ) -> Result<T> {
        let mut patience = Patience::new(patience);
        loop {
            match self.send(limit, &rpc).await {
                Ok(answer) => return Ok(answer),
                Err(problem) => patience.pause(problem).await?,
            }
        }
    }

    async fn send<T, F: Answer<T>>(&self, limit: Duration, rpc: impl FnOnce(Connection) -> F) -> Result<T> {
        let late = |_| {
            Problem::new(Kind::NotReady, format!("the server did not answer in {} s", limit.as_secs()))
                .hint("look at its log and at its database")
        };
        let call = async |connection| Ok(timeout(limit, rpc(connection)).await.map_err(late)??.into_inner());
        match &self.0 {
            Way::Direct { replicas, .. } => replicas.call(call).await,
            Way::Gateway(connection) => call(connection.clone()).await,
        }
    }

    /// After a stream has broken: returns when it is time to try again, at another address if there is one, or gives
    /// the problem back when that is of no use.
    pub async fn recover(&self, problem: Problem, patience: &mut Patience) -> Result<()> {
        if let Way::Direct { replicas, .. } = &self.0 {
            replicas.move_on();
        }
        patience.pause(problem).await
    }
}

/// The pauses between tries, and their bound.
pub struct Patience {
    limit: Duration,
    /// When the present run of faults began, and the pauses that are left.
    trouble: Option<(Instant, backon::ExponentialBackoff)>,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self { limit, trouble: None }
    }

    /// The server has answered: the next fault starts a new count, with this limit.
    pub fn renew(&mut self, limit: Duration) {
        *self = Self::new(limit);
    }

    pub async fn pause(&mut self, problem: Problem) -> Result<()> {
        let (since, pauses) = self.trouble.get_or_insert_with(|| {
            let pauses = ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(50))
                .with_max_delay(Duration::from_secs(1))
                .with_jitter()
                .without_max_times();
            (Instant::now(), pauses.build())
        });
        match pauses.next() {
            Some(pause) if problem.kind.is_transient() && since.elapsed() < self.limit => {
                sleep(pause).await;
                Ok(())
            }
            _ => Err(problem),
        }
    }
}
