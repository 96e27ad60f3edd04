//! Longshore's worker: runs agents, checks and pushes in isolated worktrees.
