//! Which lanes dispatch may draw from, and their first tasks.

use std::collections::BTreeSet;

use longshore_rules::dispatch::{Candidate, Limit, Machine, Policy, Queue, Rooms, Shares};

use super::{batch::Batch, dispatch::MOST_LEASES, fleet::Fleet};
use crate::{
    error::Result,
    store::{self, Db, hold::Holds},
};

/// What the last dispatch left in Postgres, which decides how the next one reads it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    /// There is no need to ask.
    Empty,
    /// The lanes are read together with their first tasks.
    Ready,
    /// Some lane could not run. The lanes are read alone, and then the tasks of those that can.
    Held,
}

/// What there is to choose from. The limits in `policy` are locked.
pub struct Open {
    pub queues: Vec<Queue>,
    /// The first `near` are this replica's own.
    pub machines: Vec<Machine>,
    pub near: usize,
    pub policy: Policy,
    pub shares: Shares,
    /// Whether a lane was left out, or has only so much room.
    pub held: bool,
    /// A head that this batch has changed may have hidden the task behind it.
    pub superseded: bool,
}

pub async fn read(db: &impl Db, backlog: Backlog, free_slots: usize) -> Result<Vec<Queue>> {
    match backlog {
        Backlog::Ready if free_slots > 0 => store::queue::heads(db, free_slots.min(MOST_LEASES)).await,
        Backlog::Held if free_slots > 0 => store::queue::lanes(db).await,
        _ => Ok(vec![]),
    }
}

pub async fn open(
    db: &impl Db,
    batch: &mut Batch<'_>,
    mut queues: Vec<Queue>,
    fleet: &Fleet,
    holds: Holds,
) -> Result<Open> {
    let mut superseded = false;
    for queue in &mut queues {
        superseded |= drop_superseded(&mut queue.candidates, batch);
    }
    add_ready(&mut queues, batch);
    let (lanes, ended) = (queues.len(), batch.changes.ended_attempts());
    let mut machines = fleet.machines();
    machines.retain(|machine| !holds.draining.contains(&machine.name));
    let near = machines.len();
    let mut policy = Policy { holds: batch.holds.drain(..).chain(holds.lanes).collect(), ..Policy::default() };
    if policy.cooldowns().next().is_some() {
        if machines.iter().any(|machine| !machine.sandboxed) {
            policy.unsandboxed_repos = store::resource::unsandboxed_repos(db).await?;
        }
        queues.iter_mut().for_each(|it| it.lane.needs = it.lane.needs.clone().in_effect(&machines, &policy));
    }
    queues.retain(|queue| policy.hold(&queue.lane.needs).is_none());

    // This look takes no lock, so a full limit holds no other replica up. Whoever makes room in one wakes the rest.
    let limits = queues.iter().filter(|queue| holds.limited || !queue.lane.needs.permits.is_empty());
    let limits = limits.flat_map(|queue| queue.lane.needs.limits());
    let wanted = limits.filter(|limit| holds.limited || matches!(limit, Limit::Permit(..))).collect();
    let unsandboxed = !queues.is_empty() && machines.iter().any(|machine| !machine.sandboxed);
    (policy.rooms, policy.unsandboxed_repos) = tokio::try_join!(store::limit::rooms(db, &wanted, &ended), async {
        if unsandboxed { store::resource::unsandboxed_repos(db).await } else { Ok(BTreeSet::new()) }
    })?;
    queues.retain(|queue| queue.lane.needs.room(&policy.rooms) != Some(0));
    let (mut queues, mut unfit): (Vec<_>, Vec<_>) = queues.into_iter().partition(|it| fits(it, &machines, &policy));

    // Room that comes free here may be due to a task that only another replica's worker can run.
    let contested = set_limits(&queues, &policy.rooms);
    unfit.retain(|queue| queue.lane.needs.rooms(&policy.rooms).any(|(limit, _)| contested.contains(limit)));
    if !unfit.is_empty() {
        let all;
        (all, policy.unsandboxed_repos) =
            tokio::try_join!(store::worker::machines(db, fleet.lease_time), store::resource::unsandboxed_repos(db))?;
        let far: Vec<_> = all.into_iter().filter(|machine| !fleet.has(&machine.name)).collect();
        unfit.retain(|queue| fits(queue, &far, &policy));
        machines.extend(far.into_iter().filter(|_| !unfit.is_empty()));
        queues.append(&mut unfit);
    }

    let limits = set_limits(&queues, &policy.rooms);
    if !limits.is_empty() {
        store::limit::lock(db, &limits).await?;
    }
    // Room may have grown since the first look. If it has, whoever made it has woken this replica.
    let most = machines.iter().map(|machine| machine.free_slots).sum::<usize>().min(MOST_LEASES);
    let depth = |queue: &Queue| queue.lane.needs.room(&policy.rooms).map_or(most, |room| most.min(room as usize));
    let unread: Vec<_> = queues.iter().filter_map(|queue| Some((queue.unread.as_deref()?, depth(queue)))).collect();
    let (rooms, mut heads, shares) = tokio::try_join!(
        store::limit::rooms(db, &limits, &ended),
        store::queue::heads_of(db, &unread),
        store::queue::shares(db, queues.iter().map(|queue| queue.lane.submitter.as_str()).collect(), &ended),
    )?;
    for queue in &mut queues {
        let mut stored = queue.unread.take().and_then(|key| heads.remove(&key)).unwrap_or_default();
        superseded |= drop_superseded(&mut stored, batch);
        queue.candidates.append(&mut stored);
    }
    let held = queues.len() < lanes || !limits.is_empty();
    Ok(Open { queues, machines, near, policy: Policy { rooms, ..policy }, shares, held, superseded })
}

fn fits(queue: &Queue, machines: &[Machine], policy: &Policy) -> bool {
    machines.iter().any(|machine| queue.lane.needs.obstacle(machine, policy).is_none())
}

fn set_limits(queues: &[Queue], rooms: &Rooms) -> BTreeSet<Limit> {
    queues.iter().flat_map(|queue| queue.lane.needs.rooms(rooms)).map(|(limit, _)| limit.clone()).collect()
}

/// What the batch knows of a task is newer than what was read from its lane. True if there was such a one.
fn drop_superseded(stored: &mut Vec<Candidate>, batch: &Batch<'_>) -> bool {
    let before = stored.len();
    stored.retain(|candidate| batch.record(candidate.task).is_none());
    stored.len() < before
}

fn add_ready(queues: &mut Vec<Queue>, batch: &Batch<'_>) {
    for record in batch.ready() {
        let Some(lane) = record.lane() else { continue };
        let machine = &record.machine;
        let candidate = Candidate {
            task: record.id,
            number: machine.number,
            priority: record.priority,
            last_worker: machine.last_worker.clone(),
        };
        match queues.iter_mut().find(|queue| queue.lane == lane) {
            Some(queue) => queue.candidates.push(candidate),
            None => queues.push(Queue { lane, candidates: vec![candidate], unread: None }),
        }
    }
}
