//! Keeping a process's certificate good: by renewing it, or by reading an outside authority's files again.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep, timeout},
};
use tracing::{debug, info, warn};

use crate::{
    certificate::Facts,
    credentials::Credentials,
    enrolment,
    problem::{Kind, Problem},
};

/// A timer set for days ahead would not count the time that a laptop sleeps.
const TICK: Duration = Duration::from_millis(500);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How the refusal of expired files begins.
const OF_FILES: &str = "the certificate in";

pub struct Keeper {
    held: watch::Sender<Arc<Held>>,
    upkeep: Mutex<Upkeep>,
}

pub struct Held {
    pub credentials: Credentials,
    /// `None` before enrolment.
    pub facts: Option<Facts>,
}

struct Upkeep {
    next_try: Instant,
    /// The certificate that the credentials' file is known to hold.
    stored: String,
}

impl Held {
    fn new(credentials: Credentials) -> Arc<Self> {
        Arc::new(Self { facts: credentials.facts(), credentials })
    }

    fn expired(&self) -> Option<&Facts> {
        self.facts.as_ref().filter(|facts| facts.has_expired())
    }
}

impl Keeper {
    pub fn new(credentials: Credentials) -> Result<Self, Problem> {
        let credentials = reread(&credentials)?.unwrap_or(credentials);
        let upkeep = Upkeep { next_try: Instant::now(), stored: credentials.certificate.clone() };
        Ok(Self { held: watch::Sender::new(Held::new(credentials)), upkeep: Mutex::new(upkeep) })
    }

    pub fn held(&self) -> Arc<Held> {
        self.held.borrow().clone()
    }

    /// Comes once another has taken the place of `held`.
    pub async fn replaced(&self, held: &Arc<Held>) {
        let _ = self.held.subscribe().wait_for(|now| !Arc::ptr_eq(now, held)).await;
    }

    /// Whether an outside authority may yet put this right, by replacing the files at either end.
    pub fn may_be_mended(&self, problem: &Problem) -> bool {
        let held = self.held();
        held.credentials.files.is_some() && (problem.is_of_the_handshake() || problem.message.starts_with(OF_FILES))
    }

    /// For as long as the certificate is in use.
    pub async fn keep_fresh(&self) -> Infallible {
        let mut warned = None::<Instant>;
        loop {
            sleep(TICK).await;
            match self.refresh().await {
                Err(problem) if warned.is_none_or(|at| at.elapsed() >= LONGEST_PAUSE) => {
                    warn!("cannot renew the certificate yet: {problem}");
                    warned = Some(Instant::now());
                }
                Err(problem) => debug!("cannot renew the certificate yet: {problem}"),
                Ok(()) => {}
            }
        }
    }

    /// Does nothing unless the certificate is due or its files have changed. After a failure the old one stays.
    pub async fn refresh(&self) -> Result<(), Problem> {
        let mut upkeep = self.upkeep.lock().await;
        let held = self.held();
        let old = &held.credentials;
        if let Some(read) = reread(old)? {
            if (&read.certificate, &read.authority) != (&old.certificate, &old.authority) {
                self.replace(read);
            }
            return Ok(());
        }
        let may_try = Instant::now() >= upkeep.next_try || held.expired().is_some();
        if let Some(facts) = held.facts.as_ref().filter(|facts| may_try && facts.is_due()) {
            // Also after a success, since a clock that is far ahead finds the new one due at once.
            upkeep.next_try = Instant::now() + (facts.life() / 20).min(LONGEST_PAUSE);
            let late = |_| Problem::new(Kind::CannotConnect, "the server did not renew the certificate in time");
            self.replace(timeout(RENEWAL_TIMEOUT, enrolment::renew(old.clone())).await.map_err(late)??);
        }
        // On a full disk the new certificate serves from memory, and is written once there is room.
        let now = &self.held().credentials;
        if now.certificate != upkeep.stored {
            now.save_renewal(&upkeep.stored)?;
            upkeep.stored.clone_from(&now.certificate);
        }
        Ok(())
    }

    /// Waits for a renewal only when there is no other way to connect.
    pub(crate) async fn usable(&self) -> Result<Arc<Held>, Problem> {
        let refreshed = if self.held().expired().is_some() { self.refresh().await } else { Ok(()) };
        let held = self.held();
        let Some(facts) = held.expired() else { return Ok(held) };
        Err(match &held.credentials.files {
            Some(files) => {
                let cause = refreshed.err().map(|problem| format!(", and {problem}")).unwrap_or_default();
                let message =
                    format!("{OF_FILES} {} expired at {}{cause}", files.certificate.display(), facts.expiry());
                Problem::new(Kind::NotAuthenticated, message).hint("have its authority issue a new one into that file")
            }
            None => refreshed.err().unwrap_or_else(|| {
                Problem::new(Kind::NotReady, format!("a new certificate has expired already, at {}", facts.expiry()))
                    .hint("check this machine's clock")
            }),
        })
    }

    fn replace(&self, credentials: Credentials) {
        let held = Held::new(credentials);
        info!("has a new certificate, good until {}", held.facts.as_ref().map(Facts::expiry).unwrap_or_default());
        self.held.send_replace(held);
    }
}

/// `None` for a certificate of the built-in authority.
fn reread(credentials: &Credentials) -> Result<Option<Credentials>, Problem> {
    let read = |files| Credentials::from_files(files, credentials.servers.clone());
    credentials
        .files
        .clone()
        .map(read)
        .transpose()
        .map_err(|problem| Problem { kind: Kind::NotAuthenticated, ..problem })
}
