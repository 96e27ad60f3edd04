//! `up` and `down`: a whole deployment under one supervisor.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::Stdio,
};

use longshore_harness::{Cli, Laptop, Postgres, Process, eventually, own_address};
use rustix::process::Signal;
use serde_json::{Value, json};

const SUPERVISOR: &str = "up --detached";
const SERVER: &str = "server run";
const WORKER: &str = "worker run";
const POSTGRES: &str = "postgres -D";

async fn set_up(laptop: &Laptop) {
    let checkout = laptop.checkout("app");
    laptop.cli.ok(&["agent", "add", "writer", "--kind", "command", "--command", "echo $LONGSHORE_TASK > n"]).await;
    laptop.cli.ok(&["repo", "add", "app", "--url", checkout.to_str().unwrap(), "--agent", "writer"]).await;
}

async fn deliver(cli: &Cli) -> Value {
    let number = cli.json(&["enqueue", "--brief", "Write"]).await["number"].to_string();
    let task = cli.json(&["task", "wait", &number]).await;
    assert_eq!(task["outcome"], "delivered");
    task
}

async fn keeps_its_data_across_a_restart(laptop: Laptop) {
    let cli = &laptop.cli;
    let first = cli.json(&["up", "--detach", "--slots", "3", "--label", "os=linux"]).await;
    assert_eq!((&first["already_running"], &first["slots"]), (&json!(false), &json!(3)));
    assert_eq!(cli.json(&["whoami"]).await["role"], "admin");
    let worker = &cli.json(&["worker", "list"]).await[0];
    assert_eq!((&worker["connected"], &worker["labels"]), (&json!(true), &json!({"os": "linux"})));
    set_up(&laptop).await;
    let task = deliver(cli).await;

    let second = cli.json(&["up", "--detach"]).await;
    assert_eq!((&second["already_running"], &second["pid"]), (&json!(true), &first["pid"]));
    assert!(cli.ok(&["up", "--detach"]).await.contains("already up"));
    cli.refused(&["up"], 6, "already up").await;

    assert_eq!(cli.json(&["down"]).await, json!({"stopped": true}));
    assert_eq!(laptop.processes(""), []);
    cli.refused(&["status"], 4, "cannot reach").await;
    assert_eq!(cli.json(&["down"]).await, json!({"stopped": false}));

    cli.ok(&["up", "--detach"]).await;
    assert_eq!(cli.json(&["task", "get", "1"]).await, task);
    assert_eq!(deliver(cli).await["number"], 2);
}

#[tokio::test]
async fn it_keeps_its_data_across_a_restart() {
    keeps_its_data_across_a_restart(Laptop::open()).await;
}

#[tokio::test]
async fn it_keeps_an_ordinary_users_data_across_a_restart() {
    keeps_its_data_across_a_restart(Laptop::open_unprivileged()).await;
}

#[tokio::test]
async fn postgres_is_durable_private_and_never_root_and_no_folder_is_opened_up_for_it() {
    let laptop = Laptop::open();
    laptop.cli.ok(&["up", "--detach", "--slots", "0"]).await;
    assert_eq!(laptop.cli.json(&["worker", "list"]).await, json!([]));

    let data = laptop.dir().join("home/longshore/up/postgres");
    for folder in [laptop.dir(), data.parent().unwrap(), &data] {
        assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700, "{}", folder.display());
    }
    assert_ne!(fs::metadata(&data).unwrap().uid(), 0);
    let url = format!("host={} user=longshore dbname=postgres", data.display());
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    for (setting, value) in [("fsync", "on"), ("synchronous_commit", "on"), ("listen_addresses", "")] {
        assert_eq!(client.query_one(&format!("SHOW {setting}"), &[]).await.unwrap().get::<_, &str>(0), value);
    }
}

