//! The leases that this worker holds. They outlive sessions, and each yields exactly one result.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longshore_proto::v1::{AttemptResult, Lease, Stop};
use tokio::{
    task::{self, JoinSet},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    attempt::{self, Limit, Worker},
    fault::Fault,
};

/// How long attempts get to end their processes when nobody will take their results.
const ABANDON_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Leases {
    worker: Arc<Worker>,
    shutdown: CancellationToken,
    held: HashMap<String, Held>,
    attempts: JoinSet<AttemptResult>,
}

struct Held {
    task: task::Id,
    limit: Arc<Limit>,
    /// Kept until the server acknowledges it.
    result: Option<AttemptResult>,
}

impl Leases {
    pub fn new(worker: Arc<Worker>, shutdown: CancellationToken) -> Self {
        Self { worker, shutdown, held: HashMap::new(), attempts: JoinSet::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn held(&self) -> Vec<String> {
        self.held.keys().cloned().collect()
    }

    pub fn unacknowledged(&self) -> impl Iterator<Item = AttemptResult> {
        self.held.values().filter_map(|held| held.result.clone())
    }

    pub fn start(&mut self, lease: Lease) {
        self.held.entry(lease.attempt_id.clone()).or_insert_with(|| {
            let time_limit = lease.time_limit.and_then(|limit| limit.try_into().ok());
            let limit = Arc::new(Limit::new(time_limit, &self.shutdown));
            let task = self.attempts.spawn(attempt::run(self.worker.clone(), lease, limit.clone())).id();
            Held { task, limit, result: None }
        });
    }

    pub fn revoke(&self, stop: &Stop) {
        if let Some(held) = self.held.get(&stop.attempt_id) {
            held.limit.revoke(&stop.reason);
        }
    }

    /// Stops every agent and keeps its edits.
    pub fn interrupt(&self, reason: &str) {
        self.held.values().for_each(|held| held.limit.interrupt(reason));
    }

    pub fn forget(&mut self, attempt_id: &str) {
        self.held.retain(|id, held| id != attempt_id || held.result.is_none());
    }

    /// `None` while no attempt runs. Dropping the future loses no result.
    pub async fn next_result(&mut self) -> Option<AttemptResult> {
        let ended = self.attempts.join_next_with_id().await?;
        let task = ended.as_ref().map_or_else(task::JoinError::id, |(task, _)| *task);
        let (attempt_id, held) = self.held.iter_mut().find(|(_, held)| held.task == task)?;
        let result = ended.map(|(_, result)| result).unwrap_or_else(|crash| AttemptResult {
            attempt_id: attempt_id.clone(),
            failure: Some(Fault::from(anyhow::Error::from(crash).context("the attempt crashed in the worker")).0),
            ..AttemptResult::default()
        });
        Some(held.result.insert(result).clone())
    }

    pub async fn abandon(mut self) {
        self.held.values().for_each(|held| held.limit.revoke("the worker is stopping"));
        let _ = timeout(ABANDON_TIMEOUT, async { while self.attempts.join_next().await.is_some() {} }).await;
        self.attempts.shutdown().await;
    }
}
