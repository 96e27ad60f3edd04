//! The black-box suite: the real binary, on real Postgres, git and bubblewrap.
#![allow(clippy::unwrap_used)]

mod agent_output;
mod agents;
mod chaos;
mod checkpoints;
mod cli;
mod conversations;
mod delivery;
mod dispatch;
mod edits;
mod failover;
mod identity;
mod isolation;
mod lab;
mod lfs;
mod lost_base;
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
mod steering;
mod storage;
mod submodules;
mod survival;
mod telemetry;
mod up;
mod upkeep;
mod watchdog;
mod worker_life;