#[tokio::test]
async fn any_home_will_do() {
    let mut laptop = Laptop::open();
    let long = laptop.dir().join("a 'long', odd\\ näme".repeat(6));
    for (home, data) in [(long.as_path(), "up/postgres"), ("".as_ref(), "home/.local/share/longshore/up/postgres")] {
        laptop.cli = laptop.cli.clone().env("LONGSHORE_HOME", home);
        laptop.cli.ok(&["up", "--detach"]).await;
        assert_eq!(laptop.cli.json(&["status"]).await["workers"], 1);
        assert!(laptop.dir().join(home).join(data).join("PG_VERSION").exists());
        laptop.kill(SUPERVISOR).await;
        laptop.cli.ok(&["down"]).await;
        eventually("every process to end", async || laptop.processes("").is_empty().then_some(())).await;
    }
}

#[tokio::test]
async fn a_child_that_dies_is_started_again() {
    let laptop = Laptop::open();
    laptop.cli.ok(&["up", "--detach"]).await;
    set_up(&laptop).await;
    for child in [WORKER, SERVER, POSTGRES] {
        laptop.kill(child).await;
        eventually("the server", async || (laptop.cli.run(&["status"]).await.code == 0).then_some(())).await;
        deliver(&laptop.cli).await;
    }
}

#[tokio::test]
async fn what_a_killed_supervisor_leaves_is_replaced_by_up_and_stopped_by_down() {
    let laptop = Laptop::open();
    laptop.cli.ok(&["up", "--detach"]).await;
    set_up(&laptop).await;
    laptop.kill(SUPERVISOR).await;
    let orphans = [SERVER, WORKER, POSTGRES].map(|words| laptop.processes(words)[0]);

    assert_eq!(laptop.cli.json(&["up", "--detach"]).await["already_running"], false);
    assert!(orphans.iter().all(|orphan| !laptop.processes("").contains(orphan)));
    deliver(&laptop.cli).await;

    laptop.kill(SUPERVISOR).await;
    assert_eq!(laptop.cli.json(&["down"]).await, json!({"stopped": true}));
    eventually("every process to end", async || laptop.processes("").is_empty().then_some(())).await;
}

#[tokio::test]
async fn after_a_crash_of_everything_a_process_that_has_one_of_the_old_ids_is_left_alone() {
    let laptop = Laptop::open_unprivileged();
    laptop.cli.ok(&["up", "--detach"]).await;
    set_up(&laptop).await;
    let task = deliver(&laptop.cli).await;
    for process in [SUPERVISOR, WORKER, SERVER, POSTGRES] {
        laptop.kill(process).await;
    }
    eventually("every process to end", async || laptop.processes("").is_empty().then_some(())).await;

    // It is the same user's, and waits for its brief for as long as the test holds its stdin.
    let mut waiting = laptop.cli.command(&["enqueue", "--brief-file", "-"]);
    let mut bystander = waiting.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let up = laptop.dir().join("home/longshore/up");
    fs::write(up.join("running.json"), json!({"pid": bystander.id(), "server": "", "slots": 1}).to_string()).unwrap();
    for file in ["postmaster.pid", ".s.PGSQL.5432.lock"].map(|name| up.join("postgres").join(name)) {
        let old = fs::read_to_string(&file).unwrap();
        fs::write(file, format!("{}\n{}", bystander.id(), old.split_once('\n').unwrap().1)).unwrap();
    }

    assert_eq!(laptop.cli.json(&["down"]).await, json!({"stopped": false}));
    laptop.cli.ok(&["up", "--detach"]).await;
    assert_eq!(laptop.cli.json(&["task", "get", "1"]).await, task);
    assert_eq!(bystander.wait().unwrap().code(), Some(2), "it ends by itself, over its empty brief");
}

#[tokio::test]
async fn starts_at_the_same_moment_make_one_deployment() {
    let laptop = Laptop::open();
    let up = async || laptop.cli.json(&["up", "--detach"]).await;
    let started: [Value; 3] = tokio::join!(up(), up(), up()).into();
    assert_eq!(started.iter().filter(|it| it["already_running"] == false).count(), 1);
    assert!(started.iter().all(|it| it["pid"] == started[0]["pid"]));
}

