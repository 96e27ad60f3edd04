//! The way to Postgres's socket. A socket's whole path must fit in about 100 bytes, and a home may be longer.

use std::{
    fs::{File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use longshore_client::Result;
use longshore_runtime::files::cannot;
use rustix::process::Pid;
use tempfile::TempDir;
use tokio::net::UnixStream;

use super::{NAME, PORT, USER};
use crate::up::Folder;

/// What macOS allows, less the socket's own name.
const MAX_FOLDER_BYTES: usize = 103 - "/.s.PGSQL.5432".len();

pub struct SocketFolder {
    path: String,
    /// A private folder with a link to the data, and a lock on it that keeps systemd's cleaning away.
    _shortcut: Option<(TempDir, File)>,
}

impl SocketFolder {
    pub fn of(folder: &Folder) -> Result<Self> {
        let data = folder.data(NAME);
        // A comma separates hosts in a connection string.
        match data.to_str().filter(|path| path.len() <= MAX_FOLDER_BYTES && !path.contains(',')) {
            Some(path) => Ok(Self { path: path.to_owned(), _shortcut: None }),
            None => Self::shortcut_to(&data).map_err(|error| cannot("make a link in /tmp to", &data, &error)),
        }
    }

    /// In `/tmp` itself, since `TMPDIR` may be long too.
    fn shortcut_to(data: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let shortcut = tempfile::Builder::new().prefix("longshore-").permissions(private).tempdir_in("/tmp")?;
        let lock = File::open(shortcut.path())?;
        lock.lock_shared()?;
        let link = shortcut.path().join(NAME);
        symlink(data, &link)?;
        Ok(Self { path: link.to_string_lossy().into_owned(), _shortcut: Some((shortcut, lock)) })
    }

    pub fn connection_string(&self) -> String {
        let host = self.path.replace('\\', r"\\").replace('\'', r"\'");
        format!("host='{host}' port={PORT} user={USER} dbname=postgres")
    }

    /// The process that listens on the socket now, in the kernel's word.
    pub async fn listener(&self) -> Option<Pid> {
        let stream = UnixStream::connect(format!("{}/.s.PGSQL.{PORT}", self.path)).await.ok()?;
        Pid::from_raw(stream.peer_cred().ok()?.pid()?)
    }
}
