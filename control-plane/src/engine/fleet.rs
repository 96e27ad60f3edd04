//! The workers that are connected to this replica, and their slots.

use std::collections::{HashMap, HashSet};

use longshore_proto::v1::{self as wire, ServerMessage, server_message::Body};
use longshore_rules::{dispatch::Machine, ids::AttemptId, task::Lease};
use longshore_runtime::shutdown::CancellationToken;
use tokio::sync::mpsc;
use tonic::Status;
use uuid::Uuid;

/// One worker's session.
pub struct Link {
    pub session: Uuid,
    /// The worker's process, and which of its dials this is.
    pub dial: (String, u64),
    /// Whether it takes leases: not before its hello is dealt with, nor after its goodbye.
    pub open: bool,
    /// With all its slots free.
    pub machine: Machine,
    /// A slot stays taken until the worker reports, even after its lease is over, since its processes may still run.
    pub held: HashSet<AttemptId>,
    pub outbound: Outbound,
}

/// The way to a worker. Nobody waits on it: a worker that does not keep up loses its session, and redials.
#[derive(Clone)]
pub struct Outbound {
    pub messages: mpsc::Sender<Result<ServerMessage, Status>>,
    pub ended: CancellationToken,
}

#[derive(Default)]
pub struct Fleet(HashMap<String, Link>);

impl Outbound {
    pub fn send(&self, body: Body) {
        if self.messages.try_send(Ok(ServerMessage { body: Some(body) })).is_err() {
            self.ended.cancel();
        }
    }

    pub fn end(&self, status: Status) {
        let _ = self.messages.try_send(Err(status));
        self.ended.cancel();
    }
}

pub fn stop(attempt: AttemptId, reason: &str) -> Body {
    Body::Stop(wire::Stop { attempt_id: attempt.0.to_string(), reason: reason.into() })
}

impl Link {
    fn free_slots(&self) -> usize {
        let open = self.open && !self.outbound.ended.is_cancelled() && !self.outbound.messages.is_closed();
        if open { self.machine.free_slots.saturating_sub(self.held.len()) } else { 0 }
    }
}

impl Fleet {
    /// Ends the worker's earlier session. False if it is this one that is the earlier.
    pub fn join(&mut self, link: Link) -> bool {
        let worker = link.machine.name.clone();
        match self.0.get(&worker) {
            Some(old) if old.dial.0 != link.dial.0 => {
                old.outbound.end(Status::aborted(format!("another process has connected as worker {worker}")));
            }
            Some(old) if old.dial.1 > link.dial.1 => return false,
            Some(old) => old.outbound.ended.cancel(),
            None => {}
        }
        self.0.insert(worker, link);
        true
    }

    pub fn leave(&mut self, worker: &str, session: Uuid) {
        if self.0.get(worker).is_some_and(|link| link.session == session) {
            self.0.remove(worker);
        }
    }

    pub fn set_open(&mut self, worker: &str, session: Uuid, open: bool) {
        if let Some(link) = self.0.get_mut(worker).filter(|link| link.session == session) {
            link.open = open;
        }
    }

    pub fn free_slots(&self) -> usize {
        self.0.values().map(Link::free_slots).sum()
    }

    /// Those with a free slot.
    pub fn machines(&self) -> Vec<Machine> {
        let free = self.0.values().filter(|link| link.free_slots() > 0);
        free.map(|link| Machine { free_slots: link.free_slots(), ..link.machine.clone() }).collect()
    }

    /// A lease that never arrives is given up at the worker's next hello, or runs out.
    pub fn grant(&mut self, lease: &Lease, message: wire::Lease) {
        if let Some(link) = self.0.get_mut(&lease.worker) {
            link.held.insert(lease.attempt);
            link.outbound.send(Body::Lease(message));
        }
    }

    /// Nothing may come before a welcome. A worker that misses this hears it in answer to its hello or next heartbeat.
    pub fn stop(&self, lease: &Lease, reason: &str) {
        if let Some(link) = self.0.get(&lease.worker).filter(|link| link.open) {
            link.outbound.send(stop(lease.attempt, reason));
        }
    }

    pub fn release(&mut self, lease: &Lease) {
        if let Some(link) = self.0.get_mut(&lease.worker) {
            link.held.remove(&lease.attempt);
        }
    }
}
