//! Filling free slots, in the same transaction as whatever made a task ready or a slot free.

use std::collections::{BTreeSet, HashMap};

use longshore_proto::v1::ArtifactKind;
use longshore_rules::{
    dispatch::{self, Candidate, Machine, Needs, Obstacle, Policy, Queue},
    ids::{AttemptId, TaskId},
    step::{Brief, Step},
    task::{Input, Lease},
};
use uuid::Uuid;

use super::{SYSTEM, batch::Batch, grant};
use crate::{
    error::Result,
    store::{self, Db, blob::Blob, hold::Holds, task::Record},
};

/// Bounds a transaction. Where more slots are free, another follows at once.
const MOST_LEASES: usize = 256;

/// What dispatch did not get to.
#[derive(Clone, Copy)]
pub struct Left {
    /// Ready tasks may remain.
    pub backlog: bool,
    /// And slots may be free for them.
    pub again: bool,
}

/// The heads of the lanes in Postgres, deep enough to fill `free` slots from any one.
pub async fn heads(db: &impl Db, free: usize) -> Result<Vec<Queue>> {
    if free == 0 { Ok(vec![]) } else { store::queue::heads(db, free.min(MOST_LEASES)).await }
}

pub async fn fill(
    db: &impl Db,
    batch: &mut Batch<'_>,
    mut queues: Vec<Queue>,
    mut machines: Vec<Machine>,
    holds: Holds,
) -> Result<Left> {
    let stored = !queues.is_empty();
    // A head that this batch has changed may have hidden the task behind it.
    let superseded = queues.iter().flat_map(|queue| &queue.candidates).any(|head| batch.record(head.task).is_some());
    merge(&mut queues, batch);
    let needs_policy = !queues.is_empty() && machines.iter().any(|machine| !machine.sandboxed);
    let contested = queues.iter().any(|queue| queue.lane.submitter != queues[0].lane.submitter);
    let lanes = || queues.iter().map(|queue| (&queue.lane.needs, &queue.candidates));
    let wanted = lanes().flat_map(|(needs, _)| needs.permits.iter().map(|permit| (needs.repo.as_str(), *permit)));
    let asking = lanes().filter(|(needs, _)| !needs.permits.is_empty());
    let counted: HashMap<_, _> =
        asking.flat_map(|(needs, candidates)| candidates.iter().map(|it| (it.task, needs.clone()))).collect();
    let wanted: BTreeSet<_> = wanted.collect();
    let (rooms, unsandboxed_repos, running) = tokio::try_join!(
        store::permit::lock_rooms(db, wanted),
        async { if needs_policy { store::resource::unsandboxed_repos(db).await } else { Ok(BTreeSet::new()) } },
        async { if contested { store::lease::count_by_submitter(db).await } else { Ok(HashMap::new()) } },
    )?;
    let holds = batch.holds.drain(..).chain(holds.lanes).collect();
    let policy = Policy { unsandboxed_repos, holds, rooms };
    let mut assigned = dispatch::assign(queues, &mut machines, &policy, running);
    assigned.truncate(MOST_LEASES);

    let tasks = || assigned.iter().map(|(task, _)| *task);
    let unlocked: Vec<_> = tasks().filter(|task| batch.record(*task).is_none()).collect();
    // Only an agent's step has a prompt. A task that is not locked yet may be at any stage by the time it is.
    let prompts = |record: &Record| Needs::of(&record.machine, &record.settings).agent.is_some();
    let older: Vec<_> =
        tasks().filter(|task| batch.brief(*task).is_none() && batch.record(*task).is_none_or(prompts)).collect();
    let (locked, briefs) = tokio::try_join!(store::task::lock_ready(db, &unlocked), store::brief::load(db, &older))?;
    batch.adopt(locked);
    let mut leased = 0;
    for (task, machine) in &assigned {
        // An edit may have moved it to another lane since its head was read.
        let needs = batch.record(*task).map(|record| Needs::of(&record.machine, &record.settings));
        if needs.as_ref().is_some_and(|it| !it.permits.is_empty() && counted.get(task) != Some(it)) {
            continue;
        }
        if needs.as_ref().is_some_and(|needs| policy.hold(needs).is_some()) {
            continue;
        }
        if needs.and_then(|needs| needs.obstacle(&machines[*machine], &policy)).is_some_and(|it| it != Obstacle::Busy) {
            continue;
        }
        let brief = batch.brief(*task).or(briefs.get(task).map(String::as_str)).unwrap_or_default();
        leased += usize::from(lease(batch, *task, brief, &machines[*machine].name)?);
    }
    Ok(Left {
        backlog: stored || batch.ready().next().is_some(),
        again: leased < assigned.len() || assigned.len() == MOST_LEASES || superseded,
    })
}

/// What the batch knows of a task is newer than what was read from its lane.
fn merge(queues: &mut Vec<Queue>, batch: &Batch<'_>) {
    for queue in queues.iter_mut() {
        queue.candidates.retain(|candidate| batch.record(candidate.task).is_none());
    }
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
            None => queues.push(Queue { lane, candidates: vec![candidate] }),
        }
    }
}

/// False if the task was not to be had, or cannot run.
fn lease(batch: &mut Batch<'_>, task: TaskId, brief: &str, worker: &str) -> Result<bool> {
    let Some(record) = batch.record(task) else { return Ok(false) };
    let step = match Step::resolve(&record.machine, &record.settings, Brief { title: &record.title, text: brief }) {
        Ok(step) => step,
        Err(refusal) => return batch.apply(task, SYSTEM, Input::Unrunnable { cause: refusal.message }).map(|_| false),
    };
    let lease = Lease { attempt: AttemptId(Uuid::new_v4()), worker: worker.to_owned() };
    batch.apply(task, SYSTEM, Input::Lease(lease.clone()))?;
    if let Step::Agent { prompt, .. } = &step {
        batch.attach(task, ArtifactKind::Prompt, Some(Blob::whole(prompt.as_bytes())?));
    }
    if let Some(message) = batch.record(task).map(|record| grant::message(record, &lease, step)) {
        batch.changes.grants.push((lease, message));
    }
    Ok(true)
}
