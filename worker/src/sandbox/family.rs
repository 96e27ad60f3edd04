//! All the processes that one program has started, as `/proc` shows them.

use std::{collections::HashMap, fs, time::Duration};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

use super::cap::figure;

/// Without a sandbox, this variable marks the processes of one program, also those that left its group.
pub const MARK: &str = "LONGSHORE_PROCESS_MARK";

/// The unit of times in `/proc`, whatever the kernel's own tick is.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub enum Family {
    /// Bubblewrap, whose one child is the first process of a namespace.
    Namespace {
        bwrap: Pid,
    },
    Group {
        leader: Pid,
        since: u64,
        mark: String,
    },
}

impl Family {
    pub(super) fn group(leader: Pid, mark: &str) -> Self {
        Self::Group { leader, since: Status::of(leader).map_or(0, |it| it.started), mark: format!("{MARK}={mark}") }
    }

    /// Answers with the number of live processes that it found. Without `/proc`, only the group is reached.
    pub(super) fn kill(&self) -> usize {
        if let Self::Group { leader, .. } = self {
            let _ = kill_process_group(*leader, Signal::KILL);
        }
        processes().filter(|it| self.includes(it)).filter(|it| kill_process(it.id, Signal::KILL).is_ok()).count()
    }

    /// Asks the program itself to end.
    pub(super) fn terminate(&self) {
        let programs = match self {
            Self::Group { leader, .. } => vec![*leader],
            Self::Namespace { .. } => {
                let first = processes().find(|it| self.includes(it)).map(|first| first.id.as_raw_pid());
                processes().filter(|it| Some(it.parent) == first).map(|it| it.id).collect()
            }
        };
        for program in programs {
            let _ = kill_process(program, Signal::TERM);
        }
    }

    /// What its processes have used so far. One that has ended counts with the parent that waited for it.
    pub fn cpu_time(&self) -> Duration {
        TICK.mul_f64(Census::of(&[self]).0.iter().map(|member| member.used).sum::<u64>() as f64)
    }

    fn includes(&self, process: &Status) -> bool {
        match self {
            Self::Namespace { bwrap } => process.parent == bwrap.as_raw_pid(),
            Self::Group { since, mark, .. } => {
                let marked = |variables: Vec<u8>| variables.split(|byte| *byte == 0).any(|it| it == mark.as_bytes());
                let variables = || fs::read(format!("/proc/{}/environ", process.id.as_raw_pid()));
                process.started >= *since && variables().is_ok_and(marked)
            }
        }
    }
}

/// The processes of some families, at one moment.
pub(super) struct Census(Vec<Status>);

impl Census {
    pub fn of(families: &[&Family]) -> Self {
        let (mut pending, mut children) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for process in processes() {
            let in_group = |family: &Family| matches!(family, Family::Group { leader, .. } if process.group == leader.as_raw_pid());
            match families.iter().any(|family| in_group(family) || family.includes(&process)) {
                true => pending.push(process),
                false => children.entry(process.parent).or_default().push(process),
            }
        }
        let mut members = Vec::new();
        while let Some(member) = pending.pop() {
            pending.extend(children.remove(&member.id.as_raw_pid()).unwrap_or_default());
            members.push(member);
        }
        Self(members)
    }

    pub fn threads(&self) -> u64 {
        self.0.iter().map(|member| member.threads).sum()
    }

    /// As in a cgroup, a shared page counts once, and the cache of a file not at all. That takes long to find out,
    /// so it is asked only when the resident sizes are too much.
    pub fn uses_more_than(&self, bytes: u64) -> bool {
        let total = |file: &str, size: fn(&str) -> Option<u64>| {
            let table = |member: &Status| fs::read(format!("/proc/{}/{file}", member.id.as_raw_pid())).ok();
            self.0.iter().filter_map(|member| size(&String::from_utf8_lossy(&table(member)?))).sum::<u64>() << 10
        };
        let share = |table: &str| Some(figure(table, "Pss:")?.saturating_sub(figure(table, "Pss_File:").unwrap_or(0)));
        total("status", |table| figure(table, "VmRSS:")) > bytes && total("smaps_rollup", share) > bytes
    }
}

/// Whether a process is the worker, or one that it started.
pub(super) fn descends_from_worker(id: i32) -> bool {
    let mut lineage = std::iter::successors(Pid::from_raw(id), |id| Pid::from_raw(Status::of(*id)?.parent));
    lineage.any(|id| id == getpid())
}

fn processes() -> impl Iterator<Item = Status> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Status::of(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?))
}

struct Status {
    id: Pid,
    parent: i32,
    group: i32,
    /// In ticks since the machine started.
    started: u64,
    /// Ticks of the CPU, its own and those of the children that it has waited for.
    used: u64,
    threads: u64,
}

impl Status {
    fn of(id: Pid) -> Option<Self> {
        let line = fs::read(format!("/proc/{}/stat", id.as_raw_pid())).ok()?;
        // The program's name comes in brackets, and may hold any byte.
        let fields = str::from_utf8(line.rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields: Vec<_> = fields.split_whitespace().collect();
        Some(Self {
            id,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            used: fields.get(11..15)?.iter().map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<_>>()?,
        })
    }
}
