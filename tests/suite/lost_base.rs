//! A task whose base commit is gone from the remote goes on from its diff.

use longshore_harness::{Fleet, git};

use crate::{
    checkpoints::{checkpointed, fleet, lose_worker},
    delivery::attempts,
    remotes::stopped_by,
};

/// Replaces the tip of `main` with a commit that also has these files, and leaves no trace of the old one.
fn rewrite_base(fleet: &Fleet, files: &[(&str, &str)]) -> String {
    git(&fleet.remote.clone, &["reset", "-q", "--soft", "HEAD~"]);
    git(&fleet.remote.clone, &["push", "-q", "--force", "origin", "HEAD"]);
    let tip = fleet.remote.commit(files);
    fleet.remote.git(&["gc", "-q", "--prune=now"]);
    tip
}

#[tokio::test]
async fn the_diff_is_applied_to_the_branchs_tip_and_checkpoints_say_so() {
    let mut fleet = fleet().await;
    let gate = fleet.gate("saved");
    let then =
        format!("grep -qx ONE a.txt; test -e rewritten; git diff --quiet HEAD; echo is waiting; {}", gate.wait());
    let number = checkpointed(&fleet, r"echo ONE > a.txt; rm b.txt; printf '\0\1' > binary", &then).await;
    let tip = rewrite_base(&fleet, &[("rewritten", "")]);

    lose_worker(&mut fleet).await;
    fleet.logged(&number, "is waiting").await;
    let saved = fleet.task_when(&number, |task| task["checkpoint"]["attempt"] == task["attempts"][1]["index"]).await;
    assert!(saved["checkpoint"]["commit"].is_string(), "{saved:#}");
    gate.open();

    let task = fleet.finished(&number, "delivered").await;
    let branch = task["branch"].as_str().unwrap();
    assert_eq!(
        (&task["base_commit"], fleet.remote.git(&["rev-parse", &format!("{branch}~")])),
        (&tip.as_str().into(), tip)
    );
    assert_eq!(fleet.remote.files(branch), [".gitignore", "README.md", "a.txt", "binary", "rewritten"]);
}

#[tokio::test]
async fn a_diff_that_does_not_apply_is_kept_and_the_file_is_named() {
    let mut fleet = fleet().await;
    let number = checkpointed(&fleet, "echo ONE > a.txt", "echo has started").await;
    rewrite_base(&fleet, &[("a.txt", "uno\n")]);

    lose_worker(&mut fleet).await;

    let task = stopped_by(&fleet, &number, "does not apply").await;
    assert!(task["reason"].as_str().unwrap().contains("a.txt"), "{task:#}");
    assert!(!fleet.logs(&number).await.contains("has started"));
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+ONE"));
}

#[tokio::test]
async fn a_check_without_its_base_sends_the_task_back_to_its_author() {
    let mut fleet = fleet().await;
    fleet.set_repo(&["--check", "slow=test -e rewritten || { echo is checking; sleep 600; }"]).await;
    let number = fleet.enqueue("echo ONE > a.txt").await;
    fleet.logged(&number, "is checking\n").await;
    let tip = rewrite_base(&fleet, &[("rewritten", "")]);

    lose_worker(&mut fleet).await;

    let task = fleet.finished(&number, "delivered").await;
    assert!(attempts(&task).contains(&"check: base_missing".to_owned()), "{task:#}");
    assert_eq!(task["base_commit"], tip);
    assert_eq!(fleet.remote.read(task["branch"].as_str().unwrap(), "a.txt"), "ONE");
}
