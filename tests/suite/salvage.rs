//! Edits whose lease is over are never accepted, and never thrown away.

use std::{fs, path::Path};

use longshore_harness::{Fleet, Link, Proxy, eventually, git};
use serde_json::Value;

use crate::{spool::spool_empties, upkeep::gc, worker_life::said};

const WORKS_ON: &str = "echo a thought > notes; echo at work; sleep 600";

async fn salvage(fleet: &Fleet, task: &str) -> String {
    let get = async || Some(fleet.cli.run(&["artifact", "get", task, "salvage"]).await).filter(|got| got.code == 0);
    eventually("the salvage", get).await.stdout
}

async fn behind_a_proxy(fleet: &mut Fleet) -> Proxy {
    let proxy = Proxy::to(fleet.address).await;
    fleet.worker("w1").args(&["--server", &proxy.url(), "--checkpoint-interval", "1h"]).join().await;
    proxy
}

#[tokio::test]
async fn a_cancelled_agents_edits_are_salvaged() {
    let mut fleet = Fleet::start().workers(0).await;
    let _proxy = behind_a_proxy(&mut fleet).await;
    let number = fleet.enqueue(WORKS_ON).await;
    fleet.logged(&number, "at work").await;

    fleet.cli.ok(&["task", "cancel", &number]).await;

    assert!(salvage(&fleet, &number).await.contains("+a thought"));
    assert!(fleet.finished(&number, "cancelled").await["head"].is_null());
    spool_empties(&fleet).await;
}

#[tokio::test]
async fn a_result_that_comes_after_its_lease_has_expired_is_salvaged_and_not_pushed() {
    let mut fleet = Fleet::start().workers(0).server_args(&["--lease-time", "6s"]).await;
    let (proxy, gate) = (behind_a_proxy(&mut fleet).await, fleet.gate("cut"));
    let number =
        fleet.enqueue(&format!("echo at work; {}; echo attempt $LONGSHORE_ATTEMPT > notes", gate.wait())).await;
    fleet.logged(&number, "at work").await;

    proxy.set(Link::Reset);
    gate.open();
    said(&fleet.workers[0], "attempt ended").await;
    fleet.worker("w2").join().await;
    let branch = fleet.delivered(&number).await;
    proxy.set(Link::Up);

    assert!(salvage(&fleet, &number).await.contains("+attempt 1"));
    assert_ne!(fleet.remote.read(&branch, "notes"), "attempt 1");
    spool_empties(&fleet).await;
}

#[tokio::test]
async fn work_that_the_server_does_not_know_is_kept_until_a_person_forces_it_out() {
    let mut fleet = Fleet::start().workers(0).await;
    let proxy = behind_a_proxy(&mut fleet).await;
    let number = fleet.enqueue(WORKS_ON).await;
    fleet.logged(&number, "at work").await;

    proxy.set(Link::Reset);
    fleet.cli.ok(&["task", "cancel", &number]).await;
    fleet.cli.ok(&["--yes", "task", "delete", &number]).await;
    proxy.set(Link::Up);
    spool_empties(&fleet).await;

    // Neither a restart nor the tightest limits take it.
    assert!(fleet.workers[0].terminate().await.success());
    let limits = ["--cache-age", "1ms", "--cache-size", "0", "--min-free-disk", "1000PB"];
    fleet.worker("w1").args(&limits).join().await;
    let [work] = <[Value; 1]>::try_from(gc(&fleet, &["--prune"]).await).unwrap();
    assert_eq!((&work["name"], &work["only_copy"]), (&format!("ls-{number}").into(), &true.into()));
    assert_eq!(work["removed"], false);

    let folder = Path::new(work["path"].as_str().unwrap());
    let note: Value = serde_json::from_slice(&fs::read(folder.join("note.json")).unwrap()).unwrap();
    assert_eq!(note["base_commit"], fleet.remote.git(&["rev-parse", "main"]));
    assert!(fs::read_to_string(folder.join("work.diff")).unwrap().contains("+a thought"));
    git(&fleet.remote.clone, &["fetch", folder.join("work.bundle").to_str().unwrap(), "refs/longshore/head"]);
    assert_eq!(git(&fleet.remote.clone, &["show", "FETCH_HEAD:notes"]), "a thought");

    assert_eq!(gc(&fleet, &["--prune", "--force", "--yes"]).await[0]["removed"], true);
    assert!(!folder.exists());
}
