//! The hook by which all users of a connection share its requests.

use std::time::Duration;

use async_trait::async_trait;

use crate::Result;

#[async_trait]
pub trait Budget: Send + Sync {
    /// Called before each request. It never waits: with nothing left it is [`crate::Error::RateLimited`].
    async fn take(&self) -> Result<()>;

    /// Called after each answer.
    async fn settle(&self, usage: Usage);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The forge did not count the request.
    pub free: bool,
    /// The forge wants no request for this long.
    pub pause: Option<Duration>,
}

pub struct Unlimited;

#[async_trait]
impl Budget for Unlimited {
    async fn take(&self) -> Result<()> {
        Ok(())
    }

    async fn settle(&self, _: Usage) {}
}
