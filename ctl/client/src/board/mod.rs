//! `longshore ui`: pages on the loopback interface, which call the control plane with the caller's certificate.

mod access;
mod api;
mod assets;
mod cells;
mod choice;
pub mod diff;
mod failure;
mod fleet;
pub mod html;
mod inbox;
mod live;
mod markdown;
mod new;
mod overview;
mod page;
mod pager;
mod pauses;
mod reviews;
mod schedules;
mod scorecard;
mod server;
mod settings;
mod task;
mod terminal;
mod tickets;

use std::sync::Arc;

pub use access::{Invitation, Knocker};
use axum::Router;
pub use failure::{Failure, Result};
use longshore_proto::v1::{DeploymentStatus, Principal, Role};
pub use page::{Back, Live, Page, Section};
pub use server::Server;
use tokio_util::sync::CancellationToken;

use crate::link::Link;

/// What every handler has.
#[derive(Clone)]
pub struct Board {
    pub link: Arc<Link>,
    /// Ends every stream, so that the server can stop.
    pub stopping: CancellationToken,
    news: Arc<live::News>,
}

pub fn routes() -> Router<Board> {
    Router::new()
        .merge(api::routes())
        .merge(assets::routes())
        .merge(live::routes())
        .merge(overview::routes())
        .merge(task::routes())
        .merge(inbox::routes())
        .merge(new::routes())
        .merge(tickets::routes())
        .merge(reviews::routes())
        .merge(fleet::routes())
        .merge(pauses::routes())
        .merge(schedules::routes())
        .merge(scorecard::routes())
        .merge(settings::routes())
        .merge(terminal::routes())
}

impl Board {
    pub fn me(&self) -> Principal {
        self.news.standing().me
    }

    /// Only decides what is offered. The control plane decides what is allowed.
    pub fn may_write(&self) -> bool {
        matches!(self.me().role(), Role::Member | Role::Admin)
    }

    pub fn is_admin(&self) -> bool {
        self.me().role() == Role::Admin
    }

    /// As last seen, at most a few seconds ago.
    pub fn status(&self) -> DeploymentStatus {
        self.news.standing().status
    }

    /// Has every live page fetched again.
    pub fn announce(&self) {
        self.news.announce(Vec::new());
    }
}
