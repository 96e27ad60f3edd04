//! From a connection's certificate to a principal.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longshore_proto::v1::Principal;
use longshore_runtime::problem::{Kind, Problem};
use rustls::pki_types::CertificateDer;
use tokio::{sync::RwLock, time::Instant};
use tonic::{Request, Status};

use super::authority;
use crate::{
    error::Result,
    store::{self, Store},
};

/// How long a principal is trusted before it is looked up again.
const FRESH: Duration = Duration::from_secs(1);

/// What a connection's verified certificate says.
#[derive(Clone)]
pub struct Claim {
    pub name: String,
}

pub struct Callers {
    store: Store,
    known: RwLock<HashMap<String, (Principal, Instant)>>,
}

impl Claim {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Problem> {
        let chain: Arc<Vec<CertificateDer<'_>>> = request.peer_certs().unwrap_or_default();
        let certificate =
            chain.first().ok_or_else(|| unauthenticated("the call came without a client certificate".into()))?;
        let name = authority::principal_of(certificate);
        Ok(Self { name: name.ok_or_else(|| unauthenticated("the certificate names no principal".into()))? })
    }
}

impl Callers {
    pub fn new(store: Store) -> Self {
        Self { store, known: RwLock::default() }
    }

    /// Called for each call, and every two seconds for as long as one lasts.
    pub async fn identify(&self, Claim { name }: &Claim) -> Result<Principal> {
        if let Some((known, _)) = self.known.read().await.get(name).filter(|(_, read)| read.elapsed() < FRESH) {
            return Ok(known.clone());
        }
        let principal = store::principal::get(&self.store.get().await?, name).await?;
        let principal = principal.ok_or_else(|| unauthenticated(format!("this deployment does not know {name}")))?;
        self.known.write().await.insert(name.clone(), (principal.clone(), Instant::now()));
        Ok(principal)
    }

    pub async fn forget(&self, name: &str) {
        self.known.write().await.remove(name);
    }
}

/// An interceptor for the services that need a certificate but no role, and so no database.
pub fn require_certificate(request: Request<()>) -> Result<Request<()>, Status> {
    Claim::of(&request)?;
    Ok(request)
}

fn unauthenticated(message: String) -> Problem {
    Problem::new(Kind::NotAuthenticated, message).hint("get a token from an admin, and run `longshore login TOKEN`")
}
