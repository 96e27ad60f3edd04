//! A repo's services, and its Docker socket.

use std::{io::Write, os::unix::net::UnixListener};

use longshore_harness::{Fleet, Postgres};
use serde_json::Value;

use crate::{delivery::attempts, sandbox::fleets_with_and_without_a_sandbox};

fn first_detail(task: &Value) -> &str {
    task["attempts"][0]["detail"].as_str().unwrap()
}

#[tokio::test]
async fn each_attempt_has_a_fresh_postgres_of_its_own_on_the_same_port() {
    let mut fleet = Fleet::start().workers(0).await;
    let programs = Postgres::programs().display();
    fleet.worker("w1").env("PATH", format!("{programs}:/usr/bin:/bin")).join().await;
    // It leaves its server in the background, and its data in the tree.
    let db = "db=cp -a ~/cluster data && pg_ctl start -D data -o '-k /tmp -c fsync=off'";
    let sql = |query: &str| format!("psql -h localhost postgres -v ON_ERROR_STOP=1 -Atc '{query}'");
    let create = sql("create table notes as select 7 as note");
    let first = format!("first={create} && echo dirty >> README.md");
    let second = format!("second=test $({}) = 7", sql("select note from notes"));
    fleet.set_repo(&["--setup", "initdb -A trust --no-sync ~/cluster", "--cache-key", "README.md"]).await;
    fleet.set_repo(&["--service", db, "--service-ready", "db=pg_isready -h localhost"]).await;
    fleet.set_repo(&["--check", &first, "--check", &second]).await;

    let both = fleet.gate("both");
    let script = format!("{create}; echo has a table; {}; {} > seen", both.wait(), sql("select note from notes"));
    let tasks = [fleet.enqueue(&script).await, fleet.enqueue(&script).await];
    for task in &tasks {
        fleet.logged(task, "has a table").await;
    }
    both.open();
    for number in &tasks {
        let task = fleet.finished(number, "delivered").await;
        assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
        assert_eq!(fleet.remote.files(task["branch"].as_str().unwrap()), ["README.md", "seen"]);
        let log = fleet.logs(number).await;
        assert!(log.lines().any(|line| line.contains("[db] ") && line.contains("ready to accept")), "{log}");
    }
}

#[tokio::test]
async fn services_start_in_order_on_the_set_ups_result_and_what_they_write_stays_with_them() {
    for fleet in fleets_with_and_without_a_sandbox().await {
        let noisy = "a=test -e built && mkdir own ~/own && seq 100000 && touch up && sleep 600";
        let ordered = "b=test -e up && touch also && sleep 600";
        fleet.set_repo(&["--setup", "touch built", "--check", "apart=test ! -e own"]).await;
        fleet.set_repo(&["--service", noisy, "--service-ready", "a=test -e up"]).await;
        fleet.set_repo(&["--service", ordered, "--service-ready", "b=test -e also"]).await;
        for _ in 0..2 {
            let number = fleet.enqueue("test ! -e own; test ! -e ~/own; touch edit").await;
            let task = fleet.finished(&number, "delivered").await;
            assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
            assert_eq!(fleet.remote.files(task["branch"].as_str().unwrap()), ["README.md", "edit"]);
            let log = fleet.logs(&number).await;
            assert!(log.contains("[a] 1000\n") && !log.contains("[a] 99999"));
            assert_eq!(log.matches("no more output of service a").count(), 2);
        }
    }
}

