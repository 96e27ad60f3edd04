//! The room on the file system that holds the worker's folder.

use std::path::{Path, PathBuf};

use bytesize::{ByteSize, GIB};
use longshore_proto::v1::Disk;
use rustix::fs::{StatVfs, statvfs};

use crate::disk::blocking;

/// Checkouts are many small files, and can use up inodes long before bytes.
const MIN_FREE_INODES: u64 = 1000;

#[derive(Clone)]
pub struct Space {
    root: PathBuf,
    /// `None` where the file system does not tell, as some FUSE ones do not. It then never counts as low.
    pub total: Option<u64>,
    min_free: u64,
}

impl Space {
    pub async fn new(root: &Path, min_free: Option<ByteSize>) -> Self {
        let total = look_at(root).await.map(|found| found.f_blocks.saturating_mul(found.f_frsize));
        let min_free = min_free.map_or_else(|| default_min_free(total.unwrap_or_default()), |size| size.as_u64());
        Self { root: root.to_owned(), total, min_free }
    }

    pub async fn measure(&self) -> Disk {
        let Some(found) = look_at(&self.root).await else { return Disk::default() };
        let free_bytes = found.f_bavail.saturating_mul(found.f_frsize);
        // Btrfs and others have no fixed number of inodes, and report none.
        let out_of_inodes = self.min_free > 0 && found.f_files > 0 && found.f_favail < MIN_FREE_INODES;
        Disk { free_bytes, low: free_bytes < self.min_free || out_of_inodes }
    }

    pub fn shortage(&self, disk: Disk) -> String {
        if disk.free_bytes >= self.min_free {
            return format!("fewer than {MIN_FREE_INODES} inodes are free");
        }
        format!("{} is free, and --min-free-disk is {}", ByteSize(disk.free_bytes), ByteSize(self.min_free))
    }
}

/// A share, so that a small machine is not idle from the start.
fn default_min_free(total: u64) -> u64 {
    (total / 20).min(2 * GIB)
}

async fn look_at(root: &Path) -> Option<StatVfs> {
    let root = root.to_owned();
    blocking(move || statvfs(root).ok().filter(|found| found.f_blocks > 0)).await
}
