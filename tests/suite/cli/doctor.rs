//! `doctor`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    time::{Duration, UNIX_EPOCH},
};

use longshore_harness::{Cli, Fleet, Laptop, own_address};
use longshore_runtime::credentials::Credentials;
use serde_json::{Value, json};

struct Report(i32, Vec<Value>);

impl Report {
    async fn of(cli: &Cli, flags: &[&str]) -> Self {
        let output = cli.run(&[&["--json", "doctor"], flags].concat()).await;
        let findings = output.json().as_array().unwrap().clone();
        for finding in findings.iter().filter(|it| it["level"] == "failed" || it["level"] == "warning") {
            assert!(finding["hint"].is_string(), "{finding}");
        }
        assert_eq!(output.code, i32::from(findings.iter().any(|it| it["level"] == "failed")));
        Self(output.code, findings)
    }

    #[track_caller]
    fn has(&self, check: &str, level: &str, words: &str) -> &Self {
        let fits = |it: &Value| {
            it["check"] == check && it["level"] == level && it["message"].as_str().unwrap().contains(words)
        };
        assert!(self.1.iter().any(fits), "no {level} {check} with {words:?} in {:#}", json!(self.1));
        self
    }
}

#[tokio::test]
async fn with_nothing_set_up_it_looks_at_the_machine_and_writes_nothing() {
    let laptop = Laptop::open();
    let report = Report::of(&laptop.cli, &["--fix"]).await;
    report.has("git", "ok", "git version").has("sandbox", "ok", "works").has("up.postgres", "ok", "/");
    report.has("context", "warning", "not logged in").has("agent.claude", "warning", "not on PATH");
    assert_eq!((report.0, fs::read_dir(laptop.dir().join("home")).unwrap().count()), (0, 0));

    laptop.install("git", "[ $1 = version ] && echo git version 2.25.1");
    laptop.install("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    laptop.install("claude", "");
    laptop.install("codex", "");
    let cli = laptop.cli.clone().env("OPENAI_API_KEY", "dummy").env("LONGSHORE_POSTGRES_BIN", "/nowhere");
    let report = Report::of(&cli, &[]).await;
    report.has("git", "warning", "2.25.1").has("git-lfs", "warning", "not installed");
    report.has("sandbox", "warning", "No permissions").has("up.postgres", "warning", "/nowhere");
    report.has("agent.claude", "warning", "not logged in").has("agent.codex", "ok", "a key");
    laptop.install("opencode", "");
    Report::of(&cli, &[]).await.has("agent.gemini", "warning", "not on PATH").has("agent.opencode", "ok", "a key");

    let without_git = cli.env("PATH", "/nowhere");
    Report::of(&without_git, &["--context", "gone"])
        .await
        .has("git", "failed", "PATH")
        .has("context", "failed", "gone");
    assert!(without_git.run(&["doctor"]).await.stdout.contains("hint: install git"));
}

#[tokio::test]
async fn it_merges_the_servers_findings_and_tries_every_address() {
    let mut fleet = Fleet::start().workers(0).await;
    let (live, dead) = (format!("https://{}", fleet.address), format!("https://{}", own_address()));
    let cli = fleet.cli.clone();
    cli.ok(&["context", "set", "--server", &dead, "--server", &live]).await;
    let report = Report::of(&cli, &[]).await;
    report.has("server.address", "ok", &live).has("server.address", "warning", &dead);
    // The tests' Postgres does not flush.
    report.has("context.certificate", "ok", "good until").has("postgres.fsync", "failed", "fsync");

    fleet.postgres.crash();
    Report::of(&cli, &[]).await.has("server.address", "failed", "Postgres").has("git", "ok", "");
}

#[tokio::test]
async fn it_finds_what_a_killed_up_left_and_repairs_only_what_is_safe() {
    let laptop = Laptop::open();
    let (cli, home) = (&laptop.cli, laptop.dir().join("home/longshore"));
    cli.ok(&["up", "--detach"]).await;
    assert_eq!(Report::of(cli, &[]).await.has("up", "ok", "supervised").has("files.private", "ok", "").0, 0);

    let context = home.join("contexts/local.json");
    fs::set_permissions(&context, Permissions::from_mode(0o644)).unwrap();
    laptop.kill("up --detached").await;
    let orphans = "Postgres, the control plane, the worker";
    Report::of(cli, &[]).await.has("files.private", "failed", "local.json").has("up", "warning", orphans);
    Report::of(cli, &["--fix"]).await.has("files.private", "fixed", "local.json").has("up", "warning", orphans);
    assert_eq!(fs::metadata(&context).unwrap().permissions().mode() & 0o777, 0o600);

    cli.ok(&["down"]).await;
    fs::create_dir(home.join("up/postgres.new")).unwrap();
    Report::of(cli, &[]).await.has("up", "warning", "postgres.new").has("server.address", "failed", "cannot reach");
    Report::of(cli, &["--fix"]).await.has("up", "fixed", "running.json");
    Report::of(cli, &["--fix"]).await.has("up", "ok", "down").has("files.private", "ok", "");
    cli.ok(&["up", "--detach"]).await;
}

#[tokio::test]
async fn a_certificate_is_reported_before_and_after_it_expires() {
    let laptop = Laptop::open();
    let (now, day) = (rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap(), Duration::from_hours(24));
    for (end, level, words) in
        [(now + 20 * day, "ok", "good"), (now + day, "warning", "expires"), (now - day, "failed", "expired")]
    {
        let (key, mut params) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
        (params.not_before, params.not_after) = (end - 30 * day, end);
        let (certificate, servers) = (params.self_signed(&key).unwrap().pem(), vec![own_address().to_string()]);
        let context = Credentials {
            name: "mo".into(),
            servers,
            authority: certificate.clone(),
            certificate,
            key: key.serialize_pem(),
            ..Credentials::default()
        };
        context.save(&laptop.dir().join("home/longshore/contexts/work.json")).unwrap();
        Report::of(&laptop.cli, &["--context", "work"]).await.has("context.certificate", level, words);
    }
}
