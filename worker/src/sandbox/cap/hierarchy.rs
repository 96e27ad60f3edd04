//! Finds the worker's own cgroups, beneath which it makes those of attempts.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use crate::sandbox::family::descends_from_worker;

/// In version 2, a cgroup that caps others holds no process itself. So the worker moves into this one below it.
const LEAF: &str = "longshore-worker";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hierarchy {
    V1 { memory: PathBuf, pids: PathBuf },
    V2(PathBuf),
}

impl Hierarchy {
    /// Ready to have cgroups made in it, if the worker may.
    pub fn own() -> anyhow::Result<Self> {
        let read = |name| fs::read(name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let found = Self::find(&read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?);
        let found = found.context("none are mounted")?;
        if let Self::V2(own) = &found {
            share_controllers(own).with_context(|| format!("{} is not delegated to the worker", own.display()))?;
        }
        Ok(found)
    }

    pub fn folders(&self) -> Vec<&Path> {
        match self {
            Self::V1 { memory, pids } => vec![memory, pids],
            Self::V2(folder) => vec![folder],
        }
    }

    pub fn child(&self, name: &str) -> Self {
        match self {
            Self::V1 { memory, pids } => Self::V1 { memory: memory.join(name), pids: pids.join(name) },
            Self::V2(folder) => Self::V2(folder.join(name)),
        }
    }

    /// A controller is in one version at a time. Version 2 is listed without any.
    fn find(memberships: &str, mounts: &str) -> Option<Self> {
        let folder = |kind: &str, controller: &str| {
            let lists = |list: &str| list.split(',').any(|name| name == controller);
            let mut memberships = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let (_, own) = memberships.find(|(controllers, _)| lists(controllers))?;
            mounts.lines().find_map(|line| {
                let words: Vec<_> = line.split(' ').collect();
                let [_, _, _, root, point, .., mounted, _, options] = words[..] else { return None };
                let within = Path::new(own).strip_prefix(root).ok().filter(|within| !within.starts_with(".."))?;
                (mounted == kind && (controller.is_empty() || lists(options))).then(|| Path::new(point).join(within))
            })
        };
        match folder("cgroup", "memory").zip(folder("cgroup", "pids")) {
            Some((memory, pids)) => Some(Self::V1 { memory, pids }),
            None => folder("cgroup2", "").map(Self::V2),
        }
    }
}

fn share_controllers(own: &Path) -> anyhow::Result<()> {
    let offered = fs::read_to_string(own.join("cgroup.controllers"))?;
    for needed in ["memory", "pids"] {
        ensure!(offered.split_whitespace().any(|name| name == needed), "it lacks the {needed} controller");
    }
    let share = || fs::write(own.join("cgroup.subtree_control"), "+memory +pids");
    match share() {
        Err(error) if error.kind() == std::io::ErrorKind::ResourceBusy => {}
        shared => return Ok(shared?),
    }
    let members = fs::read_to_string(own.join("cgroup.procs"))?;
    let is_ours = |id: &str| id.parse().is_ok_and(descends_from_worker);
    ensure!(members.lines().all(is_ours), "other programs are in it");
    fs::create_dir_all(own.join(LEAF))?;
    for id in members.lines() {
        // One that has ended meanwhile cannot be moved, and one that stays shows below.
        let _ = fs::write(own.join(LEAF).join("cgroup.procs"), id);
    }
    Ok(share()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_cgroup_is_found_on_a_host_and_in_a_container() {
        let v2 = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
        let unit = Hierarchy::V2("/sys/fs/cgroup/system.slice/a:b.service".into());
        assert_eq!(Hierarchy::find("0::/system.slice/a:b.service\n", v2), Some(unit));
        assert_eq!(Hierarchy::find("0::/../outside\n", v2), None);

        let v1 = "1 0 0:1 /docker/c /cg/memory ro - cgroup cgroup rw,memory\n\
                  2 0 0:2 /docker/c /cg/pids ro master:3 - cgroup cgroup rw,cpu,pids\n";
        let both = Hierarchy::V1 { memory: "/cg/memory/w".into(), pids: "/cg/pids".into() };
        let memberships = "5:cpu,pids:/docker/c\n4:memory:/docker/c/w\n0::/\n";
        assert_eq!(Hierarchy::find(memberships, &format!("{v2}{v1}")), Some(both));
    }
}
