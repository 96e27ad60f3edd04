//! The workers that are connected to this replica, and their slots.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use longshore_proto::v1::{self as wire, ServerMessage, server_message::Body};
use longshore_rules::{dispatch::Machine, ids::AttemptId, task::Lease};
use longshore_runtime::shutdown::CancellationToken;
use tokio::sync::mpsc;
use tonic::Status;
use uuid::Uuid;

use crate::signals::lock;

/// One worker's session, as the engine and the stream's own task share it.
pub struct Link {
    pub session: Uuid,
    /// When the worker's process started, and which of its dials this is.
    pub dial: (u64, u64),
    /// With all its slots free.
    pub machine: Machine,
    /// Whether it takes leases: not before its hello is dealt with, after its goodbye, or while its disk is low.
    pub open: AtomicBool,
    /// A slot stays taken until the worker reports, even after its lease is over, since its processes may still run.
    pub held: Mutex<HashSet<AttemptId>>,
    pub messages: mpsc::Sender<Result<ServerMessage, Status>>,
    pub ended: CancellationToken,
}

pub struct Fleet {
    links: HashMap<String, Arc<Link>>,
    /// Another replica's worker counts as connected for this long after it was last heard.
    pub lease_time: Duration,
}

impl Link {
    /// Nobody waits on a worker: one that does not keep up loses its session, and redials.
    pub fn send(&self, body: Body) {
        if self.messages.try_send(Ok(ServerMessage { body: Some(body) })).is_err() {
            self.ended.cancel();
        }
    }

    pub fn end(&self, status: Status) {
        let _ = self.messages.try_send(Err(status));
        self.ended.cancel();
    }

    /// Ends a session that one of the process started at `started` has taken the place of.
    pub fn give_way(&self, started: u64) {
        if started == self.dial.0 {
            self.ended.cancel();
        } else {
            self.end(Status::aborted(format!("another process has connected as worker {}", self.machine.name)));
        }
    }

    pub fn held(&self) -> Vec<AttemptId> {
        lock(&self.held).iter().copied().collect()
    }

    fn free_slots(&self) -> usize {
        let open = self.open.load(Ordering::Acquire) && !self.ended.is_cancelled() && !self.messages.is_closed();
        if open { self.machine.free_slots.saturating_sub(lock(&self.held).len()) } else { 0 }
    }
}

impl Fleet {
    pub fn new(lease_time: Duration) -> Self {
        Self { links: HashMap::new(), lease_time }
    }

    pub fn has(&self, worker: &str) -> bool {
        self.links.contains_key(worker)
    }

    /// Ends the worker's earlier session. False if it is this one that is the earlier.
    pub fn join(&mut self, link: Arc<Link>) -> bool {
        match self.links.get(&link.machine.name) {
            Some(old) if old.dial > link.dial && !old.ended.is_cancelled() => return false,
            Some(old) => old.give_way(link.dial.0),
            None => {}
        }
        self.links.insert(link.machine.name.clone(), link);
        true
    }

    pub fn leave(&mut self, link: &Link) {
        if self.links.get(&link.machine.name).is_some_and(|current| current.session == link.session) {
            self.links.remove(&link.machine.name);
        }
    }

    pub fn free_slots(&self) -> usize {
        self.links.values().map(|link| link.free_slots()).sum()
    }

    /// Those with a free slot.
    pub fn machines(&self) -> Vec<Machine> {
        let free = self.links.values().map(|link| (link, link.free_slots())).filter(|(_, free_slots)| *free_slots > 0);
        free.map(|(link, free_slots)| Machine { free_slots, ..link.machine.clone() }).collect()
    }

    /// A lease that never arrives is given up at the worker's next hello, or runs out.
    pub fn grant(&self, lease: &Lease, message: wire::Lease) {
        if let Some(link) = self.links.get(&lease.worker) {
            // In this order, so that no word about a lease overtakes it.
            link.send(Body::Lease(message));
            lock(&link.held).insert(lease.attempt);
        }
    }

    pub fn release(&self, lease: &Lease) {
        if let Some(link) = self.links.get(&lease.worker) {
            lock(&link.held).remove(&lease.attempt);
        }
    }
}
