//! `server backup` and `server restore`: a whole deployment in one file.
//!
//! The file holds the bucket's objects too, and a restore puts them in Postgres. So a restored copy needs nothing of
//! the deployment that it came from, and knows of no object that it could delete there.

mod archive;
mod folder;
mod restore;
mod save;

use std::path::{Path, PathBuf};

use clap::Args;
pub use restore::{Restored, restore};
pub use save::{BackedUp, backup};

use crate::ObjectStoreOptions;

/// Who the pauses are by with which a restored deployment comes up.
pub const RESTORE: &str = "restore";

#[derive(Args, Clone)]
pub struct BackupOptions {
    /// Where to write it, or `-` for stdout. It holds the authority's key
    pub file: PathBuf,
    /// Replace FILE, once the new backup is whole
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub objects: ObjectStoreOptions,
}

#[derive(Args, Clone)]
pub struct RestoreOptions {
    /// What `server backup` wrote, or `-` for stdin
    pub file: PathBuf,
    /// The number of the next task [default: well past those that may have been used since the backup]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..1 << 48))]
    pub next_task: Option<i64>,
}

impl BackupOptions {
    pub fn is_piped(&self) -> bool {
        is_pipe(&self.file)
    }
}

fn is_pipe(file: &Path) -> bool {
    file == Path::new("-")
}
