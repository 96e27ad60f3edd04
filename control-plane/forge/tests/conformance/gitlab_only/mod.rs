//! What only GitLab has.

mod checks;
mod reviews;
