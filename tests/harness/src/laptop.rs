//! One person's machine with nothing set up, for `up` and `run`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, chown},
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{Cli, binary, git, is_root, own_address};

const NOBODY: u32 = 65534;

/// Its home is under a folder that no other account can enter. `down` is run when it is dropped.
pub struct Laptop {
    pub cli: Cli,
    dir: TempDir,
}

impl Laptop {
    /// As whoever runs the tests.
    pub fn open() -> Self {
        let dir = tempfile::Builder::new().prefix("longshore-").permissions(Permissions::from_mode(0o700)).tempdir();
        let dir = dir.unwrap();
        fs::create_dir(dir.path().join("bin")).unwrap();
        let cli = Cli::new(&dir.path().join("home"))
            .env("PATH", format!("{}/bin:/usr/bin:/bin", dir.path().display()))
            .env("LONGSHORE_SERVER_LISTEN", own_address().to_string())
            .env("LONGSHORE_POSTGRES_BIN", &*crate::postgres::PROGRAMS);
        Self { cli, dir }
    }

    /// As an ordinary user, even where root runs the tests.
    pub fn open_unprivileged() -> Self {
        let mut laptop = Self::open();
        if is_root() {
            // The build may be under root's home. `cp` writes the copy, since a file that a thread here has open
            // for writing cannot be run.
            let copy = laptop.dir().join("longshore");
            if fs::hard_link(binary(), &copy).is_err() {
                assert!(Command::new("cp").arg(binary()).arg(&copy).status().unwrap().success());
            }
            for folder in [laptop.dir(), &laptop.dir().join("home")] {
                chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
            }
            laptop.cli = laptop.cli.clone().with_account(NOBODY, copy);
        }
        laptop
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Puts a shell script on its PATH.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.dir().join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }

    /// A git checkout at `path` in its home, with a README on `trunk`.
    pub fn checkout(&self, path: &str) -> PathBuf {
        let root = self.dir().join("home").join(path);
        fs::create_dir_all(&root).unwrap();
        fs::write(root.join("README.md"), "A checkout for tests.\n").unwrap();
        for args in [&["init", "-b", "trunk"][..], &["add", "."], &["commit", "-m", "Begin"]] {
            git(&root, args);
        }
        let owner = std::os::unix::fs::MetadataExt::uid(&fs::metadata(self.dir()).unwrap());
        assert!(Command::new("chown").args(["-R", &owner.to_string()]).arg(&root).status().unwrap().success());
        root
    }

    /// The processes that work in its folder and have `words` in their command line. One that is ending has none.
    pub fn processes(&self, words: &str) -> Vec<Pid> {
        let ours = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let command = String::from_utf8_lossy(&fs::read(entry.path().join("cmdline")).ok()?).replace('\0', " ");
            (fs::read_link(entry.path().join("cwd")).ok()?.starts_with(self.dir())
                && !command.is_empty()
                && command.contains(words))
            .then_some(pid)
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(ours).collect()
    }

    /// Sends SIGKILL to the one process that has `words` in its command line, and waits for its end.
    pub async fn kill(&self, words: &str) {
        // For a moment, a child that has just been forked looks like its parent.
        let only = async || <[Pid; 1]>::try_from(self.processes(words)).ok();
        let [pid] = crate::eventually(&format!("one process with {words:?}"), only).await;
        kill_process(pid, Signal::KILL).unwrap();
        crate::eventually("a process to end", async || (!self.processes("").contains(&pid)).then_some(())).await;
    }
}

impl Drop for Laptop {
    fn drop(&mut self) {
        let _ = self.cli.command(&["down"]).output();
        if std::thread::panicking() {
            for log in fs::read_dir(self.dir().join("home/longshore/up/logs")).into_iter().flatten().flatten() {
                eprintln!("--- {}\n{}", log.path().display(), fs::read_to_string(log.path()).unwrap_or_default());
            }
        }
    }
}
