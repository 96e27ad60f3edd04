//! What a worker owes the server waits on its disk, through outages and restarts.

use std::{fs, path::PathBuf};

use longshore_harness::{Fleet, Link, Proxy, eventually};
use longshore_runtime::digest::sha256;
use rustix::process::Signal;

use crate::{delivery::attempts, worker_life::said};

/// The folders in `w1`'s spool.
fn spools(fleet: &Fleet) -> Vec<PathBuf> {
    fs::read_dir(fleet.worker_dir("w1").join("spool")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Waits until a file in `w1`'s one spool has this name and holds `text`.
async fn spooled(fleet: &Fleet, name: &str, text: &str) -> PathBuf {
    eventually(&format!("{text:?} in the spool's {name}"), async || {
        let path = spools(fleet).first()?.join(name);
        String::from_utf8_lossy(&fs::read(&path).ok()?).contains(text).then_some(path)
    })
    .await
}

/// Waits until the spooled checkpoint names a diff that holds `text`.
async fn checkpointed(fleet: &Fleet, text: &str) {
    eventually(&format!("{text:?} in a checkpoint"), async || {
        let folder = spools(fleet).pop()?;
        let checkpoint = String::from_utf8_lossy(&fs::read(folder.join("checkpoint")).ok()?).into_owned();
        let mut files = fs::read_dir(folder).ok()?.filter_map(|entry| fs::read(entry.ok()?.path()).ok());
        files.find(|file| String::from_utf8_lossy(file).contains(text) && checkpoint.contains(&sha256(file)))
    })
    .await;
}

pub async fn spool_empties(fleet: &Fleet) {
    eventually("an empty spool", async || spools(fleet).is_empty().then_some(())).await;
}

async fn restart_both(fleet: &mut Fleet) {
    fleet.restart_server().await;
    fleet.worker("w1").join().await;
}

#[tokio::test]
async fn a_result_with_its_log_and_files_outlasts_a_worker_that_is_killed_in_an_outage() {
    let mut fleet = Fleet::start().await;
    let gate = fleet.gate("down");
    let finish = "seq 300000; touch edit; echo figures > $LONGSHORE_ARTIFACTS/table.csv";
    let number = fleet.enqueue(&format!("echo before; {}; {finish}", gate.wait())).await;
    fleet.logged(&number, "before").await;

    fleet.server.kill();
    gate.open();
    spooled(&fleet, "result", "table.csv").await;
    fleet.workers[0].kill();
    restart_both(&mut fleet).await;

    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task), ["author: done", "publish: pushed"]);
    assert_eq!(fleet.remote.files(task["branch"].as_str().unwrap()), ["README.md", "edit"]);
    assert_eq!(fleet.cli.ok(&["artifact", "get", &number, "file", "table.csv"]).await, "figures\n");
    let expected: String = (1..=300_000).map(|line| format!("{line}\n")).collect();
    assert!(fleet.logs(&number).await.contains(&format!("before\n{expected}longshore: ")));
    spool_empties(&fleet).await;
}

#[tokio::test]
async fn a_killed_worker_hands_in_the_newest_checkpoint_that_only_its_disk_has() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").args(&["--checkpoint-interval", "100ms"]).join().await;
    let gates = ["first", "second", "third"].map(|name| (name, fleet.gate(name)));
    let drafts = gates.each_ref().map(|(name, gate)| format!("{}; echo {name} draft > notes", gate.wait())).join("; ");
    let number = fleet.enqueue(&format!("[ -e notes ] && exit; echo at work; {drafts}; sleep 600")).await;
    fleet.logged(&number, "at work").await;

    fleet.server.kill();
    for (name, gate) in &gates {
        gate.open();
        checkpointed(&fleet, &format!("+{name} draft")).await;
    }
    eventually("the first draft to go", async || {
        let mut files = fs::read_dir(spools(&fleet).pop()?).ok()?.filter_map(|entry| fs::read(entry.ok()?.path()).ok());
        (!files.any(|file| String::from_utf8_lossy(&file).contains("+first draft"))).then_some(())
    })
    .await;
    fleet.workers[0].kill();
    restart_both(&mut fleet).await;

    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task), ["author: interrupted", "author: done", "publish: pushed"]);
    assert_eq!(fleet.remote.read(task["branch"].as_str().unwrap(), "notes"), "third draft");
}

