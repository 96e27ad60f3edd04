//! Tickets: taking them in, and the one reconciler of their cards.
//!
//! A change of a task and a poll of its board only make a look due. A look reads the ticket, tells the task what people
//! have done there, and writes what the ticket then lacks. It can be repeated at any point.

mod board;
mod desk;
mod intake;
mod look;
mod order;

use std::convert::Infallible;

pub use board::Board;
pub use desk::Desk;
pub use order::{Hindrance, Order, Terms};

use crate::{loops::Loops, pulls::rounds, signals::Topic, store};

pub async fn run(loops: &Loops) -> Infallible {
    let (a_look, a_round) = ("a look at a ticket", "a round of intake");
    let cards = |_, room| async move {
        let due = async { store::card::claim(&loops.store.get().await?, loops.lease_time, room).await };
        rounds::claimed(due.await, a_look)
    };
    let projects = |_, room| async move {
        let due = async { store::intake::claim(&loops.store.get().await?, loops.lease_time, room).await };
        rounds::claimed(due.await, a_round)
    };
    tokio::select! {
        never = rounds::run(loops, Topic::Tickets, a_look, cards, look::reconcile) => never,
        never = rounds::run(loops, Topic::Tickets, a_round, projects, intake::round) => never,
    }
}
