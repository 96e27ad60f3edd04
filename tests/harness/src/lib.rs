//! Real deployments and scripted servers for Longshore's tests.
