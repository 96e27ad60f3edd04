//! A web server on a loopback address of its own, which records what it is asked.
//!
//! The query chooses the answer: `echo` streams the body back as it arrives, `refuse` is a 401 that quotes the
//! request's headers, and `redirect` points back at the server. Any other gets a greeting.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Redirect, Response},
    serve::ListenerExt,
};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::own_address;

pub struct Site {
    pub address: SocketAddr,
    visits: Arc<Mutex<Vec<Parts>>>,
    _server: AbortOnDropHandle<()>,
}

impl Site {
    pub const GREETING: &str = "hello from the site";

    /// Its address is not 127.0.0.1, so a sandbox's programs ask the proxy for it.
    pub async fn start() -> Self {
        Self::at(own_address()).await
    }

    pub async fn at(address: SocketAddr) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let (address, visits) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<Parts>>>::default());
        let recorded = visits.clone();
        let routes = Router::new().fallback(async move |request| answer(request, address, &recorded));
        let listener = listener.tap_io(|connection| connection.set_nodelay(true).unwrap());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { address, visits, _server: AbortOnDropHandle::new(server) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn visits(&self) -> Vec<Parts> {
        self.visits.lock().unwrap().clone()
    }

    /// Such as `GET /path?query`.
    pub fn request_lines(&self) -> Vec<String> {
        self.visits().iter().map(|visit| format!("{} {}", visit.method, visit.uri)).collect()
    }
}

fn answer(request: Request, address: SocketAddr, visits: &Mutex<Vec<Parts>>) -> Response {
    let (head, body) = request.into_parts();
    visits.lock().unwrap().push(head.clone());
    match head.uri.query() {
        Some("echo") => body.into_response(),
        Some("refuse") => {
            let quoted = format!("{:?}", head.headers);
            (StatusCode::UNAUTHORIZED, [("x-refused", quoted.as_str()), ("retry-after", "7")], quoted.clone())
                .into_response()
        }
        Some("redirect") => Redirect::temporary(&format!("http://{address}/v1/messages")).into_response(),
        _ => Site::GREETING.into_response(),
    }
}
