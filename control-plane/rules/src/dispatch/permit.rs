//! What only so many of a repo's tasks may do at once. Dispatch hands permits out with leases, under a lock.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Needs, Shortage};
use crate::{
    resource::Repo,
    task::{PullRequest, State, Task},
    text,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permit {
    /// From a task's first attempt, since work that has begun must be free to end in one.
    PullRequest,
    /// Each merge can undo every other repair, so they take turns.
    Conflict,
}

/// How many of a repo's tasks hold a permit, and how many may.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub held: u32,
    pub limit: u32,
}

/// By repo. A permit that is not here has no limit.
pub type Rooms = BTreeMap<(String, Permit), Room>;

impl Needs {
    pub(super) fn without_room(&self, rooms: &Rooms) -> Option<Shortage> {
        self.permits.iter().find_map(|permit| {
            let room = rooms.get(&(self.repo.clone(), *permit)).filter(|room| room.held >= room.limit)?;
            Some(permit.shortage(&self.repo, *room))
        })
    }

    pub(super) fn take_room(&self, rooms: &mut Rooms) {
        for permit in &self.permits {
            rooms.entry((self.repo.clone(), *permit)).and_modify(|room| room.held += 1);
        }
    }
}

impl Permit {
    pub const ALL: [Self; 2] = [Self::PullRequest, Self::Conflict];

    pub fn limit(self, repo: &Repo) -> Option<u32> {
        match self {
            Self::PullRequest => repo.max_open_prs.map(Into::into),
            Self::Conflict => Some(1),
        }
    }

    fn shortage(self, repo: &str, Room { held, limit }: Room) -> Shortage {
        match self {
            Self::PullRequest => Shortage {
                reason: format!(
                    "repo {repo} has {} open or on the way, and its max_open_prs is {limit}",
                    text::count(held as usize, "pull request")
                ),
                hint: Some(format!(
                    "merge or close one, or raise it with `longshore repo set {repo} --max-open-prs N`"
                )),
                who: "whoever may merge or close one of them",
            },
            Self::Conflict => Shortage {
                reason: format!("another task is repairing a conflict in repo {repo}, and they take turns"),
                hint: None,
                who: "that task, by finishing its repair",
            },
        }
    }
}

impl Task {
    /// Those that its next attempt needs, and that it does not hold.
    pub fn lacking_permits(&self) -> BTreeSet<Permit> {
        let needs = |permit: &Permit| match permit {
            Permit::PullRequest => self.target.writable && self.target.pull_request == PullRequest::Wanted,
            Permit::Conflict => self.drift.conflict.is_some(),
        };
        Permit::ALL.into_iter().filter(|permit| needs(permit) && !self.permits.contains(permit)).collect()
    }

    /// A task that waits for a person keeps no other from its repair.
    pub(crate) fn return_permits(&mut self) {
        let (state, is_open) = (self.state(), self.target.writable && self.pull.is_open());
        let at_work = matches!(state, State::Queued | State::Running | State::Waiting);
        self.permits.retain(|permit| match permit {
            Permit::PullRequest => state != State::Finished,
            Permit::Conflict => at_work,
        });
        self.permits.extend(is_open.then_some(Permit::PullRequest));
    }
}
