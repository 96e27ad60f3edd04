//! Claude Code's key, token or login.
//!
//! Only Claude Code can renew its login, and only as the access token runs out. So a token that outlasts the
//! attempt stays with the gateway, and otherwise the person's file is shown in the sandbox.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use longshore_proto::v1::{Failure, FailureKind};
use serde_json::Value;

use crate::adapter::{
    access::{Auth, values},
    event::text,
    failure,
    host::Host,
};

pub const API_KEY: &str = "ANTHROPIC_API_KEY";
const BEARER: &str = "ANTHROPIC_AUTH_TOKEN";
pub const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
pub const KEYS: [&str; 3] = [API_KEY, BEARER, OAUTH_TOKEN];
pub const LOGIN_FILE: &str = ".credentials.json";
/// Where Claude Code renews a login.
pub const RENEWAL_HOST: &str = "platform.claude.com";
const EXPIRY_MARGIN: Duration = Duration::from_mins(5);

pub enum Access {
    /// Either or both, as Claude Code sends them.
    Key {
        key: Option<String>,
        bearer: Option<String>,
    },
    OauthToken(String),
    Login(Login),
}

impl Access {
    /// Keys come before a login, as they do for Claude Code itself.
    pub fn find(host: &Host, auth: Auth) -> Option<Self> {
        let [key, bearer, token] = KEYS.map(|name| host.variable(name).map(str::to_owned));
        if auth.allows(Auth::ApiKey) && (key.is_some() || bearer.is_some()) {
            return Some(Self::Key { key, bearer });
        }
        let login = || auth.allows(Auth::Login).then(|| Login::find(host)).flatten().map(Self::Login);
        token.filter(|_| auth.allows(Auth::OauthToken)).map(Self::OauthToken).or_else(login)
    }
}

/// All of the worker's, used or not.
pub fn own_keys(host: &Host) -> Vec<String> {
    let tokens = |login: Login| ["accessToken", "refreshToken"].map(|name| text(&login.tokens[name]).to_owned());
    values(host, &KEYS).into_iter().chain(Login::find(host).into_iter().flat_map(tokens)).collect()
}

pub struct Login {
    pub folder: PathBuf,
    pub file: PathBuf,
    inode: Option<u64>,
    tokens: Value,
}

impl Login {
    fn find(host: &Host) -> Option<Self> {
        let folder = host.folder("CLAUDE_CONFIG_DIR", ".claude")?;
        let file = folder.join(LOGIN_FILE).canonicalize().ok()?;
        let inode = inode(&file);
        let login: Value = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        Some(Self { folder, file, inode, tokens: login.get("claudeAiOauth")?.clone() })
    }

    /// The access token, if it needs no renewal within `time`.
    pub fn token_lasting(&self, time: Duration) -> Option<&str> {
        let left = self.tokens["expiresAt"].as_i64()?.saturating_sub(Timestamp::now().as_millisecond());
        let lasts = Duration::from_millis(left.try_into().ok()?) > time.saturating_add(EXPIRY_MARGIN);
        self.tokens["accessToken"].as_str().filter(|_| lasts)
    }

    /// An attempt keeps the old token when the person's own Claude Code renews the login. A fresh one gets the new
    /// token, so this failure needs no person.
    pub fn failure_if_replaced(&self) -> Option<Failure> {
        let message = "the Claude Code login was renewed outside the attempt";
        let replaced = inode(&self.file).is_some_and(|now| Some(now) != self.inode);
        replaced.then(|| failure::new(FailureKind::ModelUnavailable, message, ""))
    }
}

fn inode(file: &Path) -> Option<u64> {
    Some(file.metadata().ok()?.ino())
}
