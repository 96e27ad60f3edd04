//! `edit`, with shell commands for editors.

use std::fs;

use longshore_harness::{Fleet, binary};

#[tokio::test]
async fn an_edit_is_applied_and_one_that_is_refused_is_kept() {
    let fleet = Fleet::start().workers(0).await;
    let drafts = fleet.dir().join("drafts");
    fs::create_dir(&drafts).unwrap();
    let with = |editor: &str| fleet.cli.clone().env("EDITOR", editor).env("TMPDIR", &drafts);
    let kept = || fs::read_dir(&drafts).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let edit = ["repo", "edit", "app"];

    assert!(with("true").ok(&edit).await.contains("Nothing was changed"));
    with("false").refused(&edit, 1, "the editor").await;
    assert!(with("false").env("VISUAL", "echo 'setup: make' >>").ok(&edit).await.contains("+setup: make"));
    assert!(kept().is_empty());

    let error = with("echo 'max_retires: 1' >>").refused(&edit, 2, "line 7").await;
    let draft = kept().pop().unwrap();
    assert!(error["hint"].as_str().unwrap().contains(draft.to_str().unwrap()), "{error}");
    fs::write(&draft, fs::read_to_string(&draft).unwrap().replace("retires", "retries")).unwrap();
    fleet.cli.ok(&["apply", "-f", draft.to_str().unwrap()]).await;
    assert_eq!(fleet.cli.json(&["repo", "get", "app"]).await["max_retries"], 1);

    with("sed -i 's/^name: app/name: other/'").refused(&edit, 2, "must leave the repo app").await;
    let meanwhile = format!("'{}' repo set app --setup theirs; sed -i /^revision/d", binary().display());
    with(&meanwhile).refused(&edit, 6, "stale").await;
    assert_eq!(fleet.cli.json(&["repo", "get", "app"]).await["setup"], "theirs");
    assert_eq!(kept().len(), 3);
}
