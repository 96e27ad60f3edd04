//! How a call to a forge or a tracker fails, by what the caller should do next.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

/// No message holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Try again. A write may have gone through all the same.
    #[error("the site is not answering properly: {0}")]
    Transient(String),
    /// By the forge's limit or the connection's budget.
    #[error("the connection may send no more requests for {}", humantime::format_duration(Duration::from_secs(.wait.as_secs().max(1))))]
    RateLimited { wait: Duration },
    /// The same request would be refused again.
    #[error("the site refused: {message}")]
    Refused { status: u16, message: String },
    #[error("the site does not accept the connection's credentials: {0}")]
    BadCredentials(String),
    /// Forges say this too of what the credentials may not see.
    #[error("the site has no {0}, or does not show it to this connection")]
    NotFound(String),
    #[error("the pull request's head has moved")]
    StaleHead,
    /// From a forge that tells only in answer to a merge that the head must hold the base's tip.
    #[error("the pull request is behind its base")]
    Behind,
    #[error("the branch already has an open pull request")]
    Duplicate,
    /// A merge that the forge may allow once something changes, such as an approval or a check.
    #[error("the forge will not merge it now: {0}")]
    Blocked(String),
}

/// For where a thing's absence is an answer.
pub(crate) fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// As [`found`], also where the account may not see it.
pub(crate) fn if_shown<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused { status: 403, .. }) => Ok(None),
        other => found(other),
    }
}
