//! One connection to whichever of the control plane's replicas answers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tonic::{service::interceptor::InterceptedService, transport::Endpoint};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::{
    keeper::{Held, Keeper},
    problem::{Kind, Problem},
    telemetry::Propagate,
    tls::{self, Connection},
};

/// The head start that an address has over the next, as in RFC 8305.
const STAGGER: Duration = Duration::from_millis(250);

const DIAL_TIMEOUT: Duration = Duration::from_secs(8);

pub struct Replicas {
    keeper: Arc<Keeper>,
    addresses: Arc<[Address]>,
    /// Where the next dial begins.
    first: Arc<AtomicUsize>,
    open: Mutex<Option<Arc<Open>>>,
    dialling: tokio::sync::Mutex<()>,
}

struct Address {
    text: String,
    endpoint: Endpoint,
}

struct Open {
    index: usize,
    connection: Connection,
    ready: bool,
    /// What it was opened with.
    held: Arc<Held>,
}

impl Replicas {
    pub(crate) fn new(keeper: Arc<Keeper>) -> Result<Self, Problem> {
        let servers = &keeper.held().credentials.servers;
        if servers.is_empty() {
            return Err(Problem::invalid("no server address is known"));
        }
        let address = |text: &String| Ok(Address { text: text.clone(), endpoint: tls::endpoint(text)? });
        let addresses = servers.iter().map(address).collect::<Result<_, Problem>>()?;
        Ok(Self {
            keeper,
            addresses,
            first: Arc::default(),
            open: Mutex::default(),
            dialling: tokio::sync::Mutex::default(),
        })
    }

    /// Begins at an address that `name` picks, and not at the first, so that a fleet spreads over the replicas.
    #[must_use]
    pub fn spread_by(self, name: &str) -> Self {
        let hash = usize::from_str_radix(&crate::digest::sha256(name.as_bytes())[..8], 16).unwrap_or_default();
        self.first.store(hash % self.addresses.len(), Ordering::Relaxed);
        self
    }

    /// A connection of its own, which prefers the replica that this one has last reached.
    #[must_use]
    pub fn sibling(&self) -> Self {
        let (keeper, addresses, first) = (self.keeper.clone(), self.addresses.clone(), self.first.clone());
        Self { keeper, addresses, first, open: Mutex::default(), dialling: tokio::sync::Mutex::default() }
    }

    /// Whoever keeps a connection for long runs its [`Keeper::keep_fresh`].
    pub fn keeper(&self) -> &Arc<Keeper> {
        &self.keeper
    }

    /// The open connection, or a new one.
    pub async fn connection(&self) -> Result<Connection, Problem> {
        Ok(self.reach().await?.connection.clone())
    }

    /// Makes one try. After a passing fault, the next begins at another address.
    pub async fn call<T, F>(&self, call: impl FnOnce(Connection) -> F) -> Result<T, Problem>
    where
        F: Future<Output = Result<T, Problem>>,
    {
        let used = self.reach().await?;
        let outcome = call(used.connection.clone()).await;
        if outcome.as_ref().is_err_and(|problem| problem.kind.is_transient()) {
            // Another call may have replaced the connection already.
            self.leave(|open| Arc::ptr_eq(open, &used));
        }
        outcome
    }

    /// Gives up the open connection, and tries its address last.
    pub fn move_on(&self) {
        self.leave(|_| true);
    }

    fn leave(&self, failed: impl FnOnce(&mut Arc<Open>) -> bool) {
        if let Some(left) = self.open.lock().take_if(failed) {
            self.first.store(left.index + 1, Ordering::Relaxed);
        }
    }

    async fn reach(&self) -> Result<Arc<Open>, Problem> {
        let _turn = self.dialling.lock().await;
        let held = self.keeper.usable().await?;
        // Calls that are under way on an older certificate's connection go on until that expires.
        if let Some(open) = self.open.lock().clone().filter(|open| Arc::ptr_eq(&open.held, &held)) {
            return Ok(open);
        }
        let open = Arc::new(self.race(&held).await?);
        self.first.store(open.index, Ordering::Relaxed);
        Ok(self.open.lock().insert(open).clone())
    }

    /// Ends with the first replica that is ready, or once each address has had a try. A replica that is
    /// not ready is then better than none, since its answer to a call names the cause.
    async fn race(&self, held: &Arc<Held>) -> Result<Open, Problem> {
        let (count, first) = (self.addresses.len(), self.first.load(Ordering::Relaxed));
        let mut untried = (0..count).map(|step| (first + step) % count);
        let mut outcomes: Vec<_> = (0..count).map(|_| None).collect();
        let dial = async |index, pause: Option<Duration>| {
            if let Some(pause) = pause {
                sleep(pause).await;
            }
            (index, self.dial(index, held).await)
        };
        let mut dials = FuturesUnordered::new();
        while outcomes.iter().any(Option::is_none) {
            dials.extend(untried.next().map(|index| dial(index, None)));
            match timeout(STAGGER, dials.next()).await {
                Ok(Some((_, Ok(open)))) if open.ready => return Ok(open),
                Ok(Some((index, outcome))) => {
                    outcomes[index] = Some(outcome);
                    // It may come back while another address hangs.
                    dials.push(dial(index, Some(STAGGER)));
                }
                Ok(None) | Err(_) => {}
            }
        }
        outcomes.rotate_left(first % count);
        let mut problems = Vec::new();
        for outcome in outcomes.into_iter().flatten() {
            match outcome {
                Ok(open) => return Ok(open),
                Err(problem) => problems.push(problem),
            }
        }
        Err(together(problems))
    }

    async fn dial(&self, index: usize, held: &Arc<Held>) -> Result<Open, Problem> {
        let Address { text, endpoint } = &self.addresses[index];
        let dial = async {
            let endpoint = tls::secure(endpoint, &held.credentials)?;
            let channel = endpoint.connect().await.map_err(|error| Problem::from_transport(&error))?;
            let connection = InterceptedService::new(channel, Propagate);
            let ready = self.addresses.len() == 1 || is_ready(connection.clone()).await?;
            Ok(Open { index, connection, ready, held: held.clone() })
        };
        let late = |_| Err(Problem::from_transport(&std::io::Error::other("it does not answer")));
        let outcome = timeout(DIAL_TIMEOUT, dial).await.unwrap_or_else(late);
        outcome.map_err(|problem| Problem { message: format!("{text}: {problem}"), ..problem })
    }
}

/// A refusal is an answer too, such as the one to a caller who has no certificate yet.
async fn is_ready(connection: Connection) -> Result<bool, Problem> {
    match HealthClient::new(connection).check(HealthCheckRequest::default()).await.map_err(Problem::from) {
        Ok(health) => Ok(health.get_ref().status() == ServingStatus::Serving),
        Err(problem) if problem.kind.is_transient() => Err(problem),
        Err(_) => Ok(true),
    }
}

/// It passes if any of them does: one wrong address must not end a worker whose other replicas are restarting.
fn together(mut problems: Vec<Problem>) -> Problem {
    problems.sort_by(|one, other| one.message.cmp(&other.message));
    let message = problems.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; ");
    match problems.into_iter().min_by_key(|problem| !problem.kind.is_transient()) {
        Some(problem) => Problem { message, ..problem },
        None => Problem::new(Kind::CannotConnect, message),
    }
}
