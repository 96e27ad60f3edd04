//! The cap on an attempt's memory and processes, with cgroups where this user may make them, and without.

use std::{fs, path::PathBuf};

use longshore_harness::{Fleet, eventually};

use crate::delivery::attempts;

/// Each is within the cap by itself, and the service and the program together are not.
const HOLDS_MEMORY: &str = "(head -c 40M /dev/zero; sleep 600) | tail";
const HOLDS_PROCESSES: &str = "for n in $(seq 30); do sleep 600 & done; wait";
const CAPS: [&str; 4] = ["--max-memory", "64MiB", "--max-processes", "60"];

async fn start(flags: &[&str]) -> Fleet {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").env("LONGSHORE_LOG", "info").args(flags).join().await;
    fleet
}

async fn caps_hold(flags: &[&str]) -> Fleet {
    let fleet = start(&[flags, &CAPS].concat()).await;
    let later = fleet.gate("later");
    let bystander = fleet.enqueue(&format!("echo is working; {}; touch edit", later.wait())).await;
    fleet.logged(&bystander, "is working").await;

    for (load, named) in
        [(HOLDS_MEMORY, "memory, with a cap of 64.0 MiB"), (HOLDS_PROCESSES, "threads, with a cap of 60")]
    {
        fleet.set_repo(&["--service", &format!("half={load}")]).await;
        let number = fleet.enqueue_with(load, &["--max-retries", "0"]).await;
        let task = fleet.settled(&number).await;
        assert!(task["attempts"][0]["detail"].as_str().unwrap().contains(named), "{task:#}");
        assert!(fleet.logs(&number).await.contains(named));
    }
    later.open();
    assert_eq!(attempts(&fleet.finished(&bystander, "delivered").await)[0], "author: done");
    fleet
}

#[tokio::test]
async fn an_attempts_programs_are_capped_together_and_other_attempts_live_on() {
    let said = caps_hold(&[]).await.workers[0].output();
    assert!(said.contains("attempts are capped at 64.0 MiB and 60 processes by "), "{said}");
}

#[tokio::test]
async fn the_caps_hold_without_cgroups_too() {
    let fleet = caps_hold(&["--no-cgroups"]).await;
    let said = fleet.workers[0].output();
    assert!(said.contains("by rlimits and counting"), "{said}");

    fleet.set_repo(&["--service", "half=sleep 600"]).await;
    let number = fleet.enqueue("awk '/^Max processes/ {print $4}' /proc/self/limits > seen").await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&number).await, "seen"), "120");
}

#[tokio::test]
async fn a_check_that_hits_the_repos_cap_fails_and_its_author_is_told() {
    let fleet = start(&[]).await;
    let check = format!("big=if [ -e greedy ]; then {HOLDS_PROCESSES}; fi");
    fleet.set_repo(&["--max-processes", "25", "--check", &check, "--check", "small=true"]).await;
    let script = "if [ -e greedy ]; then grep -q 'cap of 2[5]' ~/prompt; mv greedy modest; else touch greedy; fi";
    let number = fleet.enqueue(script).await;
    assert_eq!(
        attempts(&fleet.finished(&number, "delivered").await)[..3],
        ["author: done", "check: failed", "author: done"]
    );
    assert_eq!(fleet.logs(&number).await.matches("check small exited with code 0").count(), 2);
}

/// The cgroups of the attempt whose agent holds `marker` in its command line.
fn cgroups_of(marker: &str) -> Option<Vec<PathBuf>> {
    let mut processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let agent = processes.find(|it| fs::read_to_string(it.join("cmdline")).is_ok_and(|line| line.contains(marker)))?;
    let memberships = fs::read_to_string(agent.join("cgroup")).ok()?;
    let folder =
        |line: &str| PathBuf::from(format!("/sys/fs/cgroup/{}", line.split_once(':').unwrap().1.replacen(':', "", 1)));
    Some(memberships.lines().filter(|line| line.contains("/longshore-")).map(folder).collect())
}

#[tokio::test]
async fn no_cgroup_outlives_its_attempt_or_a_killed_worker() {
    let mut fleet = start(&[]).await;
    let uses_cgroups = fleet.workers[0].output().contains("by cgroups");
    for killed in [false, true] {
        let marker = uuid::Uuid::new_v4().to_string();
        let number = fleet.enqueue(&format!("sh -c 'sleep 600; :' {marker}")).await;
        let cgroups = eventually("the agent", async || cgroups_of(&marker)).await;
        assert_eq!(cgroups.iter().any(|cgroup| cgroup.exists()), uses_cgroups, "{cgroups:?}");
        if killed {
            fleet.workers[0].kill();
        } else {
            fleet.cli.ok(&["--yes", "task", "cancel", &number]).await;
        }
        eventually("their removal", async || cgroups.iter().all(|cgroup| !cgroup.exists()).then_some(())).await;
    }
}
