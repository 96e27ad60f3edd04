//! A real Gitea of a test's own, on loopback and SQLite.

use std::{
    collections::HashMap,
    env, fs,
    net::SocketAddr,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use reqwest::{Client, Method};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::Mutex;

use super::User;
use crate::{Process, is_root, own_address, within_patience};

/// Gitea refuses to run as root.
const NOBODY: u32 = 65534;

/// Its pages are short, so that a few items already need paging.
const SETTINGS: &str = "
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_GIT_HOOKS = true
[api]
MAX_RESPONSE_ITEMS = 3
[webhook]
ALLOWED_HOST_LIST = loopback
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
";

pub struct Gitea {
    process: Mutex<Option<Process>>,
    dir: TempDir,
    client: Client,
    pub(super) address: SocketAddr,
    pub(super) tokens: HashMap<User, String>,
}

impl Gitea {
    pub async fn start() -> Self {
        longshore_runtime::tls::install_provider();
        let (dir, address) = (TempDir::with_prefix("longshore-gitea-").unwrap(), own_address());
        let (path, ip, port) = (dir.path().display(), address.ip(), address.port());
        let run_user = if is_root() { "nobody".into() } else { env::var("USER").unwrap() };
        let server = format!("HTTP_ADDR = {ip}\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\nDISABLE_SSH = true");
        let settings =
            format!("RUN_USER = {run_user}\nWORK_PATH = {path}\n[server]\n{server}\nOFFLINE_MODE = true{SETTINGS}");
        fs::write(dir.path().join("app.ini"), settings).unwrap();
        for path in [dir.path(), &dir.path().join("app.ini")].into_iter().filter(|_| is_root()) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        run(dir.path(), &["migrate"]).await;
        let mut tokens = HashMap::new();
        for user in User::ALL {
            let email = format!("--email={}@example.test", user.login());
            let create = ["admin", "user", "create", "--username", user.login(), &email, "--password=dummy-password"];
            let said =
                run(dir.path(), &[&create[..], &["--must-change-password=false", "--access-token"]].concat()).await;
            tokens.insert(user, said.split_whitespace().find(|word| word.len() == 40).unwrap().to_owned());
        }
        let client = Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let gitea = Self { process: Mutex::default(), dir, client, address, tokens };
        gitea.serve().await;
        gitea
    }

    /// A request that must succeed, with `path` under `/api/v1/`.
    pub async fn api(&self, by: User, method: Method, path: &str, body: Value) -> Value {
        self.try_api(by, method, path, body).await.unwrap_or_else(|why| panic!("{path}: {why}"))
    }

    pub(super) async fn try_api(&self, by: User, method: Method, path: &str, body: Value) -> Result<Value, String> {
        let request = self.client.request(method, format!("http://{}/api/v1/{path}", self.address));
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = request.bearer_auth(&self.tokens[&by]).send().await.map_err(|error| error.to_string())?;
        let (status, answer) = (response.status(), response.json().await.unwrap_or_default());
        if status.is_success() { Ok(answer) } else { Err(format!("{status} {answer}")) }
    }

    pub(super) async fn serve(&self) {
        let mut process = Process::spawn(program(self.dir.path()).arg("web"), &self.dir.path().join("gitea.log"));
        until("Gitea to start", || {
            process.assert_running();
            self.try_api(User::Owner, Method::GET, "user", Value::Null)
        })
        .await;
        *self.process.lock().await = Some(process);
    }

    pub(super) async fn stop(&self) {
        self.process.lock().await.take();
    }
}

/// As [`crate::eventually`], for a trait's method, whose future has to be `Send`.
pub(super) async fn until<F: Future<Output = Result<Value, String>>>(what: &str, mut request: impl FnMut() -> F) {
    within_patience(what, async {
        while request().await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;
}

fn program(dir: &Path) -> Command {
    let programs = env::var_os("LONGSHORE_TEST_GITEA").expect("Gitea is not installed; scripts/test --all installs it");
    let mut command = Command::new(PathBuf::from(programs).join("gitea"));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", dir).env("TMPDIR", dir).current_dir(dir);
    command.arg("--config").arg(dir.join("app.ini"));
    if is_root() {
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    } else {
        command.env("USER", env::var_os("USER").unwrap());
    }
    command
}

async fn run(dir: &Path, args: &[&str]) -> String {
    let output = tokio::process::Command::from(program(dir)).args(args).kill_on_drop(true).output().await.unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "gitea {args:?}: {said}");
    said
}
