//! The worker's certificate: the stored one, or a new one for a join token.

use std::path::Path;

use backon::Retryable;
use longshore_runtime::{
    credentials::Credentials,
    enrolment::{Enrolment, Joiner},
    problem::{Kind, Problem},
};
use tracing::{info, warn};

use super::backoff;
use crate::Options;

/// Waits for as long as the server is out of reach.
pub async fn credentials(options: &Options, dir: &Path) -> Result<Credentials, Problem> {
    let path = dir.join("credentials.json");
    let enrolment = match options.join.as_deref() {
        Some(argument) => {
            Some(Enrolment::new(&token(argument).await?, &options.servers, Joiner::Worker(options.name.clone()))?)
        }
        None => None,
    };
    match (Credentials::load(&path)?, enrolment) {
        (Some(stored), Some(enrolment)) if stored.authority != enrolment.authority() => Err(Problem::invalid(format!(
            "the token is for another deployment than the one that {} joined as {:?}",
            dir.display(),
            stored.name
        ))
        .hint(format!("use another --dir, or remove {} to join the new deployment", path.display()))),
        (Some(mut stored), _) => {
            if options.name.as_ref().is_some_and(|name| *name != stored.name) {
                warn!("--name counts only when joining; this worker stays {:?}", stored.name);
            }
            if !options.servers.is_empty() {
                stored.servers.clone_from(&options.servers);
            }
            Ok(stored)
        }
        (None, Some(enrolment)) => {
            let joined = (|| enrolment.send())
                .retry(backoff())
                .when(|problem| problem.kind.is_transient())
                .notify(|problem, _| warn!("cannot join yet: {problem}"))
                .await?;
            joined.save(&path)?;
            info!("joined as {}", joined.name);
            Ok(joined)
        }
        (None, None) => {
            Err(Problem::new(Kind::NotAuthenticated, format!("{} holds no worker certificate", dir.display()))
                .hint("pass --join with a token from `longshore token create --role worker --name NAME`"))
        }
    }
}

async fn token(argument: &str) -> Result<String, Problem> {
    if argument != "-" {
        return Ok(argument.to_owned());
    }
    // A read of stdin cannot be cancelled, and on a thread of the runtime it would hold up the exit.
    let (sender, text) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| sender.send(std::io::read_to_string(std::io::Read::take(std::io::stdin(), 64 << 10))));
    text.await
        .unwrap_or_else(|lost| Err(std::io::Error::other(lost)))
        .map_err(|error| Problem::invalid(format!("cannot read the token from stdin: {error}")))
}
