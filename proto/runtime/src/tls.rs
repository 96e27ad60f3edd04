//! Connections to the control plane.

use std::{sync::Arc, time::Duration};

use rustls::crypto::CryptoProvider;
use tonic::{
    service::interceptor::InterceptedService,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};

use crate::{problem::Problem, telemetry::Propagate};

/// What generated clients are built on. Clones share one TCP connection, which redials by itself.
pub type Connection = InterceptedService<Channel, Propagate>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Together, how long a call can hang on a replica that has frozen or dropped off the network.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(3);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(6);

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake or a second C library")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Makes [`provider`] the one that libraries in this process use. Calling it again does nothing.
pub fn install_provider() {
    let _ = Arc::unwrap_or_clone(provider()).install_default();
}

/// Trusts `authority` (in PEM) alone.
pub(crate) fn endpoint(server: &str, authority: &str, identity: &Option<Identity>) -> Result<Endpoint, Problem> {
    let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority)).timeout(CONNECT_TIMEOUT);
    if let Some(identity) = identity {
        tls = tls.identity(identity.clone());
    }
    let invalid =
        || Problem::invalid(format!("{server:?} is not a server address")).hint("write it as https://HOST:PORT");
    let url = match server.split_once("://") {
        None => format!("https://{server}"),
        Some(("https", _)) => server.to_owned(),
        Some(_) => return Err(invalid()),
    };
    let endpoint = Endpoint::from_shared(url).map_err(|_| invalid())?;
    let host = endpoint.uri().host().ok_or_else(invalid)?.trim_matches(['[', ']']).to_owned();
    endpoint
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT)
        .keep_alive_while_idle(true)
        .tls_config(tls.domain_name(host))
        .map_err(|error| {
            let error = anyhow::Error::from(error);
            Problem::new(
                crate::problem::Kind::NotAuthenticated,
                format!("the certificate or key is unusable: {error:#}"),
            )
            .hint("join again with a new token")
        })
}
