//! Longshore's command-line client.
