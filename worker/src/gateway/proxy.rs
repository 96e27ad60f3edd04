//! An HTTP proxy: tunnels for `CONNECT`, and plain requests passed on.

use std::sync::Arc;

use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::Incoming,
    client::conn::http1,
    header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION},
    upgrade,
};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use tokio::{io::copy_bidirectional_with_sizes, sync::OwnedSemaphorePermit};

use super::{
    Refusal, Response, Shared, Target,
    dial::{Line, Purpose, dial},
};

const TUNNEL_BUFFER: usize = 64 << 10;

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// `seat` is the connection's, and a tunnel keeps it.
pub async fn serve(
    shared: &Shared,
    request: Request<Incoming>,
    seat: Arc<OwnedSemaphorePermit>,
) -> Result<Response, Refusal> {
    let no_proxy = || Refusal(StatusCode::FORBIDDEN, "without a sandbox, the gateway only takes model calls".into());
    let policy = shared.policy.as_ref().ok_or_else(no_proxy)?;
    let (uri, invalid) = (request.uri(), |cause: &str| Refusal(StatusCode::BAD_REQUEST, cause.to_owned()));
    let (purpose, port) = match (request.method() == Method::CONNECT, uri.scheme_str()) {
        (true, _) => (Purpose::Tunnel, uri.port_u16()),
        (false, Some("http")) => (Purpose::PlainHttp, uri.port_u16().or(Some(80))),
        (false, _) => return Err(invalid("the gateway passes on http:// URLs; for all else, use CONNECT")),
    };
    let target = uri.host().zip(port).and_then(|(host, port)| Target::new(host, port));
    let target = target.ok_or_else(|| invalid("the request names no valid host and port"))?;

    let login_host = shared.admitted.lock().as_ref().and_then(|admitted| admitted.route.login_host.clone());
    let for_login =
        login_host.filter(|host| *host == target).map(|host| policy.clone().and_public_hosts([host].into()));
    match dial(shared, for_login.as_ref().unwrap_or(policy), &target, purpose).await? {
        Line::ToHost(mut host) if purpose == Purpose::Tunnel => {
            shared.spawn(async move {
                let _seat = seat;
                let mut program = TokioIo::new(upgrade::on(request).await.ok()?);
                copy_bidirectional_with_sizes(&mut program, &mut host, TUNNEL_BUFFER, TUNNEL_BUFFER).await.ok()
            });
            Ok(Response::default())
        }
        line => pass_on(shared, request, &target, line)
            .await
            .map_err(|error| Refusal(StatusCode::BAD_GATEWAY, format!("{target} gave no answer: {error:#}"))),
    }
}

async fn pass_on(
    shared: &Shared,
    mut request: Request<Incoming>,
    target: &Target,
    line: Line,
) -> anyhow::Result<Response> {
    // A server may host other sites than the one that was judged, so the program's own `Host` is not used.
    let authority = target.to_string();
    let authority = authority.strip_suffix(":80").unwrap_or(&authority);
    remove_hop_by_hop(request.headers_mut());
    request.headers_mut().insert(HOST, HeaderValue::from_str(authority)?);
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
    let (uri, stream) = match line {
        Line::ToHost(stream) => (path.parse()?, stream),
        Line::ToProxy(stream, credentials) => {
            let uri = format!("http://{authority}{path}").parse()?;
            request.headers_mut().extend(credentials.map(|credentials| (PROXY_AUTHORIZATION, credentials)));
            (uri, stream)
        }
    };
    *request.uri_mut() = uri;

    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    shared.spawn(connection);
    let mut response = sender.send_request(request).await?;
    remove_hop_by_hop(response.headers_mut());
    Ok(response.map(Body::wrap))
}

/// Removes the headers that describe one connection, and not the message.
pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let named: Vec<_> = lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
