//! A cap on the memory and the processes of all of an attempt's programs together.
//!
//! In a cgroup the kernel enforces both. Without one the worker counts them, and an rlimit holds back a burst of
//! processes between two counts. Memory has no rlimit, as those count what is reserved and not what is used: they
//! stop a sanitizer or a JIT at its start, and let ten processes take ten times the cap.

mod cgroup;
mod hierarchy;

use std::{
    fmt, fs, io,
    path::Path,
    sync::{Arc, Weak},
};

use bytesize::ByteSize;
use longshore_proto::v1::Source;
use parking_lot::Mutex;
use tokio::process::Command;
use tracing::info;

use self::cgroup::{Cgroup, Cgroups};
use super::{Family, SHELL, family::Census};
use crate::Options;

/// The rlimit lies this many times above the cap, which leaves the count room to see that it was passed.
const BURST: u64 = 2;

/// Takes an rlimit and the files of cgroups up to `--`, and becomes the program. When the machine itself runs out of
/// memory, the score makes the kernel kill a program and not the worker. Shells differ in their flag for processes.
const ENTER: &str = r#"echo 1000 2>/dev/null >/proc/self/oom_score_adj
[ -z "$1" ] || { ulimit -u "$1" || ulimit -p "$1"; } 2>/dev/null
while shift; [ "$1" != -- ]; do echo 0 >"$1" || exit 125; done
shift; exec "$@""#;

#[derive(Clone, Copy)]
struct Amounts {
    memory: u64,
    /// Threads count too.
    processes: u64,
}

/// What a worker has to cap attempts with.
pub struct Caps {
    default: Amounts,
    cgroups: Option<Cgroups>,
    /// Whether the rlimit counts an attempt's processes alone, and not all of the user's.
    own_count: bool,
}

/// One attempt's.
#[derive(Clone)]
pub struct Cap(Arc<Shared>);

struct Shared {
    amounts: Amounts,
    cgroup: Option<Cgroup>,
    rlimit: Option<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Vec<Weak<Family>>,
    /// How often the cgroup had refused each at the last look.
    refusals: [u64; 2],
    hit: Option<Hit>,
}

#[derive(Clone, Copy)]
pub enum Hit {
    Memory(u64),
    Processes(u64),
}

impl Caps {
    /// `dir` is the worker's folder, which it has claimed.
    pub fn open(options: &Options, dir: &Path, confines: bool) -> Self {
        let memory = options.max_memory.map(|size| size.as_u64()).or_else(|| Some(machine_memory()? / 10 * 9));
        let default = Amounts { memory: memory.unwrap_or(u64::MAX), processes: options.max_processes.get().into() };
        let cgroups =
            if options.no_cgroups { Err(anyhow::anyhow!("--no-cgroups is set")) } else { Cgroups::open(dir, default) };
        let means = match &cgroups {
            Ok(cgroups) => cgroups.to_string(),
            Err(_) if !Path::new("/proc/self/stat").exists() => "nothing, as this system has no /proc".to_owned(),
            Err(error) => format!("rlimits and counting, without cgroups: {error:#}"),
        };
        info!("attempts are capped at {} and {} processes by {means}", ByteSize(default.memory), default.processes);
        Self { default, cgroups: cgroups.ok(), own_count: confines && counts_by_namespace() }
    }

    pub fn for_attempt(&self, source: &Source) -> io::Result<Cap> {
        let or = |own: u64, default| if own == 0 { default } else { own };
        let amounts = Amounts {
            memory: or(source.max_memory_bytes, self.default.memory),
            processes: or(source.max_processes.into(), self.default.processes),
        };
        let cgroup = self.cgroups.as_ref().map(|cgroups| cgroups.make(amounts)).transpose()?;
        let rlimit = (cgroup.is_none() && self.own_count).then_some(amounts.processes * BURST);
        Ok(Cap(Arc::new(Shared { amounts, cgroup, rlimit, state: Mutex::default() })))
    }
}

impl Cap {
    /// The same command, under the cap from its first instruction on. Its environment is a cleared one.
    pub(super) fn around(&self, command: &Command) -> Command {
        let (inner, mut outer) = (command.as_std(), Command::new(SHELL));
        outer.args(["-c", ENTER, "sandbox"]).arg(self.0.rlimit.map(|most| most.to_string()).unwrap_or_default());
        outer.args(self.0.cgroup.iter().flat_map(Cgroup::entrances));
        outer.arg("--").arg(inner.get_program()).args(inner.get_args());
        outer.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        outer.current_dir(inner.get_current_dir().unwrap_or(Path::new("/")));
        outer
    }

    /// Counts a program's processes for as long as `family` has another owner.
    pub(super) fn count(&self, family: &Arc<Family>) {
        let mut state = self.0.state.lock();
        state.running.retain(|family| family.strong_count() > 0);
        state.running.push(Arc::downgrade(family));
    }

    /// What has been hit since [`Cap::forget`]. It reads the kernel's files.
    pub fn look(&self) -> Option<Hit> {
        let Amounts { memory, processes } = self.0.amounts;
        let passed = match &self.0.cgroup {
            Some(cgroup) => {
                let mut state = self.0.state.lock();
                let now = cgroup.refusals();
                let before = std::mem::replace(&mut state.refusals, now);
                return state.note([now[0] > before[0], now[1] > before[1]], self.0.amounts);
            }
            None => {
                let running: Vec<_> = self.0.state.lock().running.iter().filter_map(Weak::upgrade).collect();
                let census = Census::of(&running.iter().map(Arc::as_ref).collect::<Vec<_>>());
                [census.uses_more_than(memory), census.threads() > processes]
            }
        };
        self.0.state.lock().note(passed, self.0.amounts)
    }

    pub fn forget(&self) {
        self.0.state.lock().hit = None;
    }
}

impl State {
    fn note(&mut self, [memory, processes]: [bool; 2], amounts: Amounts) -> Option<Hit> {
        let new = memory.then_some(Hit::Memory(amounts.memory));
        self.hit = self.hit.or(new).or(processes.then_some(Hit::Processes(amounts.processes)));
        self.hit
    }
}

impl Hit {
    /// The flag that raises it.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Memory(_) => "--max-memory SIZE",
            Self::Processes(_) => "--max-processes N",
        }
    }
}

impl fmt::Display for Hit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memory(cap) => write!(formatter, "the attempt ran out of memory, with a cap of {}", ByteSize(cap)),
            Self::Processes(cap) => {
                write!(formatter, "the attempt ran out of processes and threads, with a cap of {cap}")
            }
        }
    }
}

fn machine_memory() -> Option<u64> {
    Some(figure(&fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:")? << 10)
}

/// Linux does so from 5.14 on.
fn counts_by_namespace() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    release.split('.').take(2).map(|number| number.parse().unwrap_or(0)).ge([5, 14])
}

/// The number after `name` in one of the kernel's tables.
pub(super) fn figure(table: &str, name: &str) -> Option<u64> {
    let mut lines = table.lines().map(str::split_whitespace);
    lines.find_map(|mut words| words.next().filter(|word| *word == name).and_then(|_| words.next()?.parse().ok()))
}
