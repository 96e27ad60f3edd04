//! Wake-ups within this process. They carry no data, and whoever waits on one also polls.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use longshore_rules::ids::TaskId;
use tokio::sync::{Notify, watch};

/// How soon a change is seen that another replica made.
pub const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Signals {
    pub tasks: ByTask,
    /// A log grew, or its task changed.
    pub logs: ByTask,
    pub outbox: Notify,
}

#[derive(Default)]
pub struct ByTask(Mutex<HashMap<TaskId, watch::Sender<()>>>);

/// Remembers a signal that arrives while its holder is busy.
pub struct Subscription(watch::Receiver<()>);

impl ByTask {
    pub fn subscribe(&self, task: TaskId) -> Subscription {
        let mut senders = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if senders.len() == senders.capacity() {
            senders.retain(|_, sender| !sender.is_closed());
        }
        Subscription(senders.entry(task).or_default().subscribe())
    }

    pub fn signal(&self, task: TaskId) {
        if let Some(sender) = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).get(&task) {
            sender.send_replace(());
        }
    }
}

impl Subscription {
    pub async fn changed(&mut self) {
        let _ = tokio::time::timeout(POLL, self.0.changed()).await;
    }
}
