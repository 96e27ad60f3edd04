//! What comes with an installed binary: `version`, completions and man pages.

use std::process::Command;

use longshore_harness::{Cli, Fleet, SimulatedWorker};
use serde_json::json;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[tokio::test]
async fn version_compares_the_client_with_each_replica_and_worker() {
    let mut fleet = Fleet::start().replicas(2).await;
    let alone = Cli::new(&fleet.dir().join("alone")).json(&["version"]).await;
    assert_eq!(alone, json!({"client": VERSION, "servers": [], "workers": [], "same": null}));

    let servers = [0, 1].map(|index| json!({"url": fleet.url(index), "version": VERSION}));
    let workers = [json!({"name": "w1", "version": VERSION, "connected": true})];
    let same = json!({"client": VERSION, "servers": servers, "workers": workers, "same": true});
    assert_eq!(fleet.person("viewer", "ada").await.json(&["version"]).await, same);

    let _other = SimulatedWorker::connect(&fleet.credentials("worker", "w2").await, 1, &[]).await;
    let mixed = fleet.cli.run(&["version"]).await;
    assert!(mixed.code == 0 && mixed.stdout.contains("worker  simulated  w2"), "{mixed:?}");
    assert!(mixed.stderr.contains("is not that of 1 worker"), "{mixed:?}");
    assert_eq!(fleet.cli.json(&["version"]).await["same"], false);

    fleet.replica(0).kill();
    let partial = fleet.cli.run(&["--json", "version"]).await;
    assert_eq!((partial.code, &partial.json()["servers"]), (4, &json!([servers[1]])));
    assert!(partial.stderr.contains(&fleet.url(0)), "{partial:?}");
}

#[tokio::test]
async fn bash_completes_commands_and_their_flags() {
    let home = tempfile::tempdir().unwrap();
    let cli = Cli::new(home.path());
    let script = home.path().join("longshore.bash");
    std::fs::write(&script, cli.ok(&["completions", "bash"]).await).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _longshore longshore "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [("enq", "enqueue"), ("task switch", "switch-agent"), ("worker run --sl", "--slots")] {
        let mut bash = Command::new("bash");
        let output = bash.args(["-c", complete]).arg(&script).arg("longshore").args(typed.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), offered, "{output:?}");
    }
    for shell in ["zsh", "Fish"] {
        assert!(cli.ok(&["completions", shell]).await.contains("switch-agent"));
    }
    cli.refused(&["completions", "csh"], 2, "csh").await;
}

#[tokio::test]
async fn each_command_has_a_man_page_and_none_holds_a_variables_value() {
    let home = tempfile::tempdir().unwrap();
    let cli = Cli::new(home.path()).env("LONGSHORE_SERVER_DATABASE_URL", "postgres://me:hunter2@db/longshore");
    cli.ok(&["man", "man/man1"]).await;
    let page = |name: &str| std::fs::read_to_string(home.path().join(format!("man/man1/{name}.1"))).unwrap();
    assert!(page("longshore").contains("enqueue"));
    assert!(["timeout", &format!("longshore {VERSION}")].iter().all(|text| page("longshore-task-wait").contains(text)));
    let synopsis = page("longshore-reject").split(".SH ").nth(2).unwrap().to_owned();
    assert!(synopsis.starts_with("SYNOPSIS") && synopsis.contains("reason <TEXT>"), "{synopsis}");
    let server = page("longshore-server-run");
    assert!(server.contains("LONGSHORE_SERVER_DATABASE_URL") && !server.contains("hunter2"), "{server}");
    cli.refused(&["man", "man/man1/longshore.1"], 1, "cannot write the pages").await;
}
