//! Longshore's gRPC control plane on Postgres.
