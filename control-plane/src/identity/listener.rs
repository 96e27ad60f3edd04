//! Accepting TLS connections, so that a slow handshake holds up no other.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use tokio::{
    io,
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_stream::wrappers::TcpListenerStream;
use tokio_util::task::AbortOnDropHandle;

pub use super::connection::Connection;
use super::{ServerTls, Source};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const CONCURRENT_HANDSHAKES: usize = 1024;

pub fn accept(socket: TcpListener, tls: Arc<ServerTls>) -> impl Stream<Item = Result<Connection, Infallible>> {
    TcpListenerStream::new(socket)
        .filter_map(async |accepted| {
            if let Err(error) = &accepted {
                // Out of file descriptors, most likely, which accepting again at once would not cure.
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
            accepted.ok()
        })
        .map(move |socket| {
            AbortOnDropHandle::new(tokio::spawn(timeout(HANDSHAKE_TIMEOUT, handshake(tls.clone(), socket))))
        })
        .buffer_unordered(CONCURRENT_HANDSHAKES)
        .filter_map(async |joined| joined.ok()?.ok()?.map(Ok))
}

async fn handshake(tls: Arc<ServerTls>, socket: TcpStream) -> Option<Connection> {
    socket.set_nodelay(true).ok()?;
    match TlsAcceptor::from(tls.config()).accept(socket).into_fallible().await {
        Ok(stream) => Some(Connection::new(stream, matches!(tls.source(), Source::Outside(_)))),
        Err((error, mut socket)) => {
            tracing::debug!("a TLS handshake failed: {error}");
            // Closing with unread bytes resets the connection, and the client would never see the alert that says why.
            let _ = io::copy(&mut socket, &mut io::sink()).await;
            None
        }
    }
}
