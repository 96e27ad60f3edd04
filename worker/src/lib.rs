//! Longshore's worker: runs agents, checks and pushes in isolated worktrees.

pub mod adapter;
mod link;
mod options;

pub use options::{Options, SandboxKind};
use tokio_util::sync::CancellationToken;

/// Joins the deployment if need be, and works until `shutdown`.
pub async fn run(options: Options, shutdown: CancellationToken) -> anyhow::Result<()> {
    tracing::debug!(slots = options.slots(), "starting");
    shutdown.run_until_cancelled(link::join::credentials(&options, &options.dir)).await.transpose()?;
    Ok(())
}
