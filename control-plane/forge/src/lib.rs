//! One interface to the pull requests of GitHub, GitLab and Gitea, and one to the tickets of every [`tracker`].
//!
//! [`connect`] gives a [`Forge`], and that a [`ForgeRepo`]. No call is retried here: the caller reads the
//! current state again, and so never repeats a write that had gone through.

mod budget;
mod error;
mod gitea;
pub mod github;
mod gitlab;
mod history;
pub mod http;
mod interface;
mod patch;
pub mod tracker;
pub mod webhook;

use std::sync::Arc;

pub use budget::{Budget, Unlimited, Usage};
pub use error::{Error, Result};
pub use history::History;
pub use interface::{Forge, ForgeRepo, GitCredential, Merged};
use longshore_rules::forge::{ForgeKind, Site};
pub use tracker::Tracker;

#[derive(Clone, PartialEq, Eq)]
pub enum Credentials {
    Token(String),
    /// Jira's API tokens go with their account's address.
    Account {
        email: String,
        token: String,
    },
    /// A GitHub App's id, and its private key in PEM.
    App {
        id: u64,
        key: String,
    },
}

/// Sends nothing yet. The client remembers answers and tokens, so keep it while the settings stay the same.
pub fn connect(site: &Site, credentials: Credentials, budget: Arc<dyn Budget>) -> Result<Arc<dyn Forge>> {
    match (site.kind, credentials) {
        (ForgeKind::GitHub, credentials) => Ok(Arc::new(github::GitHub::new(&site.url, credentials, budget)?)),
        (ForgeKind::GitLab, Credentials::Token(token)) => Ok(Arc::new(gitlab::GitLab::new(&site.url, token, budget)?)),
        (ForgeKind::Gitea, Credentials::Token(token)) => Ok(Arc::new(gitea::Gitea::new(&site.url, token, budget)?)),
        _ => Err(Error::BadCredentials("this kind of forge takes no such credentials".into())),
    }
}

/// So that a property fails on every run or on none.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
