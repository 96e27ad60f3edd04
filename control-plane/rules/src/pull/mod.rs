//! Pull requests. [`assess`] says what one needs, from its current state and never from an event.

mod assess;
mod ci;
mod feedback;
mod merge;
mod pace;
mod policy;
mod remarks;
mod sight;
mod state;
pub mod text;
mod theirs;
pub mod view;

pub use assess::{Next, Repair, Waiting, assess};
pub use ci::logs_wanted;
pub use feedback::MAX_EXCERPT_BYTES;
pub(crate) use merge::reviewers_to_ask;
pub use pace::{POLLED_AT_ONCE, Pace, PollCost};
pub use policy::{Policy, Syncing};
pub use sight::{Basis, Details, News, Observation, Sight};
pub use state::{Act, Followed, Hold, MergeAnswer, Opened, Owed, Phase, Trigger, Wish};
pub(crate) use state::{Round, Still, Tried};
pub use theirs::{Role, Theirs};
