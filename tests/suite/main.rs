//! The black-box suite: the real binary, on real Postgres, git and bubblewrap.
#![allow(clippy::unwrap_used)]

mod delivery;
