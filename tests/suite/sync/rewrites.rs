//! A branch or a base that a person has rewritten or deleted.

use super::{BRANCH, Story};
use crate::remotes::stopped_by;

/// A person's commit is merged in, and then the author waits for an answer.
async fn with_a_persons_commit() -> (Story, String) {
    let repair = r#"if grep -q '^Carry on' ~/prompt; then rm -f broken; touch third
        else echo '{"status": "blocked", "question": "Now what?"}' > $LONGSHORE_REPORT; fi"#;
    let story = Story::new("touch second", repair).await;
    let theirs = story.add(BRANCH, &[("broken", ""), ("regretted", "")]);
    story.go_on().await;
    stopped_by(&story.fleet, "1", "Now what?").await;
    (story, theirs)
}

async fn answer(story: &Story) {
    story.fleet.cli.ok(&["answer", "1", "Carry on"]).await;
}

#[tokio::test]
async fn a_commit_that_a_person_took_back_is_not_brought_back() {
    let (story, regretted) = with_a_persons_commit().await;
    let rewritten = story.push(BRANCH, &format!("{regretted}^"), &[("better", "")]);
    answer(&story).await;
    stopped_by(&story.fleet, "1", "was rewritten").await;
    assert_eq!(story.tip(BRANCH), rewritten);

    answer(&story).await;
    story.delivered().await;
    assert!(story.has(&rewritten) && !story.has(&regretted));
    assert_eq!(story.changed_files(), "a.txt better second third");
}

#[tokio::test]
async fn a_deleted_branch_is_pushed_anew_only_on_an_answer() {
    let story = Story::new("touch second", "false").await;
    story.fleet.remote.git(&["branch", "-D", BRANCH]);
    story.go_on().await;
    stopped_by(&story.fleet, "1", "was deleted").await;
    assert_eq!(story.fleet.remote.task_branches(), [""; 0]);

    answer(&story).await;
    story.delivered().await;
    assert_eq!(story.changed_files(), "a.txt second");
}

#[tokio::test]
async fn a_deleted_branch_with_a_persons_commit_stays_deleted_until_it_is_restored() {
    let (story, theirs) = with_a_persons_commit().await;
    story.fleet.remote.git(&["branch", "-D", BRANCH]);
    for _ in 0..2 {
        answer(&story).await;
        stopped_by(&story.fleet, "1", "does not bring back").await;
    }
    assert_eq!(story.fleet.remote.task_branches(), [""; 0]);

    story.fleet.remote.git(&["branch", BRANCH, &theirs]);
    answer(&story).await;
    story.delivered().await;
    assert_eq!(story.changed_files(), "a.txt regretted second third");
}

#[tokio::test]
async fn what_a_base_has_dropped_is_dropped_from_longshores_own_branch_too() {
    let story = Story::new("touch second", "false").await;
    let dropped = story.tip("main");
    let base = story.push("main", "main^", &[("a.txt", "one\n"), ("new", "")]);
    // A branch that is gone makes the next push sync, without a commit of a person's.
    story.fleet.remote.git(&["branch", "-D", BRANCH]);
    story.go_on().await;
    stopped_by(&story.fleet, "1", "was deleted").await;
    answer(&story).await;

    assert_eq!(story.delivered().await["base_commit"], base);
    assert!(!story.has(&dropped));
    assert_eq!(story.fleet.remote.files(BRANCH), ["README.md", "a.txt", "new", "second"]);
}

#[tokio::test]
async fn a_branch_with_a_persons_commit_on_a_rewritten_base_is_theirs_to_rebase() {
    let story = Story::new("touch second", "false").await;
    let dropped = story.tip("main");
    let theirs = story.add(BRANCH, &[("theirs", "")]);
    let base = story.push("main", "main^", &[("a.txt", "one\n"), ("new", "")]);
    story.go_on().await;
    stopped_by(&story.fleet, "1", "would bring back").await;
    assert_eq!(story.tip(BRANCH), theirs);

    story.git(&["rebase", "-q", "--onto", &base, &dropped, &theirs]);
    story.git(&["push", "-q", "--force", "origin", &format!("HEAD:{BRANCH}")]);
    answer(&story).await;
    story.delivered().await;
    assert!(!story.has(&dropped));
    assert_eq!(story.fleet.remote.files(BRANCH), ["README.md", "a.txt", "new", "second", "theirs"]);
}
