//! A worker's disk: what it reclaims by itself, what `worker gc` takes, and what it does when room is short.

use std::{fs, path::Path, process::Command};

use longshore_harness::{Fleet, Process, Remote, eventually};
use serde_json::Value;

use crate::{delivery::attempts, worker_life::said};

/// `w1`'s leftovers.
pub async fn gc(fleet: &Fleet, flags: &[&str]) -> Vec<Value> {
    let garbage = fleet.cli.json(&[&["worker", "gc", "w1"], flags].concat()).await;
    garbage[0]["leftovers"].as_array().unwrap_or_else(|| panic!("{garbage}")).clone()
}

fn kinds(leftovers: &[Value]) -> Vec<&str> {
    let mut kinds: Vec<_> = leftovers.iter().map(|leftover| leftover["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    kinds
}

fn exists(leftover: &Value) -> bool {
    Path::new(leftover["path"].as_str().unwrap()).exists()
}

fn mirrors(fleet: &Fleet) -> usize {
    fs::read_dir(fleet.worker_dir("w1").join("mirrors")).unwrap().flatten().filter(|it| it.path().is_dir()).count()
}

async fn restart_with(fleet: &mut Fleet, flags: &[&str]) {
    assert!(fleet.workers.pop().unwrap().terminate().await.success());
    fleet.worker("w1").args(flags).join().await;
}

#[tokio::test]
async fn gc_lists_what_is_idle_and_deletes_it_only_when_told() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--setup", "head -c 3000000 /dev/urandom > $HOME/cache"]).await;
    fleet.delivered(&fleet.enqueue("touch one").await).await;

    let listed = gc(&fleet, &[]).await;
    assert_eq!(kinds(&listed), ["mirror", "setup", "worktree"]);
    assert!(listed.iter().all(|it| it["name"] == fleet.remote.url() && it["removed"] == false && exists(it)));
    assert!(listed[1]["bytes"].as_u64().unwrap() >= 3_000_000 && listed[2]["kind"] == "mirror", "{listed:#?}");
    assert_eq!(gc(&fleet, &["--prune", "--older-than", "1d"]).await, [] as [Value; 0]);

    let pruned = gc(&fleet, &["--prune"]).await;
    assert_eq!(kinds(&pruned), ["mirror", "setup", "worktree"]);
    assert!(pruned.iter().all(|it| it["removed"] == true && !exists(it)), "{pruned:#?}");
    assert_eq!(gc(&fleet, &[]).await, [] as [Value; 0]);

    let request = br#"{"name": "w1", "options": {"prune": true}, "idempotency_key": "once"}"#;
    let prune_once = async || fleet.cli.run_with_input(&["api", "CollectGarbage", "-"], request).await;
    let first = prune_once().await;
    fleet.delivered(&fleet.enqueue("test -s $HOME/cache; touch two").await).await;
    let again = prune_once().await;
    assert!(again.code == 0 && again.stdout == first.stdout, "{first:?} {again:?}");
    assert_eq!(kinds(&gc(&fleet, &[]).await), ["mirror", "setup", "worktree"]);
}

#[tokio::test]
async fn what_is_old_goes_by_itself_but_never_from_under_an_agent() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").args(&["--cache-age", "1ms"]).join().await;
    fleet.set_repo(&["--setup", "touch $HOME/cache"]).await;
    let gate = fleet.gate("pruned");
    let script = format!("echo at work; {}; git show HEAD:README.md > copy; test -e $HOME/cache", gate.wait());
    let number = fleet.enqueue_with(&script, &["--max-retries", "0"]).await;
    fleet.logged(&number, "at work").await;

    assert_eq!(gc(&fleet, &["--prune", "--force", "--yes"]).await, [] as [Value; 0]);
    gate.open();

    assert_eq!(fleet.remote.read(&fleet.delivered(&number).await, "copy"), "A repo for tests.");
    eventually("nothing to be left", async || gc(&fleet, &[]).await.is_empty().then_some(())).await;
    assert_eq!(mirrors(&fleet), 0);
}

