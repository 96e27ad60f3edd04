//! Longshore's behaviour as pure functions.