#[tokio::test]
async fn a_log_chunk_that_the_server_took_unanswered_is_neither_doubled_nor_cuts_off_what_followed() {
    let mut fleet = Fleet::start().await;
    let gates = ["one", "two"].map(|name| fleet.gate(name));
    let talk = format!("echo line-0; {}; echo line-1; {}; echo line-2; sleep 600", gates[0].wait(), gates[1].wait());
    let number = fleet.enqueue(&format!("[ $LONGSHORE_ATTEMPT = 2 ] && touch edit && exit; {talk}")).await;
    fleet.logged(&number, "line-0").await;

    // The insert waits for this lock, and so commits only when its sender can no longer hear of it.
    let db = fleet.postgres.client().await;
    db.batch_execute("BEGIN; LOCK log_chunks IN SHARE MODE").await.unwrap();
    gates[0].open();
    let waiting = "SELECT 1 FROM pg_locks WHERE relation = 'log_chunks'::regclass AND NOT granted LIMIT 1";
    eventually("the chunk to arrive", async || db.query_opt(waiting, &[]).await.unwrap()).await;
    gates[1].open();
    spooled(&fleet, "readable.log", "line-2").await;
    fleet.workers[0].signal(Signal::STOP);
    db.batch_execute("COMMIT").await.unwrap();
    fleet.logged(&number, "line-1").await;
    fleet.workers[0].kill();
    fleet.worker("w1").join().await;

    fleet.delivered(&number).await;
    let log = fleet.logs(&number).await;
    assert!(
        log.contains("line-0\nline-1\nline-2\nlongshore: the attempt was stopped: its worker was restarted\n"),
        "{log}"
    );
}

#[tokio::test]
async fn a_worker_that_is_stopped_in_an_outage_exits_once_its_edits_are_spooled() {
    for outage in [Link::Reset, Link::Silent] {
        let mut fleet = Fleet::start().workers(0).server_args(&["--lease-time", "5m"]).await;
        let proxy = Proxy::to(fleet.address).await;
        fleet.worker("w1").args(&["--server", &proxy.url()]).join().await;
        let number = fleet.enqueue("[ -e half ] && touch whole && exit; touch half; echo at work; sleep 600").await;
        fleet.logged(&number, "at work").await;

        proxy.set(outage);
        assert!(fleet.workers[0].terminate().await.success());
        said(&fleet.workers[0], "the next start hands them in").await;
        assert!(!fleet.workers[0].output().contains("has run out"));
        proxy.set(Link::Up);
        fleet.worker("w1").join().await;

        assert_eq!(fleet.remote.files(&fleet.delivered(&number).await), ["README.md", "half", "whole"]);
    }
}

#[tokio::test]
async fn a_damaged_spool_stops_no_worker() {
    let mut fleet = Fleet::start().await;
    let number = fleet.enqueue("[ $LONGSHORE_ATTEMPT = 2 ] && touch edit && exit; echo at work; sleep 600").await;
    fleet.logged(&number, "at work").await;
    fleet.workers[0].kill();

    let (folder, spool) = (spools(&fleet).pop().unwrap(), fleet.worker_dir("w1").join("spool"));
    fs::write(folder.join("result"), [0xff; 300]).unwrap();
    fs::write(folder.join("checkpoint"), "").unwrap();
    fs::write(folder.join("readable.log"), [0xff; 11]).unwrap();
    fs::create_dir(folder.join("raw.log")).unwrap();
    fs::write(spool.join("6f1c0f5e-8a44-4c0e-9d0b-0d5d1a6f2b77"), "a file where a folder belongs").unwrap();
    fs::write(spool.join("notes.txt"), "a person's").unwrap();
    fleet.worker("w1").join().await;

    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(attempts(&task), ["author: interrupted", "author: done", "publish: pushed"]);
    assert!(fleet.logs(&number).await.contains("at work\n"));
    eventually("the spool to be cleared", async || (spools(&fleet) == [spool.join("notes.txt")]).then_some(())).await;
}
