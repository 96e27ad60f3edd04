//! The black-box suite: the real binary, on real Postgres, git and bubblewrap.
#![allow(clippy::unwrap_used)]

mod agent_output;
mod agents;
mod chaos;
mod cli;
mod delivery;
mod dispatch;
mod edits;
mod failover;
mod identity;
mod isolation;
mod newcomer;
mod outages;
mod outbox;
mod promises;
mod records;
mod remotes;
mod replicas;
mod salvage;
mod sandbox;
mod setup;
mod spool;
mod storage;
mod survival;
mod telemetry;
mod up;
mod upkeep;
mod worker_life;