#[tokio::test]
async fn a_service_that_fails_is_never_ready_or_dies_is_named_with_its_last_words() {
    let fleet = Fleet::start().await;
    let fails = async |flags: &[&str]| {
        fleet.set_repo(flags).await;
        fleet.enqueue_with("touch edit; echo is working; sleep 600", &["--max-retries", "0"]).await
    };
    let number = fails(&["--service", "db=echo no such user >&2; exit 3", "--service-ready", "db=false"]).await;
    let task = fleet.finished(&number, "failed").await;
    assert!(first_detail(&task).ends_with("service db ended with exit code 3: no such user"), "{task:#}");

    let number = fails(&["--service", "db=sleep 600", "--service-ready-timeout", "db=200ms"]).await;
    let task = fleet.finished(&number, "failed").await;
    assert!(first_detail(&task).contains("service db was not ready within 200ms"), "{task:#}");
    assert!(!fleet.logs(&number).await.contains("is working"));

    let dies = fleet.gate("dies");
    let service = format!("db=({}; echo disk is full) &", dies.wait());
    let number =
        fails(&["--service", &service, "--service-ready", "db=true", "--service-ready-timeout", "db=5m"]).await;
    fleet.logged(&number, "is working").await;
    dies.open();
    let task = fleet.task_when(&number, |task| task["attempts"][0]["result"].is_string()).await;
    assert!(first_detail(&task).ends_with("service db ended with exit code 0: disk is full"), "{task:#}");
}

#[tokio::test]
async fn an_agent_that_broke_a_service_gets_to_repair_it() {
    let fleet = Fleet::start().await;
    let service = "db=test ! -e broken && touch up && sleep 600";
    fleet.set_repo(&["--service", service, "--service-ready", "db=test -e up", "--check", "any=true"]).await;
    let script =
        "if [ -e broken ]; then grep -q 'service d[b] ended' ~/prompt; mv broken mended; else touch broken; fi";
    assert_eq!(fleet.remote.files(&fleet.delivered(&fleet.enqueue(script).await).await), ["README.md", "mended"]);
}

#[tokio::test]
async fn a_busy_service_does_not_hide_an_idle_agent() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--service", "busy=while :; do date | tee -a log; done"]).await;
    let number = fleet.enqueue_with("sleep 600", &["--max-idle", "1s", "--max-retries", "0"]).await;
    assert!(first_detail(&fleet.settled(&number).await).contains("used no CPU"));
}

#[tokio::test]
async fn a_docker_socket_is_shown_only_where_both_the_worker_and_the_repo_say_so() {
    let mut fleet = Fleet::start().workers(0).await;
    // It lies in a folder that is mounted, which must not give it away.
    let socket = fleet.dir().join("gates/engine.sock");
    let (listener, socket) = (UnixListener::bind(&socket).unwrap(), socket.to_str().unwrap());
    let answer = "HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\npong";
    let engine = std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        client.write_all(answer.as_bytes()).unwrap();
        client
    });
    let dir = fleet.worker_dir("w1");
    let args = ["worker", "run", "--dir", dir.to_str().unwrap(), "--docker-socket", fleet.remote.url()];
    fleet.cli.refused(&args, 2, "it is not a Unix socket").await;
    fleet.worker("w1").args(&["--docker-socket", socket]).join().await;

    let hidden = format!(r#"test -z "$DOCKER_HOST"; test ! -S {socket}; test ! -e /longshore/docker.sock; touch edit"#);
    assert_eq!(attempts(&fleet.finished(&fleet.enqueue(&hidden).await, "delivered").await)[0], "author: done");

    fleet.set_repo(&["--docker"]).await;
    let ping = "curl -fsS --noproxy '*' --unix-socket ${DOCKER_HOST#unix://} http://localhost/_ping > seen";
    assert_eq!(fleet.remote.read(&fleet.delivered(&fleet.enqueue(ping).await).await, "seen"), "pong");
    engine.join().unwrap();
}

#[tokio::test]
async fn a_service_that_dies_on_the_tasks_commits_does_not_end_the_agent_that_repairs_it() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--service", "app=test ! -e broken && sleep 600"]).await;
    let gate = fleet.gate("died");
    let first = r#"touch broken; echo '{"status": "continue"}' > $LONGSHORE_REPORT"#;
    let number =
        fleet.enqueue(&format!("if [ -e broken ]; then {}; mv broken mended; else {first}; fi", gate.wait())).await;
    fleet.logged(&number, "the agent goes on").await;
    gate.open();
    assert_eq!(fleet.remote.files(&fleet.delivered(&number).await), ["README.md", "mended"]);
}
