//! A manager's calls to the control plane: they come as gRPC with a token, and go on with the worker's certificate.

use std::{convert::Infallible, sync::Arc};

use hyper::{
    Request, Response,
    body::Incoming,
    header::{CONTENT_TYPE, TE},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use longshore_runtime::{
    manager::{self, ATTEMPT_HEADER},
    problem::{Kind, Problem},
    replicas::Replicas,
};
use subtle::ConstantTimeEq;
use tokio::net::TcpStream;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::Shared;

/// On one connection.
const MAX_CALLS: u32 = 32;

pub struct Mandate {
    pub token: String,
    pub attempt_id: String,
    /// A connection of its own, so that an agent can hold up no log or checkpoint.
    pub replicas: Replicas,
}

/// The calls are passed on until this is dropped.
pub struct Mandated(pub(super) Arc<Shared>);

impl Drop for Mandated {
    fn drop(&mut self) {
        *self.0.mandate.lock() = None;
    }
}

/// Whether the connection opens as HTTP/2 does. All else that a gateway serves is HTTP/1.
pub async fn is_calling(shared: &Shared, connection: &TcpStream) -> bool {
    let (is_expected, mut start) = (shared.mandate.lock().is_some(), [0; 3]);
    is_expected && connection.peek(&mut start).await.is_ok() && start == *b"PRI"
}

pub async fn serve(shared: Arc<Shared>, connection: TcpStream) {
    let service = service_fn(move |request| answer(shared.clone(), request));
    let mut server = http2::Builder::new(TokioExecutor::new());
    let _ = server.max_concurrent_streams(MAX_CALLS).serve_connection(TokioIo::new(connection), service).await;
}

async fn answer(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
    let token = request.uri().host().unwrap_or_default().as_bytes();
    let mandate = shared.mandate.lock().clone().filter(|mandate| mandate.token.as_bytes().ct_eq(token).into());
    let answer = match mandate {
        Some(mandate) => pass_on(&shared, &mandate, request).await,
        None => Err(Problem::new(Kind::NotAuthenticated, "the gateway does not know this token")),
    };
    Ok(answer.unwrap_or_else(|problem| Status::from(problem).into_http()))
}

async fn pass_on(shared: &Shared, mandate: &Mandate, request: Request<Incoming>) -> Result<Response<Body>, Problem> {
    let path = request.uri().path().to_owned();
    // Some calls, such as the renewal of a certificate, go by the worker's certificate alone.
    if manager::reach(&path).is_none() {
        shared.notes.once(&format!("the gateway refused the manager's call {path:.100}")).await;
        return Err(manager::refusal());
    }
    let head = Request::post(path).header(CONTENT_TYPE, "application/grpc").header(TE, "trailers");
    let request = head.header(ATTEMPT_HEADER, &mandate.attempt_id).body(Body::new(request.into_body()));
    let request = request.map_err(|error| Problem::failed(format!("the gateway cannot pass the call on: {error}")))?;
    let send = |connection: longshore_runtime::tls::Connection| async move {
        connection.oneshot(request).await.map_err(|error| Problem::from_transport(&error))
    };
    Ok(mandate.replicas.call(send).await?.map(Body::new))
}
