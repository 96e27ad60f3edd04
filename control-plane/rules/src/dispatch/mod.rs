//! Which ready stage goes to which worker, and why one is left without.

mod assign;
mod fit;
mod permit;

pub use assign::{Candidate, LastWorker, Queue, assign};
pub use fit::{Lane, Machine, Needs, Obstacle, Pause, Policy, Shortage};
pub use permit::{Permit, Room, Rooms};
