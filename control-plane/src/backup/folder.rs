//! The server's DIR in a backup: every file in it, whatever it is for.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use longshore_runtime::{files, problem::Problem};

use super::archive::damaged;
use crate::error::{Error, Result};

/// The folder holds a few keys. More than this means that it is the wrong folder.
const MAX_BYTES: u64 = 64 << 20;
/// What a file system puts at the top of a volume.
const NOT_OURS: &str = "lost+found";

/// Each by its path within the folder.
pub type Files = Vec<(String, Vec<u8>)>;

/// Links are followed, since that is how a mounted secret is made.
pub fn read(dir: &Path) -> Result<Files> {
    let (mut files, mut room, mut pending) = (vec![], MAX_BYTES, vec![PathBuf::new()]);
    while let Some(relative) = pending.pop() {
        let path = dir.join(&relative);
        let unreadable = |error: io::Error| Error::internal(&format!("cannot read {}", path.display()), error);
        let metadata = fs::metadata(&path).map_err(unreadable)?;
        room = room.checked_sub(metadata.len().max(4096)).ok_or_else(|| {
            Problem::invalid(format!("{} holds more than 64 MiB", dir.display()))
                .hint("keep only the server's own files in it")
        })?;
        if metadata.is_dir() {
            pending.extend(names(&path).map_err(unreadable)?.into_iter().map(|name| relative.join(name)));
        } else if metadata.is_file() {
            let name = relative.to_str().ok_or_else(|| unreadable(io::ErrorKind::InvalidFilename.into()))?;
            files.push((name.to_owned(), fs::read(&path).map_err(unreadable)?));
        }
    }
    Ok(files)
}

fn names(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().into())).collect::<io::Result<Vec<PathBuf>>>()?;
    names.retain(|name| name != Path::new(NOT_OURS));
    Ok(names)
}

pub fn check_vacant(dir: &Path) -> Result<()> {
    match names(dir) {
        Ok(names) if names.is_empty() => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => {
            Err(Problem::invalid(format!("cannot use {} as the server's folder: {error}", dir.display())).into())
        }
        Ok(_) => Err(Problem::wrong_state(format!("{} is not empty, so a deployment may be using it", dir.display()))
            .hint("give a new folder as --dir, or move this one aside")
            .into()),
    }
}

/// Files that are taken away again when this is dropped, unless they are kept.
pub struct Written {
    dir: PathBuf,
    made_dir: bool,
    kept: bool,
}

/// The files go in one by one, because the folder may be a mount point, which cannot be replaced whole.
pub fn write(dir: &Path, files: &Files) -> Result<Written> {
    check_vacant(dir)?;
    let written = Written { dir: dir.into(), made_dir: !dir.exists(), kept: false };
    for (name, contents) in files {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(damaged("it names a file outside the server's folder"));
        }
        let wrote = files::write_private(&dir.join(name), contents);
        wrote.map_err(|error| Error::internal(&format!("cannot write to {}", dir.display()), error))?;
    }
    Ok(written)
}

impl Written {
    pub fn keep(mut self) {
        self.kept = true;
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        if self.kept {
            return;
        }
        for path in names(&self.dir).unwrap_or_default().into_iter().map(|name| self.dir.join(name)) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        if self.made_dir {
            let _ = fs::remove_dir(&self.dir);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_leaves_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let files = vec![("keys/a".into(), vec![1]), ("../b".into(), vec![2])];
        assert!(write(&scratch.path().join("server"), &files).is_err());
        assert_eq!(names(scratch.path()).unwrap(), [] as [PathBuf; 0]);
    }
}
