//! A repo's own credentials for its remote. Git is given them for one run, and for one server.

use std::{
    env,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use longshore_proto::v1::FailureKind;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::{Git, url::Server};
use crate::fault::Fault;

/// GitHub asks for this name with an app's token. Other forges take any name with a personal one.
const DEFAULT_USERNAME: &str = "x-access-token";

/// `printf` is built into the shell, so the secret is on no command line.
const HELPER: &str = r#"!f() { [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "$LONGSHORE_GIT_USERNAME" "$LONGSHORE_GIT_SECRET"; }; f"#;

/// Where credentials come from, at the moment when a remote is about to be called.
pub trait Keyring: Sync {
    /// `None` leaves it to the worker's own.
    fn credential(&self, url: &str) -> impl Future<Output = Result<Option<&Credential>, Fault>> + Send;
}

pub struct Credential {
    server: Server,
    username: String,
    secret: Mutex<Secret>,
    /// Where a key lies while ssh runs.
    folder: PathBuf,
}

#[derive(Clone)]
struct Secret {
    text: String,
    /// Halfway through a short life, which leaves git the other half to run in.
    old_at: Option<Instant>,
}

impl Credential {
    pub fn new(
        server: Server,
        username: Option<String>,
        secret: String,
        lasts: Option<Duration>,
        folder: &Path,
    ) -> Result<Self, Fault> {
        let (fits, needed) = match &server {
            Server::Http(_) => (!secret.contains(char::is_control), "a token or a password, on one line"),
            Server::Ssh(_) => (secret.contains("PRIVATE KEY-----"), "a private key"),
        };
        if !fits {
            let message = format!("the repo's URL needs {needed}, and its git secret is not that");
            return Err(Fault::new(FailureKind::SecretMissing, message)
                .hint("replace it with `longshore secret set`, and send the task on with `longshore answer`"));
        }
        let username = username.unwrap_or_else(|| DEFAULT_USERNAME.to_owned());
        let secret = Secret { text: secret, old_at: lasts.and_then(|life| Instant::now().checked_add(life / 2)) };
        Ok(Self { server, username, secret: Mutex::new(secret), folder: folder.to_owned() })
    }

    pub fn is_old(&self) -> bool {
        self.secret.lock().old_at.is_some_and(|time| time <= Instant::now())
    }

    pub fn renew(&self, newer: Self) {
        *self.secret.lock() = newer.secret.lock().clone();
    }
}

impl Git {
    pub(super) fn using(self, credential: Option<&Credential>) -> anyhow::Result<Self> {
        let Some(credential @ Credential { server, username, folder, .. }) = credential else { return Ok(self) };
        let secret = credential.secret.lock().text.clone();
        match server {
            Server::Http(origin) => {
                // The empty helper drops the worker's own, which might store the secret. After a redirect, git can
                // offer the new host what it got for the old one.
                let helper = format!("credential.{origin}.helper=");
                let git = self.settings([helper.clone(), helper + HELPER, "http.followRedirects=false".into()]);
                Ok(git.env("LONGSHORE_GIT_USERNAME", username).env("LONGSHORE_GIT_SECRET", secret))
            }
            Server::Ssh(_) => {
                let mut key = NamedTempFile::new_in(folder)?;
                writeln!(key, "{secret}")?;
                let ssh = env::var("GIT_SSH_COMMAND").unwrap_or_else(|_| "ssh".to_owned());
                // A shared connection would carry one repo's rights over to another.
                let command = format!(r#"{ssh} -i "$LONGSHORE_GIT_KEY" -o IdentitiesOnly=yes -o ControlPath=none"#);
                let git = self.env("GIT_SSH_COMMAND", command).env("LONGSHORE_GIT_KEY", key.path());
                Ok(Self { _key: Some(key.into_temp_path()), ..git })
            }
        }
    }
}

#[cfg(test)]
impl Keyring for () {
    async fn credential(&self, _: &str) -> Result<Option<&Credential>, Fault> {
        Ok(None)
    }
}
