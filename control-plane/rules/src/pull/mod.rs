//! Pull requests.

pub mod text;
pub mod view;
