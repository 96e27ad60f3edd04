//! `secret set`, `list` and `remove`, and the key that they depend on.

use std::fs;

use longshore_harness::{Fleet, own_address};
use serde_json::{Value, json};

use super::{CORE, TOKEN, assert_not_in_tables, set};

#[tokio::test]
async fn a_value_goes_in_and_neither_a_read_nor_the_database_gives_it_back() {
    let fleet = Fleet::start().workers(0).await;
    fleet.cli.ok(&["project", "add", "web"]).await;
    assert_eq!(set(&fleet, &["npm"], TOKEN).await, "");
    set(&fleet, &["npm", "--project", "web"], TOKEN).await;
    assert!(set(&fleet, &["pin"], "1234\n").await.contains("too short to redact"));
    assert!(set(&fleet, &["far", "--ref", "env:NOT_THERE"], "").await.contains("the variable is not set"));

    let listed = async |cli: &longshore_harness::Cli| {
        let secrets = cli.json(&["secret", "list"]).await;
        assert!(!secrets.to_string().contains(CORE));
        Value::from_iter(
            secrets.as_array().unwrap().iter().map(|it| json!([it["name"], it["project"], it["reference"]])),
        )
    };
    let all = json!([["far", null, "env:NOT_THERE"], ["npm", null, null], ["pin", null, null], ["npm", "web", null]]);
    assert_eq!(listed(&fleet.cli).await, all);
    assert_not_in_tables(&fleet, CORE).await;
    assert!(!fleet.server.output().contains(CORE));

    let token = fleet.cli.json(&["token", "create", "--role", "member", "--name", "ann", "--project", "default"]).await;
    let ann = longshore_harness::Cli::new(&fleet.dir().join("ann"));
    ann.ok(&["login", token["token"].as_str().unwrap()]).await;
    assert_eq!(listed(&ann).await.as_array().unwrap()[..], all.as_array().unwrap()[..3]);
    ann.refused(&["secret", "set", "npm", "--ref", "env:HOME"], 5, "needs admin").await;
}

#[tokio::test]
async fn bad_input_is_refused_by_its_cause_and_changes_nothing() {
    let fleet = Fleet::start().workers(0).await;
    let file = fleet.dir().join("value");
    let from_file = ["secret", "set", "a", "--from-file", file.to_str().unwrap()];
    fleet.cli.refused(&from_file, 2, "cannot read the secret").await;
    for (bytes, cause) in
        [(&b"\r\n"[..], "is empty"), (b"a\0b", "NUL"), (b"\xff", "not UTF-8"), (&[b'a'; 65537], "64 KiB")]
    {
        fs::write(&file, bytes).unwrap();
        fleet.cli.refused(&from_file, 2, cause).await;
    }
    for reference in [TOKEN, "env:", "file:relative", "op://vault/item", "vault:a/b"] {
        let error = fleet.cli.refused(&["secret", "set", "a", "--ref", reference], 2, "not a reference").await;
        assert!(!error.to_string().contains(CORE));
    }
    fleet.cli.refused(&["secret", "set", "a b", "--ref", "env:HOME"], 2, "not a valid name").await;
    let elsewhere = fleet.cli.run(&["secret", "set", "a", "--ref", "env:HOME", "--project", "nope"]).await;
    assert!(elsewhere.code != 0 && elsewhere.stderr.contains("nope"), "{elsewhere:?}");
    fleet.cli.refused(&["secret", "remove", "a", "--yes"], 3, "there is no secret a").await;
    assert_eq!(fleet.cli.json(&["secret", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_secret_stays_while_a_repo_an_agent_or_a_task_would_be_left_without_it() {
    let fleet = Fleet::start().workers(0).await;
    set(&fleet, &["npm"], TOKEN).await;
    set(&fleet, &["npm", "--project", "default"], TOKEN).await;
    set(&fleet, &["other"], TOKEN).await;
    fleet.set_repo(&["--git-secret", "npm"]).await;
    fleet.cli.ok(&["agent", "set", "claude", "--key-secret", "npm"]).await;
    let task = fleet.enqueue("true").await;

    fleet.cli.ok(&["secret", "remove", "npm", "--project", "default", "--yes"]).await;
    let remove = ["secret", "remove", "npm", "--yes"];
    fleet.cli.refused(&remove, 6, "in use by repo app, agent claude and ls-1").await;
    fleet.set_repo(&["--git-secret", "other"]).await;
    fleet.cli.ok(&["agent", "set", "claude", "--key-secret", "other"]).await;
    fleet.cli.refused(&remove, 6, "in use by ls-1").await;
    fleet.cli.ok(&["task", "cancel", &task]).await;
    fleet.cli.refused(&remove[..3], 2, "needs confirming").await;
    fleet.cli.ok(&remove).await;
    assert_eq!(fleet.cli.json(&["secret", "list"]).await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_replica_without_the_deployments_key_says_so() {
    let fleet = Fleet::start().workers(0).await;
    let (url, dir, listen) = (fleet.postgres.url(), fleet.dir().join("server"), own_address().to_string());
    let place = ["--database-url", &url, "--dir", dir.to_str().unwrap()];
    let run = [&["server", "run", "--listen", &listen], &place[..]].concat();
    fs::write(dir.join("secrets.key"), "ab".repeat(32)).unwrap();
    fleet.cli.refused(&run, 6, "is not the key to this deployment's secrets").await;
    fs::remove_file(dir.join("secrets.key")).unwrap();
    fleet.cli.refused(&run, 2, "cannot read the key to the secrets").await;

    // The replica that still runs has the old one.
    fleet.cli.ok(&[&["server", "init"], &place[..]].concat()).await;
    fleet.cli.refused(&["secret", "set", "a", "--ref", "env:HOME"], 6, "is not the key").await;
}
