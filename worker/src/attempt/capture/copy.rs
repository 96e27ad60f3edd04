//! Copies an agent's files for git, which gives up on one that shrinks or vanishes while it is read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use crate::{
    disk,
    worktree::{Entry, Folder, Kind},
};

const ATTRIBUTES: &str = ".gitattributes";

/// How much a file may have grown since it was measured. The rest waits for the next capture.
const MAX_GROWTH_BYTES: u64 = 16 << 20;

/// Makes the folders of `files` in `copy`, each with the attributes that say how git stores what is in it.
pub fn folders(tree: &Path, copy: &Path, files: &BTreeMap<PathBuf, Entry>) -> io::Result<()> {
    let tree = Folder::open(tree)?;
    let above: BTreeSet<_> = files.keys().flat_map(|path| path.ancestors().skip(1)).collect();
    fs::create_dir_all(copy)?;
    for folder in &above {
        fs::create_dir_all(copy.join(folder))?;
    }
    for path in above.iter().map(|folder| folder.join(ATTRIBUTES)).filter(|path| !above.contains(path.as_path())) {
        if let Ok(file) = tree.file(&path) {
            write(file, &copy.join(&path), 0)?;
        }
    }
    Ok(())
}

/// Copies `files` into their [`folders`], so none is written through a link. Answers with those that
/// could not be opened.
pub fn files(tree: &Path, copy: &Path, files: &BTreeMap<PathBuf, Entry>) -> io::Result<Vec<(PathBuf, io::Error)>> {
    let tree = Folder::open(tree)?;
    let mut missed = Vec::new();
    for (path, entry) in files {
        let to = copy.join(path);
        if path.ends_with(ATTRIBUTES) {
            disk::remove(&to)?;
        }
        let copied = match entry.kind {
            Kind::Link => tree.link(path).map(|target| symlink(target, &to)),
            _ => tree.file(path).map(|file| write(file, &to, entry.size)),
        };
        match copied {
            Ok(written) => written?,
            Err(error) => missed.push((path.clone(), error)),
        }
    }
    Ok(missed)
}

fn write(file: File, to: &Path, measured: u64) -> io::Result<()> {
    let mode = file.metadata()?.permissions().mode() & 0o100 | 0o600;
    let mut copy = File::options().write(true).create_new(true).mode(mode).open(to)?;
    io::copy(&mut file.take(measured + MAX_GROWTH_BYTES), &mut copy).map(drop)
}
