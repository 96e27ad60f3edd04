//! Private files, the limit on open ones, and the words for a failure with one.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::problem::Problem;

/// Raises the soft limit, which is usually 1,024, as far toward `wanted` as the hard one lets it.
pub fn allow_open(wanted: u64) {
    let files = getrlimit(Resource::Nofile);
    let wanted = files.maximum.unwrap_or(u64::MAX).min(wanted);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.current.map(|now| now.max(wanted)), ..files });
}

/// Makes a folder, and its missing parents, that only this user can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Replaces a file whole or not at all, readable by this user only.
pub fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    create_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    File::open(folder)?.sync_all()
}

pub fn remove_if_there(path: &Path) -> Result<(), Problem> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", path, &error)),
        _ => Ok(()),
    }
}

pub fn cannot(verb: &str, path: &Path, error: &io::Error) -> Problem {
    Problem::failed(format!("cannot {verb} {}: {error}", path.display()))
}
