//! `git http-backend` and a small LFS server on loopback, behind basic authentication.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpListener, process::Command};
use tokio_util::task::AbortOnDropHandle;

pub struct GitServer {
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    root: PathBuf,
    origin: String,
    login: Mutex<String>,
    redirect: Mutex<Option<String>>,
    offered: Mutex<Vec<String>>,
}

impl GitServer {
    /// Serves the repos under `root` to `login`, which is `USER:PASSWORD`.
    pub async fn start(root: &Path, login: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let shared = Arc::new(Shared {
            root: root.into(),
            origin: format!("http://{}", listener.local_addr().unwrap()),
            login: Mutex::new(login.into()),
            redirect: Mutex::default(),
            offered: Mutex::default(),
        });
        let router = Router::new().fallback(serve).with_state(shared.clone());
        let server = async { axum::serve(listener, router).await.unwrap() };
        Self { shared, _server: AbortOnDropHandle::new(tokio::spawn(server)) }
    }

    pub fn url(&self, repo: &Path) -> String {
        format!("{}/{}", self.shared.origin, repo.strip_prefix(&self.shared.root).unwrap().display())
    }

    pub fn set_login(&self, login: &str) {
        *self.shared.login.lock().unwrap() = login.into();
    }

    /// Sends those who have logged in on to `other`.
    pub fn move_to(&self, other: &Self) {
        *self.shared.redirect.lock().unwrap() = Some(other.shared.origin.clone());
    }

    /// The login of each request, which is empty where it had none.
    pub fn offered(&self) -> Vec<String> {
        self.shared.offered.lock().unwrap().clone()
    }
}

async fn serve(
    State(server): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let login = BASE64_STANDARD.decode(header("authorization").trim_start_matches("Basic ")).unwrap();
    let login = String::from_utf8(login).unwrap();
    server.offered.lock().unwrap().push(login.clone());
    if login != *server.login.lock().unwrap() {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"git\"")]).into_response();
    }
    if let Some(origin) = server.redirect.lock().unwrap().as_ref() {
        return Redirect::temporary(&format!("{origin}{uri}")).into_response();
    }
    if let Some((repo, object)) = uri.path().split_once("/info/lfs/objects/") {
        return lfs(&server, repo, object, &method, &body);
    }
    http_backend(&server.root, &method, &uri, &headers, body).await
}

/// Answers one request of git's smart protocol, for the repos under `root`.
pub(crate) async fn http_backend(
    root: &Path,
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut backend = Command::new("git");
    backend.arg("http-backend").env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    backend.env("GIT_PROJECT_ROOT", root).envs([
        ("PATH", "/usr/bin:/bin"),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "test"),
        ("REQUEST_METHOD", method.as_str()),
        ("PATH_INFO", uri.path()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let mut child = backend.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = tokio::join!(async move { stdin.write_all(&body).await }, child.wait_with_output()).1.unwrap().stdout;
    let (head, body) = output.split_at(output.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    let fields = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
    let response = fields.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(Body::from(body.to_vec())).unwrap()
}

/// The batch API with basic transfers. Objects lie where git-lfs puts them in a remote on the disk.
fn lfs(server: &Shared, repo: &str, object: &str, method: &Method, body: &[u8]) -> Response {
    if object == "batch" {
        let request: Value = serde_json::from_slice(body).unwrap();
        let answer = |object: &Value| {
            let href = format!("{}{repo}/info/lfs/objects/{}", server.origin, object["oid"].as_str().unwrap());
            let actions = json!({request["operation"].as_str().unwrap(): {"href": href}});
            json!({"oid": object["oid"], "size": object["size"], "actions": actions})
        };
        let objects: Vec<_> = request["objects"].as_array().unwrap().iter().map(answer).collect();
        return ([("content-type", "application/vnd.git-lfs+json")], Json(json!({"objects": objects}))).into_response();
    }
    let folder = server.root.join(&repo[1..]).join("lfs/objects").join(&object[..2]).join(&object[2..4]);
    if method == Method::PUT {
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(object), body).unwrap();
        return StatusCode::OK.into_response();
    }
    fs::read(folder.join(object)).map_err(|_| StatusCode::NOT_FOUND).into_response()
}
