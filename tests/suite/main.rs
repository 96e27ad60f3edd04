//! The black-box suite: the real binary, on real Postgres, git and bubblewrap.
#![allow(clippy::unwrap_used)]

mod agent_output;
mod agents;
mod chaos;
mod cli;
mod delivery;
mod dispatch;
mod edits;
mod identity;
mod isolation;
mod newcomer;
mod outages;
mod outbox;
mod promises;
mod records;
mod remotes;
mod replicas;
mod sandbox;
mod setup;
mod storage;
mod survival;
mod telemetry;
mod up;
mod worker_life;