#[tokio::test]
async fn past_the_cache_size_the_longest_unused_goes_first() {
    let mut fleet = Fleet::start().await;
    let other = Remote::new(&fleet.dir().join("other"));
    fleet.cli.ok(&["repo", "add", "other", "--url", other.url(), "--agent", "script"]).await;
    for repo in ["app", "other", "app"] {
        fleet.delivered(&fleet.enqueue_with("touch edit", &["--repo", repo]).await).await;
    }
    let listed = gc(&fleet, &[]).await;
    let both: u64 = listed.iter().filter(|it| it["kind"] == "mirror").map(|it| it["bytes"].as_u64().unwrap()).sum();

    restart_with(&mut fleet, &["--cache-size", &format!("{}B", both - 1)]).await;

    let left = gc(&fleet, &[]).await;
    assert_eq!((kinds(&left), &left[0]["name"]), (vec!["mirror"], &fleet.remote.url().into()));
    assert_eq!(mirrors(&fleet), 1);
}

#[tokio::test]
async fn a_worker_that_is_low_on_disk_reclaims_what_it_can_and_takes_no_leases() {
    let mut fleet = Fleet::start().await;
    fleet.delivered(&fleet.enqueue("touch one").await).await;
    assert_eq!(fleet.cli.json(&["worker", "list"]).await[0]["disk"]["low"], false);

    restart_with(&mut fleet, &["--min-free-disk", "1000PB"]).await;
    said(&fleet.workers[0], "low on disk").await;
    eventually("the mirror to go", async || (mirrors(&fleet) == 0).then_some(())).await;
    let disk = &fleet.cli.json(&["worker", "list"]).await[0]["disk"];
    assert!(disk["low"] == true && disk["free_bytes"].as_u64().unwrap() > 0, "{disk}");

    let number = fleet.enqueue("touch two").await;
    fleet.worker("w2").join().await;
    let task = fleet.finished(&number, "delivered").await;
    assert!(task["attempts"].as_array().unwrap().iter().all(|attempt| attempt["worker"] == "w2"), "{task:#}");
}

#[tokio::test]
async fn on_a_small_disk_that_fills_an_agent_goes_on_and_leases_return_with_the_room() {
    let mut fleet = Fleet::start().workers(0).await;
    let (worker, mut confined) = (fleet.worker("w1").command().await, Command::new("bwrap"));
    confined.args(["--die-with-parent", "--dev-bind", "/", "/", "--size", "64000000", "--tmpfs"]);
    confined.arg(fleet.worker_dir("w1")).arg(worker.get_program()).args(worker.get_args());
    confined.env_clear().envs(worker.get_envs().filter_map(|(name, value)| Some((name, value?))));
    fleet.workers.push(Process::spawn(&mut confined, &fleet.dir().join("w1.log")));
    let gate = fleet.gate("full");
    let fill = format!("echo before; cat /dev/zero > $HOME/all || echo while full; {}; rm $HOME/all", gate.wait());
    let first = fleet.enqueue(&format!("{fill}; touch one")).await;
    let low = async || (fleet.cli.json(&["worker", "list"]).await[0]["disk"]["low"] == true).then_some(());
    eventually("the disk to be low", low).await;

    let second = fleet.enqueue("touch two").await;
    assert_eq!(fleet.task(&second).await["state"], "queued");
    gate.open();

    for number in [&first, &second] {
        assert_eq!(attempts(&fleet.finished(number, "delivered").await), ["author: done", "publish: pushed"]);
    }
    assert!(fleet.logs(&first).await.contains("while full\n"));
}

#[tokio::test]
async fn a_size_or_a_duration_that_makes_no_sense_is_refused() {
    let fleet = Fleet::start().workers(0).await;
    for (flag, value, cause) in [
        ("--min-free-disk", "20", "with its unit"),
        ("--cache-size", "lots", "with its unit"),
        ("--checkpoint-interval", "0s", "from 1ms"),
        ("--cut-off", "10", "such as 15s"),
    ] {
        let refused = fleet.cli.run(&["worker", "run", "--dir", "unused", flag, value]).await;
        assert!(refused.code == 2 && refused.stderr.contains(cause), "{refused:?}");
    }
}
