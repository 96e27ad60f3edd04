//! A cgroup for each attempt, which is gone afterwards however the worker ends.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Duration,
};

use anyhow::Context;
use longshore_runtime::digest::sha256;
use tokio::{
    process::{Child, Command},
    runtime::Handle,
};
use tracing::warn;
use uuid::Uuid;

use super::{Amounts, figure, hierarchy::Hierarchy};
use crate::sandbox::SHELL;

/// The kernel takes no higher cap, and never has more processes.
const MAX_PROCESSES: u64 = 1 << 22;

/// A killed process takes a moment to leave its cgroup.
const REMOVAL_TRIES: u32 = 100;
const REMOVAL_PAUSE: Duration = Duration::from_millis(50);

/// Waits for the worker's end, and then removes the cgroups that begin as its arguments do.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _
for start; do for cgroup in "$start"*; do
    tries=0; while [ -d "$cgroup" ] && ! rmdir "$cgroup" && [ $((tries += 1)) -lt 100 ]; do sleep 0.1; done
done; done"#;

pub struct Cgroups {
    parent: Hierarchy,
    /// How the names of this process's cgroups begin.
    prefix: String,
    made: AtomicU64,
    _janitor: Child,
}

pub struct Cgroup(Hierarchy);

impl Cgroups {
    /// Fails unless a cgroup can be made.
    pub fn open(worker_dir: &Path, trial: Amounts) -> anyhow::Result<Self> {
        let parent = Hierarchy::own()?;
        let of_worker = format!("longshore-{}-", &sha256(worker_dir.as_os_str().as_encoded_bytes()).to_string()[..12]);
        let entries = parent.folders().into_iter().flat_map(fs::read_dir).flatten().flatten();
        for left in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(of_worker.as_bytes())) {
            // The kernel keeps one that still holds a process.
            let _ = fs::remove_dir(left.path());
        }
        let prefix = format!("{of_worker}{:08x}-", Uuid::new_v4().as_fields().0);
        let tried = Cgroup::make(parent.child(&prefix), trial).context("the worker may not make one")?;
        tried.0.folders().into_iter().try_for_each(fs::remove_dir)?;

        let mut janitor = Command::new(SHELL);
        janitor.args(["-c", JANITOR, "janitor"]).args(parent.child(&prefix).folders()).process_group(0);
        janitor.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { parent, prefix, made: AtomicU64::new(0), _janitor: janitor.spawn()? })
    }

    pub fn make(&self, amounts: Amounts) -> io::Result<Cgroup> {
        let name = format!("{}{}", self.prefix, self.made.fetch_add(1, Ordering::Relaxed));
        Cgroup::make(self.parent.child(&name), amounts)
    }
}

impl fmt::Display for Cgroups {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if matches!(self.parent, Hierarchy::V2(_)) { "cgroups v2" } else { "cgroups v1" })
    }
}

impl Cgroup {
    fn make(place: Hierarchy, Amounts { memory, processes }: Amounts) -> io::Result<Self> {
        let cgroup = Self(place);
        cgroup.0.folders().into_iter().try_for_each(fs::create_dir_all)?;
        let (limit, (swap, allowed), pids) = match &cgroup.0 {
            Hierarchy::V1 { memory: folder, pids } => {
                (folder.join("memory.limit_in_bytes"), (folder.join("memory.memsw.limit_in_bytes"), memory), pids)
            }
            Hierarchy::V2(folder) => (folder.join("memory.max"), (folder.join("memory.swap.max"), 0), folder),
        };
        fs::write(limit, memory.to_string())?;
        if swap.exists() {
            fs::write(swap, allowed.to_string())?;
        }
        fs::write(pids.join("pids.max"), processes.min(MAX_PROCESSES).to_string())?;
        Ok(cgroup)
    }

    /// The files to which a process writes `0` to enter.
    pub fn entrances(&self) -> Vec<PathBuf> {
        // A thread that moves itself takes no lock on all forks, which costs milliseconds. Only version 1 allows it.
        let name = if matches!(self.0, Hierarchy::V2(_)) { "cgroup.procs" } else { "tasks" };
        self.0.folders().into_iter().map(|folder| folder.join(name)).collect()
    }

    /// How many processes the kernel has killed for want of memory, and how many it has not let start.
    pub fn refusals(&self) -> [u64; 2] {
        let (memory, pids) = match &self.0 {
            Hierarchy::V1 { memory, pids } => (memory.join("memory.oom_control"), pids),
            Hierarchy::V2(folder) => (folder.join("memory.events"), folder),
        };
        [(memory, "oom_kill"), (pids.join("pids.events"), "max")]
            .map(|(file, name)| fs::read_to_string(file).ok().and_then(|table| figure(&table, name)).unwrap_or(0))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let place = self.0.clone();
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn_blocking(move || place.folders().into_iter().for_each(remove));
        }
    }
}

fn remove(folder: &Path) {
    for _ in 0..REMOVAL_TRIES {
        match fs::remove_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => thread::sleep(REMOVAL_PAUSE),
            _ => return,
        }
    }
    warn!("cannot remove {}, which still holds a process", folder.display());
}
