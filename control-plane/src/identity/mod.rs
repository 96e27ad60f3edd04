//! Who is calling: the certificate authority, join tokens, and the TLS listener.

mod authority;
mod callers;
mod dir;
pub mod listener;
pub mod tokens;

pub use callers::{Callers, Claim, require_certificate};
pub use dir::ServerDir;