#[tokio::test]
async fn a_taken_port_is_given_up_and_the_new_address_remembered() {
    let laptop = Laptop::open();
    let any_port = format!("{}:0", own_address().ip());
    let cycle = async || {
        let server = laptop.cli.json(&["up", "--detach", "--listen", &any_port]).await["server"].clone();
        assert_eq!(laptop.cli.json(&["status"]).await["workers"], 1);
        laptop.cli.ok(&["down"]).await;
        server.as_str().unwrap().trim_start_matches("https://").to_owned()
    };
    let first = cycle().await;
    let _taken = TcpListener::bind(&first).unwrap();
    laptop.cli.refused(&["up", "--detach", "--listen", &first], 1, "in use").await;
    let second = cycle().await;
    assert_ne!(second, first);
    assert_eq!(cycle().await, second);

    let mut command = laptop.cli.command(&["up", "--detach"]);
    let mut plain = Process::spawn(command.env_remove("LONGSHORE_SERVER_LISTEN"), &laptop.dir().join("up.log"));
    assert!(plain.wait().await.success() && plain.output().contains(&format!("up at https://{second};")));
}

#[tokio::test]
async fn in_the_foreground_it_serves_on_loopback_until_ctrl_c() {
    let laptop = Laptop::open();
    let mut command = laptop.cli.command(&["up"]);
    let mut up = Process::spawn(command.env_remove("LONGSHORE_SERVER_LISTEN"), &laptop.dir().join("up.log"));
    eventually("up to be ready", async || {
        up.assert_running();
        up.output().contains("Longshore is up at https://127.0.0.1:").then_some(())
    })
    .await;
    assert_eq!(laptop.cli.json(&["status"]).await["workers"], 1);
    up.signal(Signal::INT);
    assert!(up.wait().await.success());
    assert_eq!(laptop.processes(""), []);
}

#[tokio::test]
async fn a_given_database_is_used_and_remembered_until_an_empty_url_is_given() {
    let (postgres, laptop) = (Postgres::start(false).await, Laptop::open());
    let cli = &laptop.cli;
    cli.ok(&["up", "--detach", "--database-url", &postgres.url()]).await;
    set_up(&laptop).await;
    cli.ok(&["down"]).await;
    cli.ok(&["up", "--detach"]).await;
    assert_eq!(laptop.processes(POSTGRES), []);
    deliver(cli).await;

    for (url, tasks) in [(String::new(), 0), (postgres.url(), 1)] {
        cli.ok(&["down"]).await;
        cli.ok(&["up", "--detach", "--database-url", &url]).await;
        assert_eq!(cli.json(&["task", "list"]).await.as_array().unwrap().len(), tasks);
    }
}

#[tokio::test]
async fn a_start_that_fails_gives_the_childs_cause_and_leaves_nothing_running() {
    let laptop = Laptop::open();
    let cli = &laptop.cli;
    let nowhere = format!("host={} user=x", laptop.dir().display());
    cli.refused(&["up", "--detach", "--database-url", &nowhere], 4, "Postgres is unavailable").await;
    cli.refused(&["up", "--detach", "--mount", "missing"], 2, "home/missing").await;
    cli.refused(&["up", "--detach", "--lease-time", "2h"], 2, "between 1s and 1h").await;
    fs::write(laptop.dir().join("home/longshore/up/postgres/PG_VERSION"), "14\n").unwrap();
    let error = cli.refused(&["up", "--detach"], 2, "LONGSHORE_POSTGRES_BIN").await;
    assert!(error["hint"].as_str().unwrap().contains("Postgres 14, which wrote the existing data"), "{error}");
    assert_eq!(laptop.processes(""), []);
    cli.refused(&["status"], 5, "not logged in").await;
}

#[tokio::test]
async fn its_worker_gets_the_caps_and_the_docker_socket() {
    let laptop = Laptop::open();
    let cli = laptop.cli.clone().in_dir(laptop.dir());
    let _stand_in = std::os::unix::net::UnixListener::bind(laptop.dir().join("stand-in.sock")).unwrap();
    let caps = ["--max-memory", "1GiB", "--max-processes", "321"];
    cli.ok(&[&["up", "--detach", "--docker-socket", "stand-in.sock"], &caps[..]].concat()).await;
    assert_eq!(cli.json(&["worker", "list"]).await[0]["docker"], true);
    assert_eq!(laptop.processes("--max-memory=1GiB --max-processes=321").len(), 1);
}
