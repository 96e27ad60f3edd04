//! Which ready stage goes to which worker, and why one is left without.

mod assign;
mod fit;
mod hold;
mod permit;

pub use assign::{Candidate, LastWorker, Queue, assign};
pub use fit::{Lane, Machine, Needs, Obstacle, Policy, Shortage};
pub use hold::{Hold, Pause};
pub use permit::{Permit, Room, Rooms};
