//! Whose turn it is, and so where a task stands in the queue.

use std::{cmp::Reverse, collections::HashMap};

use super::{Lane, Machine, Needs, Obstacle, Policy};
use crate::ids::TaskNumber;

/// What a submitter has had of the workers. The least goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    /// Their live attempts.
    pub running: u64,
    /// Greater for whoever was given a lease later. Where submitters outnumber slots, most have nothing running, and
    /// the oldest backlogs would otherwise take every slot.
    pub turn: i64,
}

/// By submitter.
pub type Shares = HashMap<String, Share>;

/// A lane's tasks, set against one queued task.
#[derive(Clone, Debug)]
pub struct Tally {
    pub lane: Lane,
    pub all: u64,
    /// Those with a higher priority.
    pub higher: u64,
    /// Those with the same, how many of them are older, and the oldest.
    pub equal: u64,
    pub older: u64,
    pub oldest: Option<TaskNumber>,
}

/// Among the queued tasks that wait for the same workers or limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// From 1.
    pub position: u64,
    pub of: u64,
}

#[derive(Clone, Copy, Default)]
struct Backlog {
    higher: u64,
    equal: u64,
    older: u64,
    oldest: Option<TaskNumber>,
}

impl Lane {
    /// Where the task that the tallies are set against would start, if room came and nothing else changed.
    pub fn place(&self, tallies: &[Tally], shares: &Shares, machines: &[Machine], policy: &Policy) -> Place {
        let (mut backlogs, mut of) = (HashMap::<_, Backlog>::new(), 0);
        for tally in tallies.iter().filter(|tally| self.needs.waits_with(&tally.lane.needs, machines, policy)) {
            let backlog = backlogs.entry(&tally.lane.submitter).or_default();
            backlog.higher += tally.higher;
            backlog.equal += tally.equal;
            backlog.older += tally.older;
            backlog.oldest = backlog.oldest.into_iter().chain(tally.oldest).min();
            of += tally.all;
        }
        // Tasks of one priority go out in rounds, of one for each submitter. Each joins in the round of as many as they
        // have running by then, and at its front, since the others have just had a turn.
        let entry = |submitter: &String, backlog: Backlog| {
            let Share { running, turn } = shares.get(submitter).copied().unwrap_or_default();
            (Reverse(running + backlog.higher), backlog.higher > 0, turn, backlog.oldest)
        };
        let own = backlogs.remove(&self.submitter).unwrap_or_default();
        let own_entry = entry(&self.submitter, own);
        let round = own_entry.0.0 + own.older;
        let others = backlogs.into_iter().map(|(submitter, backlog)| {
            let entry = entry(submitter, backlog);
            let rounds = (round + u64::from(entry < own_entry)).saturating_sub(entry.0.0);
            backlog.higher + backlog.equal.min(rounds)
        });
        let position = 1 + own.higher + own.older + others.sum::<u64>();
        Place { position, of: of.max(position) }
    }
}

impl Needs {
    /// Whether the other's stages could take a slot or room that these want, and are held back by nothing more.
    fn waits_with(&self, other: &Self, machines: &[Machine], policy: &Policy) -> bool {
        let fits = |needs: &Self, machine| {
            needs
                .obstacle(machine, policy)
                .is_none_or(|it| matches!(it, Obstacle::Busy | Obstacle::LowDisk | Obstacle::Draining { .. }))
        };
        let has = |limit| self.rooms(&policy.rooms).any(|(own, _)| own == limit);
        let shares_worker = machines.iter().any(|machine| fits(self, machine) && fits(other, machine));
        let shares_limit = other.rooms(&policy.rooms).any(|(limit, _)| has(limit))
            && machines.iter().any(|machine| fits(other, machine));
        let mut holds = policy.holds.iter().filter(|hold| hold.worker().is_none() && hold.covers(other));
        (self == other || machines.is_empty() || shares_worker || shares_limit)
            && holds.all(|hold| hold.covers(self))
            && other.full(&policy.rooms).all(|(limit, _)| has(limit))
    }
}
