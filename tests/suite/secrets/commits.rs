//! Commits that hold a secret are neither stored nor pushed, and their author gets to repair them.

use std::fs;

use longshore_harness::{Fleet, git};

use super::{CORE, HALVES, TOKEN, assert_nowhere, set};
use crate::{checkpoints, lfs::use_lfs};

/// An agent that runs `first`, and in its later attempts `then`. Both have the token in `$S`.
fn script(first: &str, then: &str) -> String {
    format!("{HALVES}; S=$A$B; if [ $LONGSHORE_ATTEMPT = 1 ]; then\n{first}\nelse\n{then}\nfi")
}

async fn fleet() -> Fleet {
    let fleet = Fleet::start().await;
    set(&fleet, &["npm"], TOKEN).await;
    fleet
}

#[tokio::test]
async fn the_author_is_told_where_it_is_and_keeps_its_other_edits() {
    let fleet = fleet().await;
    use_lfs(&fleet.remote);
    let first = r#"printf 'a=1\nkey=%s\n' "$S" > conf; git add conf; git commit -qm Configure
        printf '\0\1%s' "$S" > data.bin; printf %s "$S" > art.psd; touch "named-$S"; echo fine > other"#;
    let then = r#"grep 'secret npm is in "art.psd", "conf", "data.bin", "named-' "$HOME/prompt"
        sed -i 's/=\[secret npm removed by Longshore\]/=$NPM/' conf; rm data.bin art.psd named-*"#;
    let task = fleet.enqueue(&script(first, then)).await;

    let branch = fleet.delivered(&task).await;
    assert_eq!(["conf", "other"].map(|file| fleet.remote.read(&branch, file)), ["a=1\nkey=$NPM", "fine"]);
    assert_nowhere(&fleet, &task, CORE).await;
}

#[tokio::test]
async fn one_that_is_only_in_the_history_is_squashed_away() {
    let fleet = fleet().await;
    let in_message = r#"touch a; git add a; git commit -qm "Use $S""#;
    let undone = r#"printf %s "$S" > a; git add a; git commit -qm Add; echo safe > a; git commit -qam Undo"#;
    for first in [in_message, undone] {
        let task = fleet.enqueue(&script(first, "exit 1")).await;
        assert_eq!(fleet.remote.files(&fleet.delivered(&task).await), ["README.md", "a"]);
        assert_nowhere(&fleet, &task, CORE).await;
    }
}

#[tokio::test]
async fn work_that_is_never_repaired_is_never_pushed() {
    let fleet = fleet().await;
    let task = fleet.enqueue(&script(r#"printf %s "$S" > a"#, "true")).await;
    assert!(fleet.finished(&task, "rejected").await["reason"].as_str().unwrap().contains(r#"npm is in "a""#));
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
    assert_nowhere(&fleet, &task, CORE).await;
}

#[tokio::test]
async fn what_the_base_has_already_stops_nothing_and_is_in_no_diff() {
    let fleet = fleet().await;
    fleet.remote.commit(&[("conf", &format!("{TOKEN}\n"))]);
    let task = fleet.enqueue("echo more >> conf").await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&task).await, "conf"), format!("{TOKEN}\nmore"));
    assert!(fleet.cli.ok(&["task", "diff", &task]).await.ends_with(" [redacted:npm]\n+more\n"));
}

#[tokio::test]
async fn a_checkpoint_is_stored_without_it() {
    let mut fleet = checkpoints::fleet().await;
    set(&fleet, &["npm"], TOKEN).await;
    let first = format!(r#"{HALVES}; printf %s "$A$B" > conf; echo fine > other"#);
    let task = checkpoints::checkpointed(&fleet, &first, "grep 'secret npm removed' conf; rm conf").await;
    checkpoints::lose_worker(&mut fleet).await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&task).await, "other"), "fine");
    assert_nowhere(&fleet, &task, CORE).await;
}

#[tokio::test]
async fn a_secret_that_is_newer_than_the_commit_is_found_at_the_push() {
    let fleet = Fleet::start().await;
    let gate = fleet.gate("set");
    let first = format!(r#"printf %s "$S" > conf; echo has written; {}"#, gate.wait());
    let task = fleet.enqueue(&script(&first, r#"grep 'npm is in "conf"' "$HOME/prompt"; echo safe > conf"#)).await;
    fleet.logged(&task, "has written").await;
    set(&fleet, &["npm"], TOKEN).await;
    gate.open();

    assert_eq!(fleet.remote.read(&fleet.delivered(&task).await, "conf"), "safe");
    assert!(!fleet.remote.git(&["cat-file", "--batch-all-objects", "--batch"]).contains(CORE));
}

#[tokio::test]
async fn a_persons_commits_are_refused_or_cleaned() {
    let fleet = fleet().await;
    let task = fleet.enqueue_with(&script("exit 1", "true"), &["--max-retries", "0"]).await;
    fleet.finished(&task, "failed").await;
    let (clone, resume) = (&fleet.remote.clone, ["task", "resume", &task, "--from", "HEAD"]);
    let cli = fleet.cli.clone().in_dir(clone);
    let commit = |contents: &str| {
        fs::write(clone.join("conf"), contents).unwrap();
        git(clone, &["add", "conf"]);
        git(clone, &["commit", "-m", "Configure"]);
    };

    commit(TOKEN);
    cli.refused(&resume, 2, "the secret npm in conf").await;
    assert!(!cli.ok(&["artifact", "list", &task]).await.contains("bundle"));

    commit("safe");
    cli.ok(&resume).await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&task).await, "conf"), "safe");
    assert!(!fleet.remote.git(&["cat-file", "--batch-all-objects", "--batch"]).contains(CORE));
}

#[tokio::test]
async fn one_that_is_part_of_a_name_in_the_base_stops_nothing() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("deploy/acme-platform/values", "one\n")]);
    set(&fleet, &["organisation"], "acme-platform").await;
    let branch = fleet.delivered(&fleet.enqueue("for f in deploy/*/values; do echo two > $f; done").await).await;
    assert_eq!(fleet.remote.read(&branch, "deploy/acme-platform/values"), "two");
}
