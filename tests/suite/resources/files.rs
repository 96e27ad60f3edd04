//! `apply`, `export` and `history`.

use std::fs;

use longshore_harness::Fleet;
use serde_json::json;

use super::{apply, each};

/// The repo comes before what it names.
const TEAM: &str = r#"kind: repo
name: api
url: https://forge.example/acme/api
project: shop
checks:
  test: {command: npm test, timeout: 20m}
  lint: {command: npm run lint}
env: {CI: true, NODE: 20.10}
---
kind: project
name: shop
agent: fast
instructions: |
  Be brief.
  Say "why".
---
kind: agent
name: fast
type: codex
---
kind: config
name: deployment
max_retries: 1
retention: {logs: 30d}
"#;

#[tokio::test]
async fn what_is_applied_is_exported_and_moves_to_another_deployment_unchanged() {
    let (fleet, other) = tokio::join!(Fleet::start().workers(0).into_future(), Fleet::start().workers(0).into_future());
    let cli = &fleet.cli;
    let before = cli.ok(&["export"]).await;
    let planned = apply(cli, TEAM, &["--dry-run"]).await.json();
    assert_eq!(cli.ok(&["export"]).await, before);
    assert!(!cli.ok(&["audit"]).await.contains("apply"));

    let applied = apply(cli, TEAM, &[]).await.json();
    assert_eq!(each(&applied, "change"), "added added added changed");
    assert_eq!(each(&applied, "diff"), each(&planned, "diff"));
    assert_eq!(cli.json(&["repo", "get", "api"]).await["env"], json!({"CI": "true", "NODE": "20.10"}));
    let audited = each(&cli.json(&["audit"]).await, "target");
    assert!(["repo api", "project shop", "agent fast", "config deployment"].iter().all(|it| audited.contains(it)));

    cli.ok(&["repo", "set", "api", "--max-memory", "2GiB"]).await;
    other.cli.ok(&["--yes", "repo", "remove", "app"]).await;
    cli.ok(&["--yes", "repo", "remove", "app"]).await;
    let exported = cli.ok(&["export"]).await;
    assert_eq!(each(&apply(cli, &exported, &[]).await.json(), "change"), ["unchanged"; 5].join(" "));
    assert_eq!(apply(&other.cli, &exported, &[]).await.code, 0);
    assert_eq!(other.cli.ok(&["export"]).await, exported);
}

#[tokio::test]
async fn a_fault_anywhere_is_refused_with_its_line_and_changes_nothing() {
    let fleet = Fleet::start().workers(0).await;
    let (cli, before) = (&fleet.cli, fleet.cli.ok(&["export"]).await);
    let (good, bad) = (fleet.dir().join("good.yaml"), fleet.dir().join("bad.yaml"));
    fs::write(&good, TEAM).unwrap();
    let args = ["apply", "-f", good.to_str().unwrap(), "-f", bad.to_str().unwrap()];
    for (line, cause) in [
        ("chekcs: {}", "unknown field `chekcs`"),
        ("max_retries: many", "at max_retries"),
        ("agent: nobody", "no agent named"),
        ("project: nowhere", "no project named"),
        ("git_secret: unset", "no secret named"),
    ] {
        fs::write(&bad, format!("kind: repo\nname: web\n{line}\nurl: /web\n")).unwrap();
        let error = cli.refused(&args, 2, cause).await;
        assert!(error["message"].as_str().unwrap().contains("bad.yaml, line 3: "), "{error}");
    }
    let several = "kind: repo\nname: web\nurl: /web\nchekcs: {}\nagent: nobody\ngit_secret: unset\nproject: half\n\
                   ---\nkind: porject\nname: half\n";
    let many: String = (0..40).map(|number| format!("---\nkind: project\nname: p{number}\nagnet: x\n")).collect();
    fs::write(&bad, format!("{several}{many}")).unwrap();
    let error = cli.refused(&args, 2, "there are 44 faults").await;
    let faults: Vec<_> = error["message"].as_str().unwrap().lines().skip(1).collect();
    for (fault, cause) in faults.iter().zip(["4: the repo has", "5: there is no agent", "6: there is no secret", "9: "])
    {
        assert!(fault.contains(&format!("bad.yaml, line {cause}")), "{faults:#?}");
    }
    assert!(faults.len() == 44 && error["hint"].as_str().unwrap().contains("did you mean `checks`?"), "{error}");
    fs::write(&bad, "kind: project\nname: shop\n").unwrap();
    cli.refused(&args, 2, "good.yaml, line 11").await;
    fs::write(&bad, "#".repeat((1 << 20) + 1)).unwrap();
    cli.refused(&args, 2, "1 MiB").await;
    assert_eq!(cli.ok(&["export"]).await, before);
}

#[tokio::test]
async fn a_stale_file_overwrites_nothing_and_history_says_who_came_between() {
    let fleet = Fleet::start().workers(0).await;
    let (cli, ada) = (&fleet.cli, fleet.person("admin", "ada").await);
    let mine = format!("kind: project\nname: shop\n---\n{}setup: make\n", cli.ok(&["export", "repo", "app"]).await);
    ada.ok(&["repo", "set", "app", "--check", "a=true", "--check", "b=true"]).await;
    let stale = apply(cli, &mine, &[]).await;
    assert!(stale.code == 6 && stale.stderr.contains("line 6: revision 1 is stale"), "{stale:?}");
    cli.refused(&["project", "get", "shop"], 3, "no project").await;

    // The order of checks is part of a repo.
    let swapped =
        cli.ok(&["export", "repo", "app"]).await.replace(" a:", " c:").replace(" b:", " a:").replace(" c:", " b:");
    assert_eq!(each(&apply(cli, &swapped, &[]).await.json(), "change"), "changed");
    cli.ok(&["--yes", "repo", "remove", "app"]).await;
    assert_eq!(apply(cli, &swapped, &[]).await.code, 6);

    let history = cli.json(&["repo", "history", "app"]).await;
    assert_eq!(each(&history, "change"), "removed changed changed added");
    assert_eq!(each(&history, "updated_by"), "admin admin ada admin");
    assert!(history[2]["diff"].as_str().unwrap().contains("\n+checks:\n+  a:\n"), "{history}");
    assert_eq!(cli.json(&["repo", "history", "app", "--limit", "2"]).await[1], history[1]);
    assert!(cli.ok(&["repo", "history", "app"]).await.contains("Revision 2: changed by ada"));
    cli.refused(&["repo", "history", "never"], 3, "no repo").await;
}

#[tokio::test]
async fn each_of_very_many_documents_gets_its_own_change() {
    let fleet = Fleet::start().workers(0).await;
    let project = |n, text| format!("kind: project\nname: p{n}\ndescription: {text}\n---\n");
    let first: String = (0..1200).filter(|n| n % 3 > 0).map(|n| project(n, "old")).collect();
    assert_eq!(apply(&fleet.cli, &first, &[]).await.code, 0);
    let second: String = (0..1200).map(|n| project(n, if n % 3 == 1 { "old" } else { "new" })).collect();
    let applied = apply(&fleet.cli, &second, &[]).await.json();
    assert_eq!(each(&applied, "change"), ["added unchanged changed"; 400].join(" "));
    assert_eq!(each(&applied, "revision"), ["1 1 2"; 400].join(" "));
    assert_eq!(each(&apply(&fleet.cli, &second, &[]).await.json(), "change"), ["unchanged"; 1200].join(" "));
}
