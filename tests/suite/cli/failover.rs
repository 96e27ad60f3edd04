//! Commands and streams that carry on through another replica.

use longshore_harness::{Fleet, Link, Process, Proxy, own_address};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::printed;

#[tokio::test]
async fn streams_move_from_a_killed_replica_to_a_frozen_one_and_on_with_each_byte_once() {
    let mut fleet = Fleet::start().replicas(3).await;
    let gates = [fleet.gate("one"), fleet.gate("two")];
    let script = format!(
        "seq 20000; printf 'part 1, '\n{}\nseq 20000; printf 'part 2, '\n{}\nseq 200000; touch new",
        gates[0].wait(),
        gates[1].wait()
    );
    // A replica that is frozen at the start cannot be the one that a stream reaches.
    let others = |fleet: &mut Fleet, signal| [1, 2].map(|index| fleet.replica(index).signal(signal));
    let spawn =
        |fleet: &Fleet, log, args: &[&str]| Process::spawn(&mut fleet.cli.command(args), &fleet.dir().join(log));
    others(&mut fleet, Signal::STOP);
    let mut run = spawn(&fleet, "run", &["run", &format!("Count\n```sh\n{script}\n```")]);
    printed(&mut run, "part 1, ").await;
    let mut logs = spawn(&fleet, "logs", &["task", "logs", "1", "--follow"]);
    let mut wait = spawn(&fleet, "wait", &["task", "wait", "1", "--json"]);
    let mut status = spawn(&fleet, "status", &["status", "--watch", "--json"]);
    printed(&mut logs, "part 1, ").await;
    printed(&mut status, r#""running":1"#).await;

    fleet.replica(1).signal(Signal::CONT);
    fleet.replica(0).kill();
    gates[0].open();
    printed(&mut logs, "part 2, ").await;
    printed(&mut run, "part 2, ").await;
    fleet.replica(2).signal(Signal::CONT);
    fleet.replica(1).signal(Signal::STOP);
    gates[1].open();

    for process in [&mut logs, &mut run, &mut wait] {
        assert!(process.wait().await.success());
    }
    let whole = fleet.logs("1").await;
    let count = |to: u32| (1..=to).map(|number| format!("{number}\n")).collect::<String>();
    assert!(whole.contains(&format!("\n{0}part 1, {0}part 2, {1}", count(20_000), count(200_000))));
    assert!(logs.output() == whole && run.output().contains(&whole));
    assert_eq!(serde_json::from_str::<Value>(&wait.output()).unwrap()["outcome"], "delivered");
    printed(&mut status, r#""running":0"#).await;
}

#[tokio::test]
async fn commands_pass_over_addresses_that_are_dead_silent_or_not_ready() {
    let mut fleet = Fleet::start().workers(0).await;
    // A replica of this deployment whose own database then goes away.
    let (mut database, address) = (longshore_harness::Postgres::start(false).await, own_address());
    fleet.cli.ok(&["server", "migrate", "--database-url", &database.url()]).await;
    let mut command = fleet.cli.command(&["server", "run", "--database-url", &database.url()]);
    command.args(["--listen", &address.to_string(), "--dir"]).arg(fleet.dir().join("server"));
    let mut unready = Process::spawn(&mut command, &fleet.dir().join("unready.log"));
    printed(&mut unready, &address.to_string()).await;
    database.crash();
    let silent = Proxy::to(fleet.address).await;
    silent.set(Link::Silent);

    let (dead, unready) = (format!("https://{}", own_address()), format!("https://{address}"));
    let servers = [unready.clone(), dead.clone(), silent.url(), fleet.url(0)];
    let cli = longshore_harness::Cli::new(&fleet.dir().join("mo"));
    cli.ok(&["login", &fleet.token("member", "mo").await, "--server", &servers.join(",")]).await;
    assert_eq!(cli.json(&["enqueue", "--brief", "x"]).await["number"], 1);
    assert_eq!(cli.json(&["task", "cancel", "1"]).await["outcome"], "cancelled");
    assert_eq!(cli.json(&["task", "list"]).await.as_array().unwrap().len(), 1);

    cli.refused(&["context", "set", "--server", &dead], 4, "the context is unchanged").await;
    cli.refused(&["context", "set", "--server", &fleet.url(0), "--server", "http://x"], 2, "not a server address")
        .await;
    assert_eq!(cli.json(&["whoami"]).await["servers"], json!(servers));
    let set = cli.run(&["context", "set", "--server", &unready, "--server", &fleet.url(0)]).await;
    assert!(set.code == 0 && set.stderr.contains(&format!("warning: {unready}")), "{set:?}");
    fleet.server.kill();
    cli.refused(&["status"], 7, "Postgres").await;
}
