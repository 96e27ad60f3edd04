//! A private package registry on loopback, which demands a token.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::own_address;

pub struct Registry {
    /// With its port. `GET /NAME` answers `package NAME`.
    pub host: String,
    served: Arc<Mutex<Vec<String>>>,
    _server: AbortOnDropHandle<()>,
}

impl Registry {
    pub async fn start(token: &str) -> Self {
        let (served, bearer) = (Arc::<Mutex<Vec<String>>>::default(), format!("Bearer {token}"));
        let shared = served.clone();
        let serve = move |headers: HeaderMap, Path(name): Path<String>| async move {
            if headers.get("authorization").is_none_or(|given| *given != bearer) {
                return Err(StatusCode::UNAUTHORIZED);
            }
            shared.lock().unwrap().push(name.clone());
            Ok(format!("package {name}\n"))
        };
        let listener = TcpListener::bind(own_address()).await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let server = async { axum::serve(listener, Router::new().route("/{name}", get(serve))).await.unwrap() };
        Self { host, served, _server: AbortOnDropHandle::new(tokio::spawn(server)) }
    }

    /// The packages that it has handed out, in order.
    pub fn served(&self) -> Vec<String> {
        self.served.lock().unwrap().clone()
    }
}
