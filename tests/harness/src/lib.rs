//! Real deployments and scripted servers for Longshore's tests.

pub mod model;
