//! Real deployments and scripted servers for Longshore's tests and benchmarks.
//!
//! Everything here panics with the cause when it cannot do what it is asked, and ends what it started when dropped.
#![allow(clippy::unwrap_used)]

mod board;
mod browser;
mod cli;
mod collector;
mod dashboard;
mod emulate;
mod fleet;
pub mod forge;
mod git_server;
pub mod hosting;
pub mod json;
pub mod kubernetes;
mod laptop;
mod mcp;
mod mcp_client;
pub mod model;
mod past;
mod postgres;
mod process;
mod proxy;
mod registry;
mod remote;
mod seaweed;
mod simulated;
mod site;
mod slack;
mod tmux;
pub mod tracker;
mod victoria;
mod wait;
mod webhook;

pub use board::Board;
pub use browser::Browser;
pub use cli::{Cli, Output, binary};
pub use collector::{Collector, Span};
pub use dashboard::{Dashboard, Query};
pub use emulate::Emulate;
pub use fleet::{Fleet, FleetBuilder, Gate, WorkerBuilder};
pub use git_server::GitServer;
pub use laptop::Laptop;
pub use mcp::McpServer;
pub use mcp_client::McpClient;
pub use postgres::Postgres;
pub use process::{Process, is_root, own_address, run};
pub use proxy::{Link, Proxy};
pub use registry::Registry;
pub use remote::{Remote, git};
pub use seaweed::Seaweed;
pub use simulated::SimulatedWorker;
pub use site::Site;
pub use slack::{Mishap, Slack};
pub use tmux::Tmux;
pub use victoria::{Sample, Victoria};
pub use wait::{eventually, within_patience};
pub use webhook::Webhook;
