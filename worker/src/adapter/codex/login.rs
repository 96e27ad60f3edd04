//! Codex's key or login.
//!
//! Codex renews the person's own file before the attempt and outside the sandbox, and the gateway gets the access token.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use longshore_proto::v1::{Failure, FailureKind};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{CREDENTIALS_HINT, NAME, protocol};
use crate::adapter::{
    access::{Auth, Choice, bearer, values},
    event::text,
    failure,
    host::Host,
    lines,
    program::Program,
};

pub const KEYS: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];
const LOGIN_FILE: &str = "auth.json";
/// An access token has to outlast the attempt, so it is renewed this many seconds before it expires.
const RENEWAL_MARGIN: i64 = 24 * 3600;
const RENEWAL_TIME_LIMIT: Duration = Duration::from_secs(30);

/// Attempts that start together renew the login once.
static RENEWAL: Mutex<()> = Mutex::new(());

pub enum Access {
    Key(String),
    Login { file: PathBuf, tokens: Value },
}

impl Access {
    /// A key in the environment, or else what `codex login` saved.
    pub fn stored(host: &Host, auth: Auth) -> Option<Self> {
        if let Some(key) = KEYS.iter().find_map(|name| host.variable(name)).filter(|_| auth.allows(Auth::ApiKey)) {
            return Some(Self::Key(key.to_owned()));
        }
        Self::saved(host).filter(|saved| auth.allows(if let Self::Key(_) = saved { Auth::ApiKey } else { Auth::Login }))
    }

    fn saved(host: &Host) -> Option<Self> {
        let file = host.folder("CODEX_HOME", ".codex")?.join(LOGIN_FILE);
        let login: Value = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        if login["auth_mode"] == "apikey" || !login["tokens"].is_object() {
            return Some(Self::Key(login["OPENAI_API_KEY"].as_str()?.to_owned()));
        }
        Some(Self::Login { file, tokens: login["tokens"].clone() })
    }

    /// What is stored, renewed first if it expires soon.
    pub fn find(host: &Host, program: &Program, choice: &Choice) -> Result<Self, Failure> {
        let stored = || Self::stored(host, choice.auth).ok_or_else(|| choice.not_found(NAME, CREDENTIALS_HINT));
        let _alone = RENEWAL.lock();
        let renewal = match stored()? {
            Self::Login { file, tokens } if expires_within(&tokens, RENEWAL_MARGIN) => {
                renew(&file, host, program, choice.server.as_deref())
            }
            access => return Ok(access),
        };
        match stored()? {
            Self::Login { tokens, .. } if expires_within(&tokens, 0) => {
                let (kind, cause) = match renewal {
                    Ok(answer) if answer.pointer("/result/account").is_some_and(Value::is_null) => {
                        (FailureKind::BadCredentials, "renewing it was refused".to_owned())
                    }
                    Ok(_) => (FailureKind::ModelUnavailable, "the server that renews it gave no answer".to_owned()),
                    Err(error) => (FailureKind::ModelUnavailable, format!("Codex could not renew it: {error}")),
                };
                Err(failure::new(kind, &format!("the Codex login has expired, and {cause}"), CREDENTIALS_HINT))
            }
            // A token that still works is worth using, whatever became of the renewal.
            access => Ok(access),
        }
    }
}

/// All of the worker's, used or not.
pub fn own_keys(host: &Host) -> Vec<String> {
    let saved = match Access::saved(host) {
        Some(Access::Key(key)) => vec![key],
        Some(Access::Login { tokens, .. }) => {
            ["access_token", "id_token", "refresh_token"].map(|name| text(&tokens[name]).to_owned()).into()
        }
        None => Vec::new(),
    };
    [values(host, &KEYS), saved].concat()
}

/// The headers for a ChatGPT plan. A token names its account, unless the login has chosen another.
pub fn plan(token: &str, account: Option<&str>) -> Vec<(&'static str, String)> {
    let claims = claims(token).unwrap_or_default();
    let account = account.or(claims["https://api.openai.com/auth"]["chatgpt_account_id"].as_str());
    [bearer(token)].into_iter().chain(account.map(|account| ("chatgpt-account-id", account.to_owned()))).collect()
}

fn claims(token: &str) -> Option<Value> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}

fn expires_within(tokens: &Value, seconds: i64) -> bool {
    let expiry = claims(text(&tokens["access_token"])).and_then(|claims| claims["exp"].as_i64());
    expiry.is_some_and(|expiry| expiry <= Timestamp::now().as_second() + seconds)
}

/// Has Codex renew `file`, from an empty folder and with none of the person's settings. Codex follows the link,
/// and takes the same lock on the file as the person's own sessions. Its answer describes the account.
fn renew(file: &Path, host: &Host, program: &Program, server: Option<&str>) -> io::Result<Value> {
    let home = tempfile::tempdir()?;
    super::write_config(home.path(), home.path(), server, "file")?;
    symlink(file, home.path().join(LOGIN_FILE))?;

    let mut command = Command::new(&program.path);
    command.args(&program.args).env_clear().envs(&host.variables).env("CODEX_HOME", home.path()).current_dir(&home);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { tokio::time::timeout(RENEWAL_TIME_LIMIT, ask_for_renewal(command)).await? })
}

async fn ask_for_renewal(mut command: Command) -> io::Result<Value> {
    let mut codex = command.spawn()?;
    let (mut stdin, stdout) = codex.stdin.take().zip(codex.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let request = protocol::request("account/read", json!({"refreshToken": true}));
    stdin.write_all(format!("{}\n{}\n{request}\n", protocol::initialize(), protocol::initialized()).as_bytes()).await?;

    let mut answers = BufReader::new(stdout).lines();
    while let Some(line) = answers.next_line().await? {
        if let Some(answer) = lines::parse(&line).filter(|answer| answer["id"] == request["id"]) {
            drop(stdin);
            codex.wait().await?;
            return Ok(answer);
        }
    }
    Err(io::Error::other("it exited without an answer"))
}
