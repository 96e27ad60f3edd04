//! Ends an agent that shows no progress: no output, no use of the CPU and no change to its tree or artifacts.
//!
//! Idle time is counted in looks and not read from a clock, so time in which the worker stood still counts against
//! nobody.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use longshore_proto::v1::FailureKind;
use tokio::time::sleep;

use crate::{disk::blocking, fault::Fault, meter::Meter, sandbox::Family, walk::walk};

/// How often it looks within the limit.
const LOOKS: u32 = 10;
/// A look that comes this much too late shows that the worker was frozen, or that the machine slept.
const MAX_LATENESS: Duration = Duration::from_secs(2);

/// Work takes a fiftieth of a core or more. Claude Code takes 0.4% while it waits, and a loop around `sleep 0.1` 1.1%.
const CPU_SHARE: u32 = 50;
/// The kernel counts in steps of 10 ms, so less than this may have built up over any time.
const CPU_NOISE: Duration = Duration::from_millis(50);

/// Comes once the agent has been idle for `limit`, and at most a fifth longer. `signs_of_life` rises with its output.
pub async fn idle(
    limit: Duration,
    signs_of_life: impl Fn() -> u64,
    meter: &Meter,
    family: Family,
    folders: [PathBuf; 2],
) -> Fault {
    let pause = limit / LOOKS;
    let (mut outputs, mut cpu, mut files, mut idle_looks) = (0, Cpu::default(), None, 0);
    while idle_looks < LOOKS {
        let before = SystemTime::now();
        sleep(pause).await;
        let waited = before.elapsed().unwrap_or(pause);
        let stood_still = waited.saturating_sub(pause) > MAX_LATENESS;

        let (family, folders) = (family.clone(), folders.clone());
        let computed = cpu.worked(blocking(move || family.cpu_time()).await, waited);
        let spoke = changes(&mut outputs, signs_of_life());
        // Only this sign costs the size of the tree.
        let progress = stood_still
            || meter.holds_up()
            || computed
            || spoke
            || changes(&mut files, Some(blocking(move || folders.map(|it| fingerprint(&it))).await));
        idle_looks = if progress { 0 } else { idle_looks + 1 };
    }
    let limit = humantime::format_duration(limit);
    Fault::new(FailureKind::Idle, format!("the agent printed nothing, changed no file and used no CPU for {limit}"))
        .hint("the log shows what it waited for; allow a longer wait with `--max-idle`")
}

fn changes<T: PartialEq + Copy>(known: &mut T, now: T) -> bool {
    std::mem::replace(known, now) != now
}

/// Tells work from the ticking of processes that wait.
#[derive(Default)]
struct Cpu {
    /// What had been used when the window began.
    before: Duration,
    window: Duration,
}

impl Cpu {
    fn worked(&mut self, used: Duration, since_last_look: Duration) -> bool {
        self.window += since_last_look;
        let needed = self.window / CPU_SHARE;
        let worked = used.saturating_sub(self.before) >= needed.max(CPU_NOISE);
        if worked || needed >= CPU_NOISE {
            *self = Self { before: used, window: Duration::ZERO };
        }
        worked
    }
}

/// Differs after any write, ignored files included.
fn fingerprint(tree: &Path) -> u64 {
    let (hasher, mut sum) = (BuildHasherDefault::<DefaultHasher>::default(), 0_u64);
    // A tree that is gone stays the same.
    let _ = walk(tree, &mut |found| {
        let stat = &found.stat;
        sum = sum.wrapping_add(hasher.hash_one((stat.st_ino, stat.st_size, stat.st_ctime, stat.st_ctime_nsec)));
        true
    });
    sum
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    /// How many of 100 looks see work in a use of so many thousandths of a core, as the kernel counts it.
    fn looks_with_work(pause: Duration, thousandths: u32) -> usize {
        let mut cpu = Cpu::default();
        let used = |look| Duration::from_millis((pause * look * thousandths / 1000).as_millis() as u64 / 10 * 10);
        (1..=100).filter(|look| cpu.worked(used(*look), pause)).count()
    }

    #[test]
    fn ticking_is_no_work_and_a_small_share_of_a_core_is_at_any_limit() {
        for pause in [100, 300, 6_000, 60_000].map(Duration::from_millis) {
            assert_eq!(looks_with_work(pause, 12), 0, "{pause:?}");
            assert!(looks_with_work(pause, 60) > 100 / LOOKS as usize, "{pause:?}");
        }
    }

    #[test]
    fn a_change_deep_in_the_tree_shows_and_one_behind_a_link_does_not() {
        let root = tempfile::tempdir().unwrap();
        let [tree, outside] = ["tree", "outside"].map(|name| root.path().join(name));
        fs::create_dir_all(tree.join("a/b")).unwrap();
        fs::write(tree.join("a/b/file"), "one").unwrap();
        fs::create_dir(&outside).unwrap();
        symlink(&outside, tree.join("link")).unwrap();
        let before = fingerprint(&tree);

        fs::write(outside.join("file"), "").unwrap();
        assert_eq!(fingerprint(&tree), before);
        fs::write(tree.join("a/b/file"), "one more").unwrap();
        assert_ne!(fingerprint(&tree), before);
    }
}
