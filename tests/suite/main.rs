//! The black-box suite: the real binary, on real Postgres, git and bubblewrap.
#![allow(clippy::unwrap_used)]

mod agent_output;
mod agents;
mod cli;
mod delivery;
mod edits;
mod isolation;
mod newcomer;
mod remotes;
mod sandbox;
mod setup;
mod up;
mod worker_life;
mod dispatch;
mod identity;
mod outages;
mod outbox;
mod promises;
mod records;
mod telemetry;
