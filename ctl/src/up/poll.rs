//! Waiting for what gives no notice.

use std::time::Duration;

use longshore_client::Result;
use tokio::time::{sleep, timeout};

const INTERVAL: Duration = Duration::from_millis(20);

/// What `probe` finds, or `None` if it has found nothing within `limit`.
pub async fn until<T>(limit: Duration, mut probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    let found = async {
        loop {
            if let Some(found) = probe().await? {
                return Ok(found);
            }
            sleep(INTERVAL).await;
        }
    };
    timeout(limit, found).await.ok().transpose()
}
