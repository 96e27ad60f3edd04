//! Workers and the CLI get past replicas that do not serve, and a worker that finds none stops its agents.

use std::collections::HashSet;

use longshore_harness::{Fleet, Link, Process, Proxy, eventually, own_address};
use longshore_proto::v1::status_service_client::StatusServiceClient;
use longshore_runtime::credentials::Credentials;
use rustix::process::Signal;

use crate::{delivery::attempts, worker_life::said};

/// The index of the replica that holds a worker's session.
async fn replica_of(fleet: &Fleet, worker: &str) -> Option<usize> {
    let workers = fleet.cli.json(&["worker", "list"]).await;
    let replica = workers.as_array()?.iter().find(|it| it["name"] == worker)?["replica"].as_str()?;
    fleet.addresses.iter().position(|address| replica.starts_with(&format!("{address} ")))
}

/// A replica that has lost Postgres, while the others have it.
async fn replica_that_is_not_ready(fleet: &Fleet) -> (Process, Proxy) {
    let (db, address) = (fleet.postgres.client().await, own_address());
    db.batch_execute("CREATE ROLE unlucky LOGIN SUPERUSER").await.unwrap();
    let url = fleet.postgres.url().replace("user=postgres", "user=unlucky");
    let mut command = fleet.cli.command(&["server", "run", "--database-url", &url, "--listen", &address.to_string()]);
    let replica = Process::spawn(command.arg("--dir").arg(fleet.dir().join("server")), &fleet.dir().join("sick.log"));
    said(&replica, "listening on").await;
    db.batch_execute("ALTER ROLE unlucky NOLOGIN").await.unwrap();
    let evict = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'unlucky'";
    eventually("it to lose Postgres", async || db.query(evict, &[]).await.unwrap().is_empty().then_some(())).await;
    (replica, Proxy::to(address).await)
}

#[tokio::test]
async fn a_person_and_a_worker_join_and_work_past_replicas_that_are_dead_silent_frozen_and_not_ready() {
    let mut fleet = Fleet::start().replicas(2).workers(0).await;
    let (_replica, not_ready) = replica_that_is_not_ready(&fleet).await;
    let silent = Proxy::to(fleet.address).await;
    silent.set(Link::Silent);
    fleet.server.signal(Signal::STOP);
    let servers = [format!("https://{}", own_address()), silent.url(), fleet.url(0), not_ready.url(), fleet.url(1)];

    fleet.worker("w1").args(&["--server", &servers.join(",")]).join().await;
    let person = Credentials { servers: servers.to_vec(), ..fleet.credentials("member", "ann").await };
    // One try is enough once the replica's health says that it is not ready.
    let status = async || StatusServiceClient::new(person.connect().await.unwrap()).get_status(()).await.ok();
    eventually("a call that is not repeated to succeed", status).await;

    fleet.delivered(&fleet.enqueue("touch edit").await).await;
    assert_eq!(replica_of(&fleet, "w1").await, Some(1));
}

#[tokio::test]
async fn with_no_replica_to_reach_the_error_names_each_address() {
    let mut fleet = Fleet::start().replicas(2).workers(0).await;
    (0..2).for_each(|index| fleet.replica(index).kill());
    let error = fleet.cli.refused(&["status"], 4, &fleet.addresses[0].to_string()).await;
    assert!(error["message"].as_str().unwrap().contains(&fleet.addresses[1].to_string()), "{error}");
}

#[tokio::test]
async fn workers_spread_over_the_replicas() {
    let fleet = Fleet::start().replicas(2).workers(4).await;
    let mut used = HashSet::new();
    for worker in ["w1", "w2", "w3", "w4"] {
        used.insert(eventually("its replica", async || replica_of(&fleet, worker).await).await);
    }
    assert_eq!(used.len(), 2);
}

#[tokio::test]
async fn with_default_timers_a_frozen_replica_costs_no_lease_and_no_line_of_the_log() {
    let mut fleet = Fleet::start().replicas(2).await;
    let [frozen, done] = ["frozen", "done"].map(|name| fleet.gate(name));
    let number = fleet.enqueue(&format!("echo one; {}; echo two; {}; touch edit", frozen.wait(), done.wait())).await;
    fleet.logged(&number, "one").await;
    let first = eventually("its replica", async || replica_of(&fleet, "w1").await).await;

    fleet.replica(first).signal(Signal::STOP);
    frozen.open();
    fleet.logged(&number, "one\ntwo\n").await;
    eventually("a failover", async || replica_of(&fleet, "w1").await.filter(|now| *now != first)).await;
    done.open();

    assert_eq!(attempts(&fleet.finished(&number, "delivered").await), ["author: done", "publish: pushed"]);
}

#[tokio::test]
async fn a_worker_that_is_cut_off_stops_its_agent_and_keeps_its_edits() {
    // A dead server refuses each dial, a frozen one lets it hang, and one without Postgres turns the hello down.
    let outages: [fn(&mut Fleet); 3] =
        [|fleet| fleet.server.kill(), |fleet| fleet.server.signal(Signal::STOP), |fleet| fleet.postgres.crash()];
    for outage in outages {
        let mut fleet = Fleet::start().workers(0).server_args(&["--lease-time", "20s"]).await;
        fleet.worker("w1").args(&["--cut-off", "1s", "--checkpoint-interval", "1h"]).join().await;
        let number = fleet.enqueue("[ -e half ] && touch whole && exit; touch half; echo at work; sleep 600").await;
        fleet.logged(&number, "at work").await;

        outage(&mut fleet);
        said(&fleet.workers[0], "attempt ended").await;
        fleet.postgres.crash();
        fleet.postgres.restart().await;
        fleet.restart_server().await;

        let task = fleet.finished(&number, "delivered").await;
        assert_eq!(attempts(&task), ["author: interrupted", "author: done", "publish: pushed"]);
        assert_eq!(fleet.remote.files(task["branch"].as_str().unwrap()), ["README.md", "half", "whole"]);
        assert!(fleet.logs(&number).await.contains("cut off from the server for 1s"));
    }
}
