//! Ends an agent at a cap.

use std::future::pending;

use tokio::sync::watch;

use crate::{adapter::Standing, fault::Fault, meter::Meter};

/// Comes once the agent wants more than it may have. The gateway sees that before the call. Of an agent that goes
/// round the gateway only its own account tells, after the call.
pub async fn spent(meter: &Meter, mut standing: watch::Receiver<Standing>) -> Fault {
    let follow = async {
        while standing.changed().await.is_ok() {
            let told = standing.borrow_and_update().usage;
            if meter.hear(told) && meter.room().await.is_err() {
                break;
            }
        }
        pending().await
    };
    tokio::select! {
        fault = meter.stopped() => fault,
        never = follow => never,
    }
}
