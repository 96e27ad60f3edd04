//! Connects to a host that a program asks for, at the very address that the rules admit.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream::FuturesUnordered};
use hyper::{StatusCode, Uri, header::HeaderValue};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Intercept,
};
use tokio::{
    net::{TcpStream, lookup_host},
    time::{sleep, timeout},
};
use tower::ServiceExt;

use super::{
    Policy, Refusal, Shared, Target,
    address::{Scope, scope},
    rules::Host,
};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address is tried alone, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_REMEMBERED: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Tunnel,
    PlainHttp,
}

pub enum Line {
    ToHost(TcpStream),
    /// To the worker's own proxy, which takes the request as it is, with these credentials.
    ToProxy(TcpStream, Option<HeaderValue>),
}

enum Trouble {
    /// With the address, where the host would do but that does not.
    Forbidden(Option<IpAddr>),
    Unreachable(anyhow::Error),
}

pub async fn dial(shared: &Shared, policy: &Policy, target: &Target, purpose: Purpose) -> Result<Line, Refusal> {
    let scheme = if purpose == Purpose::Tunnel { "https" } else { "http" };
    let proxy = format!("{scheme}://{target}").parse().ok().and_then(|uri| shared.uplink.proxies.intercept(&uri));
    let line = timeout(CONNECT_TIMEOUT, connect(policy, target, purpose, proxy.as_ref())).await;
    let allow = policy.command_to_allow(target);
    let (status, message) = match line.unwrap_or_else(|late| Err(Trouble::Unreachable(late.into()))) {
        Ok(line) => {
            let mut reached = shared.reached.lock();
            if reached.len() < MAX_REMEMBERED {
                reached.insert(target.clone());
            }
            return Ok(line);
        }
        Err(Trouble::Forbidden(None)) => (StatusCode::FORBIDDEN, format!("refused {target}; allow it with {allow}")),
        Err(Trouble::Forbidden(Some(address))) => {
            let itself = policy.command_to_allow(&Target { host: Host::Address(address), port: target.port });
            let allow = if scope(address) == Scope::Metadata { itself } else { allow };
            (StatusCode::FORBIDDEN, format!("refused {target}, whose address is not public; allow it with {allow}"))
        }
        Err(Trouble::Unreachable(error)) if proxy.is_some() && !policy.names(target) => {
            let advice = format!("the worker's proxy is asked for it by name after {allow}");
            (StatusCode::BAD_GATEWAY, format!("cannot reach {target}: {error:#}; {advice}"))
        }
        Err(Trouble::Unreachable(error)) => (StatusCode::BAD_GATEWAY, format!("cannot reach {target}: {error:#}")),
    };
    Err(shared.noted(status, message).await)
}

async fn connect(
    policy: &Policy,
    target: &Target,
    purpose: Purpose,
    proxy: Option<&Intercept>,
) -> Result<Line, Trouble> {
    if !policy.considers(target) {
        return Err(Trouble::Forbidden(None));
    }
    // A proxy looks a name up for itself, so it is given only a name that may have a private address anyway.
    let line = match proxy {
        Some(proxy) if policy.names(target) && purpose == Purpose::PlainHttp => {
            to_proxy(proxy).await.map(|line| Line::ToProxy(line, proxy.basic_auth().cloned()))
        }
        Some(proxy) if policy.names(target) => tunnel(proxy, target.to_string()).await.map(Line::ToHost),
        Some(proxy) => {
            let through = async |address: SocketAddr| tunnel(proxy, address.to_string()).await;
            first(admitted(policy, target).await?, through).await.map(Line::ToHost)
        }
        None => {
            let direct = async |address| Ok(TcpStream::connect(address).await?);
            first(admitted(policy, target).await?, direct).await.map(Line::ToHost)
        }
    };
    let line = line.map_err(Trouble::Unreachable)?;
    let (Line::ToHost(stream) | Line::ToProxy(stream, _)) = &line;
    let _ = stream.set_nodelay(true);
    Ok(line)
}

async fn admitted(policy: &Policy, target: &Target) -> Result<Vec<SocketAddr>, Trouble> {
    let found: Vec<_> = match &target.host {
        Host::Address(address) => vec![(*address, target.port).into()],
        Host::Name(name) => lookup_host((name.as_str(), target.port))
            .await
            .map_err(|error| Trouble::Unreachable(error.into()))?
            .collect(),
    };
    let (admitted, refused): (Vec<_>, _) = found.into_iter().partition(|found| policy.admits(target, found.ip()));
    if admitted.is_empty() { Err(Trouble::Forbidden(refused.first().map(SocketAddr::ip))) } else { Ok(admitted) }
}

/// The first address to answer. One that stays silent holds up the next only briefly.
async fn first<F: Future<Output = anyhow::Result<TcpStream>>>(
    addresses: Vec<SocketAddr>,
    connect: impl Fn(SocketAddr) -> F,
) -> anyhow::Result<TcpStream> {
    let (mut waiting, mut tries) = (addresses.into_iter(), FuturesUnordered::new());
    loop {
        tries.extend(waiting.next().map(&connect));
        tokio::select! {
            ended = tries.next() => {
                let ended = ended.context("it has no address")?;
                if ended.is_ok() || (tries.is_empty() && waiting.len() == 0) {
                    return ended;
                }
            }
            () = sleep(HEAD_START), if waiting.len() > 0 => {}
        }
    }
}

async fn to_proxy(proxy: &Intercept) -> anyhow::Result<TcpStream> {
    let line = HttpConnector::new().oneshot(plain(proxy)?).await;
    Ok(line.context("the worker's proxy does not answer")?.into_inner())
}

async fn tunnel(proxy: &Intercept, authority: String) -> anyhow::Result<TcpStream> {
    let mut tunnel = Tunnel::new(plain(proxy)?, HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    let line = tunnel.oneshot(format!("https://{authority}").parse()?).await;
    Ok(line.context("the worker's proxy does not connect to it")?.into_inner())
}

fn plain(proxy: &Intercept) -> anyhow::Result<Uri> {
    ensure!(proxy.uri().scheme_str() == Some("http"), "the URL of the worker's proxy must start with http://");
    Ok(proxy.uri().clone())
}
