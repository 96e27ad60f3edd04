//! Only a conflict wakes an agent, and its markers never reach the remote.

use longshore_harness::eventually;

use super::{BRANCH, DONE, Story};
use crate::{checkpoints::lose_worker, delivery::attempts, remotes::stopped_by};

/// The base changes the line that the task has changed, and a person's commit makes the next push sync.
async fn conflicting(repair: &str) -> (Story, String) {
    let story = Story::new("touch second", repair).await;
    story.add(BRANCH, &[("theirs", "")]);
    let base = story.add("main", &[("a.txt", "uno\n"), ("b.txt", "dos\n")]);
    story.go_on().await;
    (story, base)
}

fn assert_no_markers(story: &Story) {
    assert!(!story.fleet.remote.git(&["log", "-p", "-m", BRANCH]).contains("<<<<<<<"));
}

#[tokio::test]
async fn the_author_resolves_it_in_the_merge_itself() {
    let repair =
        "grep -q 'Merge conflict in a.txt' ~/prompt; grep -qx ONE a.txt; grep -qx uno a.txt; grep -qx dos b.txt
        echo half > a.txt; git commit -qam Half; echo UNO > a.txt";
    let (story, base) = conflicting(repair).await;

    let task = story.delivered().await;
    assert_eq!(attempts(&task)[6..], ["publish.sync: conflict", "more: done", "check: passed", "publish: pushed"]);
    assert_eq!((story.tip(&format!("{BRANCH}^2")), story.read("a.txt")), (base, "UNO".into()));
    assert_eq!(story.changed_files(), "a.txt second theirs");
    assert_no_markers(&story);
}

#[tokio::test]
async fn one_with_a_persons_commit_keeps_both_as_parents() {
    let story = Story::new("echo mine > b.txt", "echo both > b.txt").await;
    let theirs = story.add(BRANCH, &[("b.txt", "theirs\n")]);
    story.go_on().await;

    story.delivered().await;
    assert_eq!((story.tip(&format!("{BRANCH}^2")), story.read("b.txt")), (theirs, "both".into()));
}

#[tokio::test]
async fn an_author_that_leaves_markers_or_undoes_the_merge_is_not_done() {
    let repair = format!(
        "case $LONGSHORE_ATTEMPT in
        2) {DONE};;
        3) grep -q 'markers are left in \"a.txt\"' ~/prompt; sed -i '/longshore/d' a.txt;;
        4) grep -q 'markers are left in \"a.txt\"' ~/prompt; git reset -q --hard HEAD^;;
        esac"
    );
    let (story, _) = conflicting(&repair).await;
    let before = story.tip(BRANCH);

    let task = stopped_by(&story.fleet, "1", "the merge is undone").await;
    assert!(task["reason"].as_str().unwrap().contains("b.txt"), "{task:#}");
    assert_eq!(story.tip(BRANCH), before);
}

#[tokio::test]
async fn a_half_resolved_merge_goes_on_on_another_worker() {
    let repair = "if [ $LONGSHORE_ATTEMPT = 2 ]; then touch halfway; sleep 600; fi
        test -e halfway; grep -q '^<<<<<<<' a.txt; grep -q 'Merge conflict in a.txt' ~/prompt; echo UNO > a.txt";
    let (mut story, base) = conflicting(repair).await;
    eventually("the checkpoint", async || {
        story.fleet.cli.run(&["task", "diff", "1"]).await.stdout.contains("halfway").then_some(())
    })
    .await;
    lose_worker(&mut story.fleet).await;

    story.delivered().await;
    assert_eq!(
        (story.tip(&format!("{BRANCH}^2")), story.changed_files()),
        (base, "a.txt halfway second theirs".into())
    );
    assert_no_markers(&story);
}

#[tokio::test]
async fn one_without_markers_needs_the_authors_word() {
    let repair = format!("grep -q modify/delete ~/prompt; [ $LONGSHORE_ATTEMPT = 2 ] || {DONE}");
    let story = Story::new("rm b.txt", &repair).await;
    story.add(BRANCH, &[("b.txt", "needed after all\n")]);
    story.go_on().await;

    assert_eq!(attempts(&story.delivered().await)[7..9], ["more: agent_failed", "more: done"]);
    assert_eq!(story.read("b.txt"), "needed after all");
}

#[tokio::test]
async fn a_person_who_resolves_it_must_leave_no_commit_with_markers() {
    let repair = format!("! grep -q '^<<<<<<<' a.txt; {DONE}");
    let (story, _) = conflicting(&repair).await;
    stopped_by(&story.fleet, "1", "markers are left").await;
    let person = story.fleet.cli.clone().in_dir(&story.fleet.remote.clone);
    person.ok(&["task", "checkout", "1"]).await;
    std::fs::write(story.fleet.remote.clone.join("a.txt"), "UNO\n").unwrap();
    story.git(&["commit", "-qam", "Resolve"]);
    person.ok(&["task", "resume", "1", "--from", "HEAD"]).await;
    stopped_by(&story.fleet, "1", "has conflict markers").await;

    story.git(&["reset", "-q", "--soft", "HEAD^"]);
    story.git(&["commit", "-q", "--amend", "--no-edit"]);
    person.ok(&["task", "pause", "1"]).await;
    person.ok(&["task", "resume", "1", "--from", "HEAD"]).await;
    assert_eq!(story.delivered().await["head"], story.git(&["rev-parse", "HEAD"]));
    assert_no_markers(&story);
}

#[tokio::test]
async fn the_bases_merge_attributes_count() {
    let fleet = Story::fleet().await;
    fleet.remote.commit(&[(".gitattributes", "b.txt merge=union\n")]);
    let story = Story::in_fleet(fleet, "touch first", "echo mine >> b.txt", "false").await;
    story.add(BRANCH, &[("b.txt", "two\ntheirs\n")]);
    story.go_on().await;

    story.delivered().await;
    assert_eq!(story.read("b.txt"), "two\nmine\ntheirs");
}
