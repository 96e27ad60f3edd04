//! A look that did not go through: when to try again, and when to tell a person.

use std::time::Duration;

use longshore_forge::Error as ForgeError;
use longshore_rules::{pull::News, text};

use super::look::tell;
use crate::{
    error::{Error, Result},
    loops::Loops,
    store::{self, pull::Claim},
};

/// Forges do refuse now and then by mistake.
const REFUSALS_FORGIVEN: u32 = 2;
/// The longest backoff, in polls.
const LONGEST_BACKOFF: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Own(#[from] Error),
    #[error("{cause}")]
    Stuck { cause: String, remedy: String },
}

impl Failure {
    pub async fn record(self, loops: &Loops, claim: &Claim) -> Result<()> {
        let (cause, remedy) = (text::line(&self.to_string(), 500), self.remedy(loops, claim));
        tracing::warn!(repo = claim.repo, failures = claim.failures + 1, "a look at a pull request failed: {cause}");
        let backoff = loops.retry_delay.saturating_mul(2u32.saturating_pow(claim.failures));
        let (again, mut is_dead) = (self.least_wait().max(backoff.min(loops.pace.0 * LONGEST_BACKOFF)), false);
        if !matches!(&self, Self::Own(error) if error.is_transient()) {
            let needs_a_person = remedy.is_some();
            let record = tell(loops, claim, News::Trouble { cause: cause.clone(), remedy }).await?;
            // A finished task cannot ask, so its dead letter does.
            is_dead = needs_a_person && record.machine.cursor.outcome().is_some();
        }
        // An outage that ends mends even a dead letter, while a refusal takes a person's word.
        let again = Some(again).filter(|_| !is_dead || matches!(self, Self::Forge(ForgeError::Transient(_))));
        store::pull::fail(&loops.store.get().await?, claim, &cause, is_dead, again).await
    }

    fn least_wait(&self) -> Duration {
        match self {
            Self::Forge(ForgeError::RateLimited { wait }) => *wait,
            _ => Duration::ZERO,
        }
    }

    /// `None` while it may pass by itself.
    fn remedy(&self, loops: &Loops, claim: &Claim) -> Option<String> {
        let (connection, repo) = (&claim.connection, &claim.repo);
        match self {
            Self::Forge(ForgeError::RateLimited { .. }) => None,
            Self::Own(error) if error.is_transient() => None,
            Self::Forge(ForgeError::Transient(_) | ForgeError::Duplicate) => (claim.failing_for >= loops.pace.outage())
                .then(|| format!("check the forge, and the URL of connection {connection}")),
            _ if claim.failures < REFUSALS_FORGIVEN => None,
            Self::Stuck { remedy, .. } => Some(remedy.clone()),
            Self::Forge(ForgeError::BadCredentials(_)) => {
                Some(format!("renew the secret that `longshore connection get {connection}` names"))
            }
            _ => Some(format!("check that connection {connection} may write to the forge's repo for {repo}")),
        }
    }
}
