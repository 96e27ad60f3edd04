//! Longshore's worker: runs agents, checks and pushes in isolated worktrees.

pub mod adapter;
