//! A revoked name is out at once, and for good.

use longshore_harness::{Cli, Fleet, Laptop, Process, eventually};
use longshore_runtime::enrolment::{Enrolment, Joiner};

use super::token;

#[tokio::test]
async fn revoking_on_one_replica_ends_a_follower_and_a_worker_on_another() {
    let mut fleet = Fleet::start().replicas(2).workers(0).server_args(&["--lease-time", "1h"]).await;
    let (first, second, gate) = (fleet.url(0), fleet.url(1), fleet.gate("go"));
    fleet.cli.ok(&["context", "set", "--server", &first]).await;
    fleet.worker("w1").args(&["--server", &second]).join().await;
    let task = fleet.enqueue(&format!("echo begun-$((1 + 1)); {}; touch new", gate.wait())).await;
    let ann = fleet.person("viewer", "ann").await;
    ann.ok(&["context", "set", "--server", &second]).await;
    let mut follower = Process::spawn(&mut ann.command(&["task", "logs", &task, "-f"]), &fleet.dir().join("ann.log"));
    eventually("the follower", async || follower.output().contains("begun-2").then_some(())).await;

    fleet.cli.ok(&["user", "revoke", "ann"]).await;
    assert_eq!(follower.wait().await.code(), Some(5), "{}", follower.output());
    assert!(follower.output().contains("was revoked"), "{}", follower.output());

    fleet.cli.ok(&["user", "revoke", "w1"]).await;
    assert!(!fleet.workers[0].wait().await.success());
    gate.open();
    fleet.worker("w2").join().await;
    let attempts = fleet.finished(&task, "delivered").await["attempts"].clone();
    assert_eq!([&attempts[0]["worker"], &attempts[1]["worker"]], ["w1", "w2"]);
}

#[tokio::test]
async fn old_certificates_and_tokens_stay_dead_when_the_name_joins_again() {
    let fleet = Fleet::start().workers(0).await;
    let (old, unused) = (fleet.person("member", "ann").await, fleet.token("member", "ann").await);
    fleet.cli.ok(&["user", "revoke", "ann"]).await;
    let new = Cli::new(&fleet.dir().join("new"));
    new.ok(&["login", &fleet.token("member", "ann").await]).await;
    old.refused(&["task", "list"], 5, "was revoked").await;
    old.refused(&["login", &unused], 5, "has been revoked").await;
    new.ok(&["task", "list"]).await;
}

#[tokio::test]
async fn a_removed_worker_comes_back_only_with_a_token_made_since() {
    let mut fleet = Fleet::start().await;
    let pool = token(&fleet, &["--role", "worker", "--name", "pool", "--uses", "5"]).await;
    let (dir, cli) = (fleet.worker_dir("w1"), Cli::new(&fleet.dir().join("w1-home")));
    let old = super::stored(&dir.join("credentials.json"));
    fleet.cli.ok(&["worker", "remove", "w1", "--yes"]).await;
    fleet.workers[0].wait().await;

    // As a service manager would start it again, with the token in its environment.
    let again = ["worker", "run", "--dir", dir.to_str().unwrap(), "--join", &pool];
    cli.refused(&again, 5, "was revoked, and the token is older than the revocation of w1").await;
    let named = Enrolment::new(&pool, &[], Joiner::Worker(Some("w1".into()))).unwrap();
    assert!(named.send().await.is_err());

    fleet.worker("w1").join().await;
    let hello = longshore_proto::v1::Hello::default();
    let refusal = longshore_harness::SimulatedWorker::dial(&old, hello).await.err().unwrap();
    assert_eq!(refusal.message(), "this certificate of w1 was revoked");
}

#[tokio::test]
async fn up_leaves_a_removed_worker_stopped_until_its_next_start() {
    let laptop = Laptop::open();
    let mut up = Process::spawn(&mut laptop.cli.command(&["up"]), &laptop.dir().join("up.log"));
    eventually("the worker", async || (laptop.cli.run(&["worker", "get", "local"]).await.code == 0).then_some(()))
        .await;
    laptop.cli.ok(&["worker", "remove", "local", "--yes"]).await;
    eventually("its end", async || up.output().contains("it stays stopped").then_some(())).await;
    laptop.cli.ok(&["status"]).await;
    up.terminate().await;
    laptop.cli.ok(&["up", "--detach"]).await;
    assert_eq!(laptop.cli.json(&["worker", "get", "local"]).await["connected"], true);
}
