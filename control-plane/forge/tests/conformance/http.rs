//! The plumbing that all clients share, against servers that misbehave.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use longshore_forge::{
    Budget, Error, Result, Usage,
    http::{Dialect, Http, Request},
};
use reqwest::Method;
use tokio::{net::TcpListener, task::JoinSet};
use url::Url;

const TOKEN: &str = "a-dummy-token";

pub struct Server {
    pub url: Url,
    _task: JoinSet<()>,
}

/// A client, its server, and what passed between them.
struct Line {
    http: Http,
    server: Server,
    /// Each request's target, and whether it had the token.
    asked: Arc<Mutex<Vec<(String, bool)>>>,
    ledger: Arc<Ledger>,
}

/// Refuses once it has been told to pause.
#[derive(Default)]
struct Ledger(Mutex<Vec<Usage>>);

#[async_trait]
impl Budget for Ledger {
    async fn take(&self) -> Result<()> {
        self.0
            .lock()
            .unwrap()
            .pop_if(|usage| usage.pause.is_some())
            .and_then(|usage| usage.pause)
            .map_or(Ok(()), |wait| Err(Error::RateLimited { wait }))
    }

    async fn settle(&self, usage: Usage) {
        self.0.lock().unwrap().push(usage);
    }
}

impl Server {
    pub async fn start(router: Router) -> Self {
        let (listener, mut task) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), JoinSet::new());
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        task.spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, _task: task }
    }
}

impl Line {
    async fn to(answer: impl Fn(&str, &HeaderMap) -> Response + Clone + Send + Sync + 'static) -> Self {
        longshore_runtime::tls::install_provider();
        let (asked, ledger) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Ledger::default()));
        let noted = asked.clone();
        let serve = move |uri: Uri, headers: HeaderMap| async move {
            noted.lock().unwrap().push((uri.to_string(), headers.contains_key("authorization")));
            answer(&uri.to_string(), &headers)
        };
        let server = Server::start(Router::new().fallback(serve)).await;
        let dialect = Dialect { headers: &[], page: ("size", 3), free_revalidation: true };
        Self { http: Http::new(server.url.clone(), dialect, ledger.clone()).unwrap(), server, asked, ledger }
    }

    fn get(&self, path: &str) -> Request<'_> {
        self.http.request(Method::GET, [path]).bearer(TOKEN)
    }

    fn asked(&self) -> Vec<(String, bool)> {
        self.asked.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn neither_a_redirect_nor_a_paging_link_takes_the_token_to_another_host() {
    let other = Line::to(|_, _| "x".repeat(100_000).into_response()).await;
    let elsewhere = other.server.url.clone();
    let line = Line::to(move |target, _| match target {
        "/list?size=3" => ([("link", format!("<{elsewhere}list?after=a>; rel=\"next\""))], "[1]").into_response(),
        "/list?after=a" | "/renamed" => "[2]".into_response(),
        "/old" => Redirect::permanent("/renamed").into_response(),
        "/loop" => Redirect::temporary("/loop").into_response(),
        _ => Redirect::temporary(&format!("{elsewhere}log?signature=s")).into_response(),
    })
    .await;

    assert_eq!(line.get("list").all().await, Ok(vec![1, 2]));
    assert_eq!(line.get("old").one().await, Ok([2]));
    assert!(matches!(line.get("loop").one::<u8>().await, Err(Error::Transient(_))));
    let moved = line.get("moved").one::<u8>().await.unwrap_err().to_string();
    assert!(moved.contains("needs its new address") && !moved.contains("signature"), "{moved}");
    assert_eq!(other.asked(), []);

    assert_eq!(line.get("log").tail(5).await.as_deref(), Ok("xxxxx"));
    assert_eq!(other.asked(), [("/log?signature=s".to_owned(), false)]);
    assert!(line.asked().iter().all(|(_, had_token)| *had_token));
}

#[tokio::test]
async fn a_list_survives_odd_items_and_is_whole_or_an_error() {
    let line = Line::to(|target, _| match target {
        "/odd?size=3" => r#"[1, null, "two"]"#.into_response(),
        "/odd?size=3&page=2" => "[3]".into_response(),
        "/torn?size=3&page=2" => StatusCode::BAD_GATEWAY.into_response(),
        "/portal?size=3" => "<html>Sign in</html>".into_response(),
        "/huge?size=3" => format!("[{}1]", " ".repeat(33 << 20)).into_response(),
        _ => "[1, 2, 3]".into_response(),
    })
    .await;
    assert_eq!(line.get("odd").all().await, Ok(vec![1, 3]));
    assert_eq!(line.get("unpaged").all().await, Ok(vec![1, 2, 3]));
    for path in ["torn", "portal", "huge"] {
        assert!(matches!(line.get(path).all::<u8>().await, Err(Error::Transient(_))), "{path}");
    }
}

#[tokio::test]
async fn what_has_not_changed_costs_nothing() {
    let line = Line::to(|_, headers| match headers.get("if-none-match") {
        Some(tag) if tag == "\"v1\"" => StatusCode::NOT_MODIFIED.into_response(),
        _ => ([("etag", "\"v1\"")], "7").into_response(),
    })
    .await;
    for path in ["a/b", "a/b", "c"] {
        assert_eq!(line.get(path).one().await, Ok(7));
    }
    assert_eq!(Vec::from_iter(line.ledger.0.lock().unwrap().iter().map(|usage| usage.free)), [false, true, false]);
    assert_eq!(line.asked()[0].0, "/a%2Fb");
}

#[tokio::test]
async fn the_forges_limits_are_heeded_by_its_own_clock() {
    // The date is 1,000,000,000 in Unix time.
    const DATE: (&str, &str) = ("date", "Sun, 09 Sep 2001 01:46:40 GMT");
    let line = Line::to(|target, _| match target {
        "/last" => ([DATE, ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1000000090")], "7").into_response(),
        "/spent" => {
            (StatusCode::TOO_MANY_REQUESTS, [DATE, ("ratelimit-remaining", "0"), ("ratelimit-reset", "1000000030")])
                .into_response()
        }
        "/after" => (StatusCode::FORBIDDEN, [("retry-after", "20")]).into_response(),
        "/absurd" => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "99999999")]).into_response(),
        "/secondary" => (StatusCode::FORBIDDEN, r#"{"message": "a secondary rate limit"}"#).into_response(),
        _ => (StatusCode::FORBIDDEN, format!(r#"{{"message": "No", "errors": [{{"message": "{TOKEN}"}}]}}"#))
            .into_response(),
    })
    .await;
    for (path, seconds) in [("last", 90), ("spent", 30), ("after", 20), ("absurd", 3600), ("secondary", 60)] {
        let limited = Err(Error::RateLimited { wait: Duration::from_secs(seconds) });
        assert_eq!(line.get(path).one::<u8>().await, if path == "last" { Ok(7) } else { limited.clone() });
        assert_eq!(line.get("unsent").one::<u8>().await, limited);
    }
    assert_eq!(line.get("other").one::<u8>().await, Err(Error::Refused { status: 403, message: "No; ***".into() }));
    assert_eq!(line.asked().len(), 6);
}
