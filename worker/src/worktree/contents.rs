//! Telling a changed file by its contents, where its ctime cannot be relied on.

use std::{
    fs::File,
    hash::{BuildHasher, Hasher, RandomState},
    io::{self, BufRead, BufReader, Read},
    path::Path,
    sync::LazyLock,
};

/// A sparse file can be of any size at no cost to its maker, and git could commit nothing this large.
const MOST_BYTES: u64 = 4 << 30;

/// Whether every write under `root` moves a ctime. On tmpfs, for one, a write through `mmap` need not.
#[cfg(target_os = "linux")]
pub fn ctime_tells(root: &Path) -> io::Result<bool> {
    const EXT4: u32 = 0xEF53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683E;
    const OVERLAY: u32 = 0x794C_7630;
    Ok([EXT4, XFS, BTRFS, OVERLAY].contains(&(rustix::fs::statfs(root)?.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn ctime_tells(_: &Path) -> io::Result<bool> {
    Ok(false)
}

/// Keyed for this process, so that no program can aim at a collision.
pub fn hash(file: File) -> io::Result<u64> {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut hasher = KEY.build_hasher();
    let mut file = BufReader::with_capacity(64 << 10, file.take(MOST_BYTES));
    while let piece @ [_, ..] = file.fill_buf()? {
        hasher.write(piece);
        let read = piece.len();
        file.consume(read);
    }
    Ok(hasher.finish())
}
