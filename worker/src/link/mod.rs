//! The worker's connections to the control plane.

pub mod join;

use std::time::Duration;

use backon::ExponentialBuilder;

/// Jitter keeps a fleet from redialling in step after an outage.
fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(2))
        .with_jitter()
        .without_max_times()
}
