//! Secrets: keeping them, using them, and keeping them out of everything else.

mod commits;
mod git;
mod keeping;
mod leases;
mod redaction;

use std::{fs, path::Path};

use longshore_harness::{Fleet, git};

const TOKEN: &str = "npm_Dummy0Value\"1For\\2Tests3";
/// A part that no escaping changes.
const CORE: &str = "Dummy0Value";
/// Shell that has [`TOKEN`] in `$A$B`, without the brief holding it.
const HALVES: &str = r#"A=npm_Dummy0; B='Value"1For\2Tests3'"#;

pub async fn set(fleet: &Fleet, args: &[&str], value: &str) -> String {
    let output = fleet.cli.run_with_input(&[&["secret", "set"], args].concat(), value.as_bytes()).await;
    assert_eq!(output.code, 0, "{output:?}");
    output.stderr
}

/// Each use of a secret by a task, as `TARGET DETAIL`, oldest first.
pub async fn uses(fleet: &Fleet, task: &str) -> Vec<String> {
    let entries = fleet.cli.json(&["audit", "--task", task]).await;
    let uses = entries.as_array().unwrap().iter().rev().filter(|entry| entry["action"] == "use_secret");
    uses.map(|entry| format!("{} {}", entry["target"].as_str().unwrap(), entry["detail"].as_str().unwrap())).collect()
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

/// The files under `folder` that hold `text`.
fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let found = std::process::Command::new("grep").args(["-rlF", "-D", "skip", text]).arg(folder).output().unwrap();
    String::from_utf8_lossy(&found.stdout).lines().map(str::to_owned).collect()
}

async fn assert_not_in_tables(fleet: &Fleet, text: &str) {
    let db = fleet.postgres.client().await;
    for table in db.query("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'", &[]).await.unwrap() {
        let table: &str = table.get(0);
        let sql = format!(
            "SELECT FROM {table} it WHERE strpos(it::text, $1) > 0 OR strpos(it::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0"
        );
        assert!(db.query(&sql, &[&text]).await.unwrap().is_empty(), "{text} is in {table}");
    }
}

/// In nothing that the server keeps of the task, with its bundles unpacked, and nowhere on the remote.
async fn assert_nowhere(fleet: &Fleet, task: &str, text: &str) {
    assert_not_in_tables(fleet, text).await;
    for flags in [&[][..], &["--raw"]] {
        let log = fleet.cli.ok(&[&["task", "logs", task], flags].concat()).await;
        assert!(!log.contains(text), "{log}");
    }
    let unpacked = fleet.dir().join(format!("unpacked-{task}"));
    git(fleet.dir(), &["clone", "-q", "--bare", fleet.remote.url(), unpacked.to_str().unwrap()]);
    for artifact in fleet.cli.json(&["artifact", "list", task]).await.as_array().unwrap() {
        let [kind, name] = ["kind", "name"].map(|field| artifact[field].as_str().unwrap());
        let attempt = artifact["attempt"].as_u64().map(|index| format!("--attempt={index}"));
        let args: Vec<_> = ["artifact", "get", task, kind, name].into_iter().chain(attempt.as_deref()).collect();
        let got = fleet.cli.run(&args).await;
        assert!(got.code == 0 && !holds(&got.bytes, text), "{artifact}: {got:?}");
        if kind == "bundle" {
            fs::write(unpacked.join("next.bundle"), got.bytes).unwrap();
            git(&unpacked, &["bundle", "unbundle", "next.bundle"]);
        }
    }
    assert!(!git(&unpacked, &["cat-file", "--batch-all-objects", "--batch"]).contains(text));
    assert_eq!(files_with(&fleet.remote.path, text), [""; 0]);
}
