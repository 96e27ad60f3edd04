//! What is kept of a connection between uses: its client, with the answers that it remembers, and its secrets.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use longshore_forge::{Credentials, Forge};
use longshore_rules::resource::Connection;
use longshore_runtime::problem::Problem;

use super::{Shared, budget::SharedBudget};
use crate::{
    error::{Error, Result},
    store,
};

/// A secret that is set anew counts at once. One kept elsewhere, such as in 1Password, is asked for this seldom.
const RESOLVED_LASTS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Opened {
    credentials: Option<Resolved>,
    webhook_secret: Option<Resolved>,
    /// With a tag of the settings that it was made from.
    client: Option<(String, Arc<dyn Forge>)>,
}

struct Resolved {
    sealed: Vec<u8>,
    at: Instant,
    value: Result<String, String>,
}

impl Opened {
    pub async fn client(&mut self, shared: &Shared, name: &str, connection: &Connection) -> Result<Arc<dyn Forge>> {
        let secret = resolve(shared, connection.credentials_secret(), &mut self.credentials).await?;
        let (site, per_hour) = (connection.site()?, connection.requests_per_hour());
        let tag = shared.secrets.tag(&format!("{site:?} {:?} {per_hour} {secret}", connection.app_id));
        if let Some((_, client)) = self.client.as_ref().filter(|(made_from, _)| *made_from == tag) {
            return Ok(client.clone());
        }
        let credentials = match connection.app_id {
            Some(id) => Credentials::App { id, key: secret },
            None => Credentials::Token(secret.trim().to_owned()),
        };
        let budget =
            SharedBudget { store: shared.store.clone(), connection: name.to_owned(), tag: tag.clone(), per_hour };
        let client = longshore_forge::connect(&site, credentials, Arc::new(budget)).map_err(|error| {
            unusable(connection.credentials_secret(), format!("the connection {name} is unusable: {error}"))
        })?;
        Ok(self.client.insert((tag, client)).1.clone())
    }

    pub async fn webhook_secret(&mut self, shared: &Shared, secret: &str) -> Result<String> {
        resolve(shared, secret, &mut self.webhook_secret).await
    }
}

/// A project's secret of the same name never takes the place of the deployment's.
async fn resolve(shared: &Shared, name: &str, kept: &mut Option<Resolved>) -> Result<String> {
    let sealed = store::secret::of_deployment(&shared.store.get().await?, name).await?;
    let sealed = sealed.ok_or_else(|| unusable(name, format!("the deployment has no secret {name}")))?;
    let resolved = match kept.take() {
        Some(known) if known.sealed == sealed.bytes && known.at.elapsed() < RESOLVED_LASTS => known,
        _ => Resolved { value: shared.secrets.value(&sealed).await, at: Instant::now(), sealed: sealed.bytes },
    };
    kept.insert(resolved).value.clone().map_err(|why| unusable(name, why))
}

fn unusable(secret: &str, why: String) -> Error {
    Problem::not_found(why).hint(format!("put that right, or run `longshore secret set {secret}`")).into()
}
