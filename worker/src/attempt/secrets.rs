//! What an attempt asks the server about secrets: the values that its lease names, and how to recognise the rest.

use longshore_proto::v1::{FailureKind, LeaseSecrets, SecretPurpose};
use longshore_runtime::{mask::fingerprints, problem::Kind};

use super::Attempt;
use crate::{
    adapter,
    disk::blocking,
    fault::Fault,
    git::{Credential, Keyring, url::Server},
};

/// A placeholder such as `not-needed` is no key, and hiding it would mangle ordinary words.
const SHORTEST_OWN_KEY: usize = 12;

impl Attempt<'_> {
    /// It waits out an outage, so it belongs within the limit.
    pub(super) async fn secrets(&self, purpose: SecretPurpose) -> Result<LeaseSecrets, Fault> {
        let mut secrets =
            self.worker.bulk.secrets(&self.lease.attempt_id, purpose).await.map_err(|problem| match problem.kind {
                Kind::NotFound => {
                    Fault::new(FailureKind::SecretMissing, problem.message).hint(problem.hint.unwrap_or_default())
                }
                _ => problem.into(),
            })?;
        // They may have been replaced since the attempt began.
        self.log.redactor().add(std::mem::take(&mut secrets.fingerprints))?;
        Ok(secrets)
    }

    /// Nothing runs before this is done.
    pub(super) async fn learn_to_redact(&self) -> Result<(), Fault> {
        if self.lease.has_secrets {
            let prints = self.worker.bulk.fingerprints(&self.lease.attempt_id).await?;
            self.log.redactor().add(prints.fingerprints)?;
            for why in prints.unknown {
                self.log.note(format!("a secret is not redacted, since {why}")).await;
            }
        }
        self.learn_own_keys().await
    }

    /// The worker's model keys and logins, which a program can read without a sandbox.
    pub(super) async fn learn_own_keys(&self) -> Result<(), Fault> {
        let keys = blocking(adapter::own_keys).await.into_iter().filter(|key| key.len() >= SHORTEST_OWN_KEY);
        Ok(self.log.redactor().add(keys.flat_map(|key| fingerprints("model-key", &key, &[])).collect())?)
    }
}

impl Keyring for Attempt<'_> {
    /// The repo's secret is for its own server, which may also have its submodules.
    async fn credential(&self, url: &str) -> Result<Option<&Credential>, Fault> {
        let own = self.source.git_secret.then(|| Server::of(&self.source.url)).flatten();
        let Some(server) = own.filter(|own| Server::of(url).as_ref() == Some(own)) else { return Ok(None) };
        let ask = || async {
            let secrets = Box::pin(self.secrets(SecretPurpose::Git)).await?;
            if let Some(why) = secrets.git_unavailable {
                return Err(
                    Fault::new(FailureKind::RemoteUnreachable, why).hint("`longshore doctor` checks the connection")
                );
            }
            let lasts = secrets.git_secret_lasts.and_then(|time| time.try_into().ok());
            let new =
                |secret| Credential::new(server.clone(), secrets.git_username, secret, lasts, &self.worker.transient);
            secrets.git_secret.map(new).transpose()
        };
        let Some(credential) = self.credential.get_or_try_init(&ask).await? else { return Ok(None) };
        if credential.is_old()
            && let Some(newer) = ask().await?
        {
            credential.renew(newer);
        }
        Ok(Some(credential))
    }
}
