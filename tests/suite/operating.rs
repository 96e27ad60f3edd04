//! Postgres as docs/operating.md recommends it: behind PgBouncer, and with a standby.

use std::{
    env,
    fs::{self, Permissions},
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    process::Command,
};

use longshore_harness::{Fleet, Postgres, Process, eventually, is_root, own_address};
use tempfile::TempDir;

use crate::delivery::attempts;

async fn pgbouncer(address: SocketAddr, postgres: SocketAddr, settings: &str) -> (Process, TempDir) {
    let dir = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
    let config = format!(
        "[databases]\npostgres = host={} port={} user=postgres\n[pgbouncer]\nlisten_addr = {}\nlisten_port = {}\n\
         unix_socket_dir =\nauth_type = any\n{settings}\n",
        postgres.ip(),
        postgres.port(),
        address.ip(),
        address.port()
    );
    fs::write(dir.path().join("pgbouncer.ini"), config).unwrap();
    let mut command = Command::new("pgbouncer");
    command.env_clear().env("PATH", format!("{}:/usr/sbin", env::var("PATH").unwrap())).current_dir(dir.path());
    command.args(if is_root() { &["-u", "nobody"][..] } else { &[] }).arg("pgbouncer.ini");
    let mut process = Process::spawn(&mut command, &dir.path().join("pgbouncer.log"));
    eventually("PgBouncer", async || {
        process.assert_running();
        tokio::net::TcpStream::connect(address).await.ok()
    })
    .await;
    (process, dir)
}

/// Restarts the replica on that URL, and returns a task whose agent waits for the gate `go`.
async fn at_work_on(fleet: &mut Fleet, url: &str) -> String {
    fleet.server.kill();
    let mut command = fleet.cli.command(&["server", "run", "--database-url", url, "--dir", "../server", "--listen"]);
    fleet.server = Process::spawn(command.arg(fleet.address.to_string()), &fleet.dir().join("moved.log"));
    fleet.listening(0).await;
    let task = fleet.enqueue(&format!("echo before; {}; echo after; touch done", fleet.gate("go").wait())).await;
    fleet.logged(&task, "before").await;
    task
}

async fn goes_on(fleet: &Fleet, task: &str) {
    fleet.gate("go").open();
    assert_eq!(attempts(&fleet.finished(task, "delivered").await), ["author: done", "publish: pushed"]);
    assert!(fleet.logs(task).await.contains("before\nafter\n"));
}

#[tokio::test]
async fn a_statement_that_hangs_is_given_up_but_a_deletion_and_a_migration_are_not() {
    let mut fleet = Fleet::start().workers(0).server_args(&["--statement-timeout", "1s"]).await;
    let (holder, watcher) = (fleet.postgres.client().await, fleet.postgres.client().await);
    let outlasts_the_limit = async |statement: &str| {
        let sql = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND starts_with(query, $1)
                     AND clock_timestamp() - query_start > interval '2 seconds'";
        eventually(statement, async || watcher.query(sql, &[&statement]).await.unwrap().pop()).await;
    };
    let task = fleet.enqueue("true").await;
    fleet.cli.ok(&["task", "cancel", &task]).await;

    holder.batch_execute("BEGIN; LOCK schedules, slack_threads").await.unwrap();
    let release = async {
        outlasts_the_limit("DELETE FROM tasks").await;
        let gave_up =
            || fleet.server.output().lines().any(|it| it.contains("schedules") && it.contains("statement timeout"));
        eventually("a statement to be given up", async || gave_up().then_some(())).await;
        holder.batch_execute("COMMIT").await.unwrap();
    };
    let delete = ["task", "delete", &task, "--yes"];
    tokio::join!(fleet.cli.ok(&delete), release);

    holder.batch_execute("SELECT pg_advisory_lock(hashtext('longshore migrations'))").await.unwrap();
    let release = async {
        outlasts_the_limit("SELECT pg_advisory_xact_lock(hashtext('longshore migrations'))").await;
        holder.batch_execute("SELECT pg_advisory_unlock_all()").await.unwrap();
    };
    tokio::join!(fleet.restart_server(), release);
}

#[tokio::test]
#[ignore = "needs PgBouncer: scripts/test --all"]
async fn pgbouncer_serves_in_session_mode_and_is_refused_in_the_others() {
    let mut fleet = Fleet::start().await;
    let (direct, pooled) = (own_address(), own_address());
    fleet.postgres.listen(direct, &[], &[]).await;
    let url = format!("postgres://postgres@{pooled}/postgres");

    for settings in
        ["pool_mode = transaction", "pool_mode = transaction\nserver_round_robin = 1", "pool_mode = statement"]
    {
        let _pooler = pgbouncer(pooled, direct, settings).await;
        let run = ["server", "run", "--database-url", &url, "--dir", "../server"];
        let refusal = fleet.cli.refused(&run, 2, "shares sessions").await;
        assert!(refusal["hint"].as_str().unwrap().contains("pool_mode to session"));
    }

    let pooler = pgbouncer(pooled, direct, "pool_mode = session").await;
    let task = at_work_on(&mut fleet, &url).await;
    drop(pooler);
    let _pooler = pgbouncer(pooled, direct, "pool_mode = session").await;
    goes_on(&fleet, &task).await;
    fleet.cli.ok(&["server", "backup", "backup", "--database-url", &url, "--dir", "../server"]).await;
}

#[tokio::test]
async fn an_agent_works_on_while_a_standby_takes_over() {
    let mut fleet = Fleet::start().await;
    let (standby, primary) = (fleet.postgres.standby().await, fleet.postgres.client().await);
    for sql in ["ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()"] {
        primary.batch_execute(sql).await.unwrap();
    }
    let synchronous = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'";
    eventually("the standby", async || primary.query_opt(synchronous, &[]).await.unwrap()).await;
    // The standby comes first, and is passed over while it is one.
    let both = [&standby, &fleet.postgres].map(Postgres::url).join(" ") + " target_session_attrs=read-write";
    let task = at_work_on(&mut fleet, &both).await;

    fleet.postgres.crash();
    fleet.cli.refused(&["task", "get", &task], 7, "Postgres").await;
    standby.client().await.batch_execute("SELECT pg_promote()").await.unwrap();
    goes_on(&fleet, &task).await;
}
