//! The one way out of a sandbox's network: an HTTP server in the worker that listens on that network's loopback.
//!
//! A request for a path is a model call, which `model` passes on with the real key. Any other is a request to a
//! proxy, which `proxy` serves where `rules` let `dial` connect. A manager's gRPC goes to `manager`.

mod address;
mod denial;
mod dial;
mod manager;
mod metered;
mod model;
mod notes;
mod proxy;
mod route;
mod rules;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    convert::Infallible,
    env, io,
    net::{self, SocketAddr},
    sync::Arc,
    time::Duration,
};

use hyper::{Request, StatusCode, body::Incoming, header::CONTENT_TYPE, server::conn::http1, service::service_fn};
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use parking_lot::Mutex;
use reqwest::Body;
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::sleep,
};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::{
    denial::{Denial, Denials},
    manager::{Mandate, Mandated},
    notes::Notes,
    route::{Api, OWN_LOGIN_HEADER, Route},
    rules::{Policy, Target},
};
use crate::{
    meter::Meter,
    sandbox::{Launch, Network},
};

/// Further ones wait, so that one attempt cannot use up the worker's files.
const MAX_CONNECTIONS: usize = 256;
const WANTED_FILES: u64 = 65_536;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";

type Response = hyper::Response<Body>;

/// The worker's way to other machines, which all its gateways share.
pub struct Uplink {
    /// A machine without certificates has none, and can still run agents that call no model.
    models: reqwest::Result<reqwest::Client>,
    proxies: Matcher,
}

impl Uplink {
    /// It heeds the worker's `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
    pub fn from_env() -> Arc<Self> {
        // A connection takes two files.
        longshore_runtime::files::allow_open(WANTED_FILES);
        Arc::new(Self { models: model::client(reqwest::Client::builder()), proxies: Matcher::from_env() })
    }

    /// It ignores the machine's proxies.
    #[cfg(test)]
    pub fn through(proxies: Matcher) -> Arc<Self> {
        Arc::new(Self { models: model::client(reqwest::Client::builder().no_proxy()), proxies })
    }
}

/// Dropping it closes the listener and every connection.
pub struct Gateway {
    shared: Arc<Shared>,
    address: SocketAddr,
    /// Unset on a worker without a sandbox.
    network: Option<Network>,
    _open: DropGuard,
}

struct Shared {
    uplink: Arc<Uplink>,
    /// Unset where every user of the machine can reach the listener. Then it is no proxy.
    policy: Option<Policy>,
    notes: Notes,
    admitted: Mutex<Option<Arc<Admitted>>>,
    mandate: Mutex<Option<Arc<Mandate>>>,
    reached: Mutex<BTreeSet<Target>>,
    closed: CancellationToken,
}

struct Admitted {
    token: String,
    route: Route,
    denials: Arc<Denials>,
    meter: Meter,
}

/// An agent's right to call its model, which ends when this is dropped.
pub struct Pass(Arc<Shared>, Arc<Denials>);

impl Gateway {
    pub fn open(
        uplink: Arc<Uplink>,
        (network, listener): (Option<Network>, net::TcpListener),
        policy: Option<Policy>,
        notes: Notes,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let (address, listener) = (listener.local_addr()?, TcpListener::from_std(listener)?);
        let (admitted, mandate, reached, closed) = Default::default();
        let shared = Arc::new(Shared { uplink, policy, notes, admitted, mandate, reached, closed });
        shared.spawn(shared.clone().accept(listener));
        Ok(Self { _open: shared.closed.clone().drop_guard(), shared, address, network })
    }

    /// As programs reach it.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Puts a program into the gateway's network, and points it at the proxy.
    pub fn attach(&self, launch: &mut Launch) {
        launch.network.clone_from(&self.network);
        let confined = self.network.is_some();
        if confined {
            launch.set(PROXY_VARIABLES.map(|name| (name, self.url())));
        }
        let workers = |name: &&str| env::var_os(name).filter(|_| !confined);
        let repos = |name: &&str| launch.env.get(std::ffi::OsStr::new(name)).cloned();
        let others = NO_PROXY_VARIABLES.iter().find_map(repos).or_else(|| NO_PROXY_VARIABLES.iter().find_map(workers));
        let direct = match others.as_ref().map(|others| others.to_string_lossy()).as_deref() {
            None | Some("") => OWN_LOOPBACK.to_owned(),
            // Most programs take a star for "all" only where it stands alone.
            Some("*") => "*".to_owned(),
            Some(others) => format!("{others},{OWN_LOOPBACK}"),
        };
        launch.set(NO_PROXY_VARIABLES.map(|name| (name, &direct)));
    }

    /// Model calls that bear `token` take `route`, and count on `meter`.
    pub fn admit(&self, token: String, route: Route, meter: Meter) -> Pass {
        let denials = Arc::<Denials>::default();
        meter.trace_from_here();
        *self.shared.admitted.lock() = Some(Arc::new(Admitted { denials: denials.clone(), token, route, meter }));
        Pass(self.shared.clone(), denials)
    }

    /// With the value by which a client in the sandbox finds the gateway.
    pub fn honour(&self, mandate: Mandate) -> (Mandated, String) {
        let way_in = format!("{}@{}", mandate.token, self.address);
        *self.shared.mandate.lock() = Some(Arc::new(mandate));
        (Mandated(self.shared.clone()), way_in)
    }

    /// The hosts that the proxy has connected to.
    pub fn reached(&self) -> BTreeSet<Target> {
        self.shared.reached.lock().clone()
    }
}

impl Pass {
    pub fn denials(&self) -> &Denials {
        &self.1
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        *self.0.admitted.lock() = None;
    }
}

impl Shared {
    /// The task ends with the gateway.
    fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task));
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(seat) = room.clone().acquire_owned().await {
            let Ok((connection, _)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let _ = connection.set_nodelay(true);
            self.spawn(self.clone().serve(connection, Arc::new(seat)));
        }
    }

    async fn serve(self: Arc<Self>, connection: TcpStream, seat: Arc<OwnedSemaphorePermit>) {
        if manager::is_calling(&self, &connection).await {
            return Box::pin(manager::serve(self, connection)).await;
        }
        let service = service_fn(move |request| self.clone().answer(request, seat.clone()));
        let _ = http1::Builder::new().serve_connection(TokioIo::new(connection), service).with_upgrades().await;
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        seat: Arc<OwnedSemaphorePermit>,
    ) -> Result<Response, Infallible> {
        let answer = match request.uri().authority() {
            Some(_) => proxy::serve(&self, request, seat).await,
            None => model::serve(&self, request).await,
        };
        Ok(answer.unwrap_or_else(Refusal::into_response))
    }

    /// A refusal that the task's log shows too.
    async fn noted(&self, status: StatusCode, message: String) -> Refusal {
        self.notes.once(&message).await;
        Refusal(status, message)
    }
}

/// An answer of the gateway's own.
struct Refusal(StatusCode, String);

impl Refusal {
    /// In the form that the vendors' clients show.
    fn into_response(self) -> Response {
        let error = json!({"type": "longshore_gateway", "message": self.1});
        let mut response = Response::new(format!("{}\n", json!({"type": "error", "error": error})).into());
        *response.status_mut() = self.0;
        response.headers_mut().insert(CONTENT_TYPE, hyper::header::HeaderValue::from_static("application/json"));
        response
    }
}
