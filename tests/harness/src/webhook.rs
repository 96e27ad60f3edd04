//! A receiver of webhooks on loopback, which can be made to fail.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub struct Webhook {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    failures: usize,
    received: Vec<(String, Value)>,
}

impl Webhook {
    /// It answers 503 to its first `failures` requests.
    pub async fn start(failures: usize) -> Self {
        let state = Arc::new(Mutex::new(State { failures, ..State::default() }));
        let shared = state.clone();
        let receive = move |headers: HeaderMap, Json(body): Json<Value>| async move {
            let mut state = shared.lock().unwrap();
            state.received.push((headers["idempotency-key"].to_str().unwrap().to_owned(), body));
            if state.received.len() <= state.failures {
                StatusCode::SERVICE_UNAVAILABLE
            } else {
                StatusCode::NO_CONTENT
            }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let server = async { axum::serve(listener, Router::new().route("/hook", post(receive))).await.unwrap() };
        Self { url, state, _server: AbortOnDropHandle::new(tokio::spawn(server)) }
    }

    /// Each request's idempotency key and body.
    pub fn received(&self) -> Vec<(String, Value)> {
        self.state.lock().unwrap().received.clone()
    }
}
