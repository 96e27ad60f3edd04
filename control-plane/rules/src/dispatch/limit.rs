//! How many tasks may do a thing at once. Dispatch takes room in a limit along with the lease, under a lock.

use std::{collections::BTreeMap, fmt};

use super::{Needs, Permit, Shortage};
use crate::{resource::Kind, text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// On the live attempts of a project, a repo or an agent, by its name.
    Running(Kind, String),
    /// On a repo's tasks that hold a permit, which outlasts an attempt.
    Permit(String, Permit),
}

/// How many tasks count towards a limit, and how many may.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub held: u32,
    pub most: u32,
}

/// A limit that is not here is not set.
pub type Rooms = BTreeMap<Limit, Room>;

impl Room {
    fn left(self) -> u32 {
        self.most.saturating_sub(self.held)
    }
}

impl Limit {
    /// The field in which a resource of this kind limits its live attempts.
    pub fn field(kind: Kind) -> Option<&'static str> {
        match kind {
            Kind::Project | Kind::Repo => Some("max_running"),
            Kind::Agent => Some("max_concurrent"),
            _ => None,
        }
    }

    fn shortage(&self, room: Room) -> Shortage {
        match self {
            Self::Permit(repo, permit) => permit.shortage(repo, room),
            Self::Running(kind, name) => {
                let (field, tasks) = (Self::field(*kind).unwrap_or_default(), text::count(room.held as usize, "task"));
                Shortage {
                    reason: format!("{kind} {name} has {tasks} running, and its {field} is {}", room.most),
                    hint: Some(format!("raise it with `longshore {kind} set {name} --{} N`", field.replace('_', "-"))),
                    who: "an admin, or a running task, by finishing its stage",
                }
            }
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running(kind, name) => write!(f, "{} of {kind} {name}", Self::field(*kind).unwrap_or_default()),
            Self::Permit(repo, Permit::PullRequest) => write!(f, "max_open_prs of repo {repo}"),
            Self::Permit(repo, Permit::Conflict) => write!(f, "conflict repairs in repo {repo}"),
        }
    }
}

impl Needs {
    /// All that would count such a stage, whether or not they are set. Those that take longest to make room come first.
    pub fn limits(&self) -> impl Iterator<Item = Limit> {
        let permits = self.permits.iter().map(|permit| Limit::Permit(self.repo.clone(), *permit));
        let owners = [(Kind::Repo, &self.repo), (Kind::Project, &self.project)];
        let owners = owners.into_iter().chain(self.agent_name.iter().map(|name| (Kind::Agent, name)));
        permits.chain(owners.map(|(kind, name)| Limit::Running(kind, name.clone())))
    }

    /// Those of its limits that are set.
    pub fn rooms<'a>(&self, rooms: &'a Rooms) -> impl Iterator<Item = (&'a Limit, Room)> {
        let limits = (!rooms.is_empty()).then(|| self.limits()).into_iter().flatten();
        limits.filter_map(|limit| rooms.get_key_value(&limit)).map(|(limit, room)| (limit, *room))
    }

    /// How many more such stages may start. `None`: any number.
    pub fn room(&self, rooms: &Rooms) -> Option<u32> {
        self.rooms(rooms).map(|(_, room)| room.left()).min()
    }

    pub(super) fn full<'a>(&self, rooms: &'a Rooms) -> impl Iterator<Item = (&'a Limit, Room)> {
        self.rooms(rooms).filter(|(_, room)| room.left() == 0)
    }

    pub(super) fn without_room(&self, rooms: &Rooms) -> Option<Shortage> {
        self.full(rooms).next().map(|(limit, room)| limit.shortage(room))
    }

    pub(super) fn take_room(&self, rooms: &mut Rooms) {
        if !rooms.is_empty() {
            for limit in self.limits() {
                rooms.entry(limit).and_modify(|room| room.held += 1);
            }
        }
    }
}
