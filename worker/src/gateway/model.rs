//! Model calls: the attempt's token is swapped for the real credentials, and both bodies stream through.

use std::{sync::Arc, time::Duration};

use bstr::ByteSlice;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Request, StatusCode,
    body::Incoming,
    header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue, SET_COOKIE},
};
use reqwest::{Client, ClientBuilder, redirect};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::time::timeout;

use super::{
    Admitted, Denial, Denials, OWN_LOGIN_HEADER, Refusal, Response, Route, Shared, dial::CONNECT_TIMEOUT, metered,
    proxy::remove_hop_by_hop,
};

const TOKEN_HEADERS: [&str; 4] = [OWN_LOGIN_HEADER, "x-api-key", "x-goog-api-key", "authorization"];

/// With these, a program would choose where its call goes or who pays for it.
const NOT_THE_PROGRAMS: [&str; 14] = [
    "api-key",
    "chatgpt-account-id",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "openai-organization",
    "openai-project",
    "x-forwarded-host",
    "x-goog-user-project",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

const MAX_ERROR_BYTES: usize = 256 << 10;
const ERROR_TIMEOUT: Duration = Duration::from_secs(30);

/// Hears the errors within a reply that began as a success.
#[derive(Clone)]
pub struct Listener {
    admitted: Arc<Admitted>,
    /// The refusal that the reply's beginning seemed to end.
    before: Option<Denial>,
}

impl Listener {
    pub fn hear(&self, errors: Vec<Value>) {
        for error in errors {
            let body = redacted(json!({"error": error}).to_string().into(), &self.admitted.route.secrets());
            self.admitted.denials.hear_within_reply(&body, self.before.as_ref());
        }
    }
}

/// A reply may take as long as it likes: the attempt's limits bound it.
pub fn client(builder: ClientBuilder) -> reqwest::Result<Client> {
    longshore_runtime::tls::install_provider();
    builder.redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT).build()
}

pub async fn serve(shared: &Shared, request: Request<Incoming>) -> Result<Response, Refusal> {
    let admitted = shared.admitted.lock().clone().filter(|admitted| bears(request.headers(), &admitted.token));
    let unknown = || Refusal(StatusCode::UNAUTHORIZED, "the gateway does not know this token".to_owned());
    let admitted = admitted.ok_or_else(unknown)?;
    let Admitted { route, denials, meter, .. } = &*admitted;
    denials.check()?;
    let (mut head, body) = request.into_parts();
    let Some(url) = route.url_for(&head.method, &head.uri) else {
        let message = format!("the gateway passes on only model calls, and not {} {}", head.method, head.uri.path());
        return Err(shared.noted(StatusCode::NOT_FOUND, message).await);
    };

    let (metered, body) = metered::admit(meter, &mut head, body).await?;
    let call = async {
        let client = shared.uplink.models.as_ref().map_err(|error| anyhow::anyhow!("{}", root_cause(error)))?;
        let call = client.request(head.method, url).headers(outgoing(head.headers, route)).body(body);
        let answer = call.send().await.map_err(|error| anyhow::anyhow!("{}", root_cause(&error)))?;
        anyhow::ensure!(!answer.status().is_redirection(), "it answers with a redirect; give the final base URL");
        Ok(answer)
    };
    match call.await {
        Ok(answer) => {
            let listener = Listener { admitted: admitted.clone(), before: denials.last() };
            Ok(metered::count(shared, metered, listener, incoming(answer.into(), route, denials).await))
        }
        Err(error) => {
            let message = format!("the gateway cannot call the model at {}: {error}", route.server());
            denials.hear_silence(&message);
            Err(shared.noted(StatusCode::BAD_GATEWAY, message).await)
        }
    }
}

/// The outer errors quote the URL, which may hold a password.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

fn bears(headers: &HeaderMap, token: &str) -> bool {
    let mut values = TOKEN_HEADERS.iter().filter_map(|name| headers.get(*name)).map(HeaderValue::as_bytes);
    values.any(|value| value.rsplit_str(" ").next().unwrap_or_default().ct_eq(token.as_bytes()).into())
}

fn outgoing(mut headers: HeaderMap, route: &Route) -> HeaderMap {
    remove_hop_by_hop(&mut headers);
    let own_login = headers.get(AUTHORIZATION).filter(|_| route.login_host.is_some()).cloned();
    for name in TOKEN_HEADERS.into_iter().chain(NOT_THE_PROGRAMS) {
        headers.remove(name);
    }
    headers.extend(own_login.map(|login| (AUTHORIZATION, login)));
    // The gateway has to read what comes back.
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers.extend(route.headers.clone());
    headers
}

/// A reply passes frame by frame. An error is read whole, since servers quote the key that they refuse.
async fn incoming(answer: Response, route: &Route, denials: &Denials) -> Response {
    let ((mut head, body), secrets) = (answer.into_parts(), route.secrets());
    remove_hop_by_hop(&mut head.headers);
    let tells = |value: &HeaderValue| secrets.iter().any(|secret| value.as_bytes().contains_str(secret));
    let kept = head.headers.iter().filter(|(name, value)| *name != SET_COOKIE && !tells(value));
    head.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    // They hold the server's own words for the status.
    head.extensions.clear();
    if head.status.is_success() {
        denials.hear(head.status, &head.headers, &[]);
        return Response::from_parts(head, body);
    }

    head.headers.remove(CONTENT_LENGTH);
    let is_plain = head.headers.remove(CONTENT_ENCODING).is_none_or(|encoding| encoding == "identity");
    let text = match timeout(ERROR_TIMEOUT, Limited::new(body, MAX_ERROR_BYTES).collect()).await {
        Ok(Ok(text)) if is_plain => text.to_bytes().to_vec(),
        _ => b"the gateway cannot read the server's error".to_vec(),
    };
    let text = redacted(text, &secrets);
    denials.hear(head.status, &head.headers, &text);
    Response::from_parts(head, text.into())
}

fn redacted(text: Vec<u8>, secrets: &[&[u8]]) -> Vec<u8> {
    // JSON may have a backslash before each slash.
    let spellings = secrets.iter().flat_map(|secret| [secret.to_vec(), secret.replace("/", "\\/")]);
    spellings.fold(text, |text, secret| text.replace(secret, "[redacted]"))
}
