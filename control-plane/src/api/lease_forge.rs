//! Git credentials from a repo's connection, for a lease whose repo has none of its own.

use longshore_forge::{Error, GitCredential};
use longshore_proto::v1::{LeaseSecrets, SecretPurpose};
use longshore_runtime::{mask, problem::Problem};

use super::{Api, Caller, lease_secrets::use_of};
use crate::{
    error::Result,
    forges,
    secrets::title,
    store::{audit, task::Record},
};

/// None, which leaves it to the worker's own, unless the task's URL leads to the connection's own site.
pub async fn git_credential(api: &Api, caller: &Caller, record: &Record) -> Result<LeaseSecrets> {
    let found = forges::connection_of(&api.store.get().await?, &record.settings.repo_name).await?;
    let Some((name, connection, repo)) = found else { return Ok(LeaseSecrets::default()) };
    if !connection.site()?.serves(&record.settings.repo.url) {
        return Ok(LeaseSecrets::default());
    }
    let client = api.forges.client(&name, &connection).await?.repo(&connection.path_of(&repo)?);
    let GitCredential { username, password, lasts } = match client.git_credential().await {
        Ok(credential) => credential,
        Err(error) => {
            let why = format!("the connection {name} gave no git credentials: {error}");
            if let Error::Transient(_) | Error::RateLimited { .. } = error {
                return Ok(LeaseSecrets { git_unavailable: Some(why), ..LeaseSecrets::default() });
            }
            let hint = format!("put that right, then run `longshore answer {} retry`", record.machine.number);
            return Err(Problem::not_found(why).hint(hint).into());
        }
    };
    let secret = connection.credentials_secret();
    audit::insert(&api.store.get().await?, &[use_of(caller, record, title(secret, None), SecretPurpose::Git)]).await?;
    Ok(LeaseSecrets {
        fingerprints: mask::fingerprints(secret, &password, &[]),
        git_secret: Some(password),
        git_username: Some(username),
        git_secret_lasts: lasts.and_then(|time| time.try_into().ok()),
        ..LeaseSecrets::default()
    })
}
