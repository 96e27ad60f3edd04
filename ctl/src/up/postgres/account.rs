//! Who Postgres runs as. It refuses to be root, so root lends it an unprivileged account.

use std::{
    env,
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use longshore_client::Result;
use longshore_runtime::problem::Problem;
use rustix::io::{FdFlags, fcntl_setfd};
use tokio::process::Command;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Account {
    Own,
    Lent { uid: u32, gid: u32 },
}

/// A path by which the account reaches a folder. Start the child before dropping it, and start no other meanwhile.
pub struct Way {
    pub path: PathBuf,
    _open: Option<File>,
}

impl Account {
    /// For root: the owner of the data, or else Postgres's own account, or else `nobody`.
    pub async fn for_data(data: &Path) -> Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Own);
        }
        match fs::metadata(data) {
            Ok(found) if found.uid() != 0 => return Ok(Self::Lent { uid: found.uid(), gid: found.gid() }),
            Ok(_) => {
                return Err(Problem::failed(format!(
                    "{} belongs to root, and Postgres cannot be root",
                    data.display()
                ))
                .hint("`chown -R` it to an unprivileged account, such as nobody"));
            }
            Err(_) => {}
        }
        for name in ["postgres", "nobody"] {
            if let Some((uid, gid)) = id("-u", name).await.zip(id("-g", name).await) {
                return Ok(Self::Lent { uid, gid });
            }
        }
        Err(Problem::failed("Postgres cannot run as root, and there is no account named postgres or nobody")
            .hint("run this as an ordinary user, or give a database with --database-url"))
    }

    /// With none of the `PG*` variables, which would move its port or its data.
    pub fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        let kept = env::vars_os().filter(|(name, _)| ["PATH", "LD_LIBRARY_PATH", "TZ"].iter().any(|kept| name == kept));
        command.env_clear().envs(kept).env("LC_ALL", "C").current_dir("/");
        if let Self::Lent { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }

    pub fn give(self, folder: &Path) -> io::Result<()> {
        match self {
            Self::Own => Ok(()),
            Self::Lent { uid, gid } => std::os::unix::fs::chown(folder, Some(uid), Some(gid)),
        }
    }

    /// A lent account may be shut out of the folders above, such as `/root`. On Linux the child inherits the folder
    /// already open and goes in through that, so it gets this one folder and no permission changes.
    pub fn way_to(self, folder: &Path) -> io::Result<Way> {
        if self == Self::Own || !cfg!(target_os = "linux") {
            return Ok(Way { path: folder.to_owned(), _open: None });
        }
        let open = File::open(folder)?;
        fcntl_setfd(&open, FdFlags::empty())?;
        Ok(Way { path: format!("/proc/self/fd/{}", open.as_raw_fd()).into(), _open: Some(open) })
    }
}

async fn id(which: &str, name: &str) -> Option<u32> {
    let said = Command::new("id").args([which, name]).output().await.ok()?;
    String::from_utf8_lossy(&said.stdout).trim().parse().ok()
}
