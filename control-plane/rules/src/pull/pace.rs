//! Every timer of a pull request, as a share of one setting.

use std::time::Duration;

/// The most pull requests that one request of a poll covers.
pub const POLLED_AT_ONCE: u32 = 100;

/// Holds the time between two polls of a quiet repo.
#[derive(Clone, Copy, Debug)]
pub struct Pace(pub Duration);

impl Pace {
    pub fn soon(self) -> Duration {
        self.0 / 12
    }

    /// The wait between two searches of a repo for requested reviews, where all on its connection take `requests`.
    pub fn next_survey(self, requests: u32) -> Duration {
        self.0.max(self.soon() * requests)
    }

    /// How long green CI must stand unchanged, where nothing says which checks to expect.
    pub fn settling(self) -> Duration {
        self.0 / 4
    }

    /// How long a failed check waits to see whether the base fails it too.
    pub fn for_the_base(self) -> Duration {
        self.0 * 10
    }

    /// How long an outage lasts before a person is told.
    pub fn outage(self) -> Duration {
        self.0 * 60
    }

    /// How long a closed pull request is polled in case it is reopened.
    pub fn afterlife(self) -> Duration {
        self.0 * 60 * 24
    }

    /// The wait before a repo's next poll. Its own takes `requests`, and one of every repo on its connection takes
    /// `all_requests`. So quiet repos together send at most one request each [`Self::soon`], however many they are.
    pub fn next_poll(self, quiet_for: Duration, requests: u32, all_requests: u32) -> Duration {
        (quiet_for / 10).min(self.0.max(self.soon() * all_requests)).max(self.soon() * requests.max(1))
    }
}
