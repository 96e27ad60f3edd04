//! What the fake forges share: accounts, real git repos served over HTTP, pull requests, webhooks and faults.
//!
//! A [`Dialect`] puts one forge's API on the [`Host`].

mod acts;
mod bare;
mod hooks;
mod host;
mod people;
mod pull;
mod repo;
mod server;
mod wire;

pub use bare::{Bare, FileDiff, Method};
pub use hooks::{Change, Delivery, Event, Hook, hmac_sha256};
pub use host::{Host, User};
pub use pull::{Comment, Place, Pull, PullState, Review, Verdict};
pub use repo::{Access, Check, CheckState, Protection, Repo, Unmergeable};
pub use server::{Dialect, Exchange, Hold, Hosting};
pub use wire::{Page, Reply, Request};
