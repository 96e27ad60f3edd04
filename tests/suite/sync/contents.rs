//! What a person pushes is theirs: protected files, secrets, LFS objects and submodules.

use longshore_harness::{Remote, git};

use super::{BRANCH, Story};
use crate::{lfs::use_lfs, secrets};

const CI: &str = ".github/workflows/ci.yml";

#[tokio::test]
async fn a_protected_file_that_a_person_pushed_is_not_held_against_the_agent() {
    let fleet = Story::fleet().await;
    fleet.remote.commit(&[(CI, "1\n2\n3\n4\n5\n")]);
    let story = Story::in_fleet(fleet, "touch first", "touch second", "false").await;
    story.add(BRANCH, &[(CI, "one\n2\n3\n4\n5\n")]);
    story.add("main", &[(CI, "1\n2\n3\n4\nfive\n")]);
    story.go_on().await;

    story.delivered().await;
    assert_eq!(story.read(CI), "one\n2\n3\n4\nfive");
}

#[tokio::test]
async fn an_agents_edit_to_that_file_is() {
    let story = Story::new("touch second", &format!("rm broken; echo mine >> {CI}")).await;
    let theirs = story.add(BRANCH, &[(CI, "theirs\n"), ("broken", "")]);
    story.go_on().await;

    let task = story.fleet.settled("1").await;
    assert!(task["state"] == "needs_input" && task["reason"].as_str().unwrap().contains(CI), "{task:#}");
    assert_eq!(story.tip(BRANCH), theirs);
}

#[tokio::test]
async fn taking_an_agents_secret_out_leaves_peoples_commits_as_they_are() {
    let fleet = Story::fleet().await;
    secrets::set(&fleet, &["agents"], "dummy-agents-0123456789").await;
    secrets::set(&fleet, &["persons"], "dummy-persons-0123456789").await;
    let repair = "rm broken; A=dummy-agents; git commit -qam $A-0123456789; echo more >> theirs";
    let story = Story::in_fleet(fleet, "touch first", "touch second", repair).await;
    let theirs = story.add(BRANCH, &[("theirs", "dummy-persons-0123456789\n"), ("broken", "")]);
    let base = story.add("main", &[("b.txt", "TWO\n")]);
    story.go_on().await;

    story.delivered().await;
    assert!(story.has(&theirs) && story.has(&base));
    assert!(!story.fleet.remote.git(&["log", "-p", BRANCH]).contains("dummy-agents"));
    assert_eq!(story.read("theirs"), "dummy-persons-0123456789\nmore");
}

#[tokio::test]
async fn lfs_files_of_all_sides_reach_the_author_and_the_checks() {
    let fleet = Story::fleet().await;
    use_lfs(&fleet.remote);
    let all = "grep -qx theirs logo.psd && grep -qx icon icon.psd && grep -qx mine mine.psd && grep -qx base base.psd";
    fleet.set_repo(&["--check", &format!("sound=test ! -e resolved || {{ {all}; }}")]).await;
    let repair = "git checkout HEAD^1 logo.psd; grep -qx ours logo.psd; git checkout HEAD^2 logo.psd; touch resolved";
    let story = Story::in_fleet(fleet, "touch first", "echo ours > logo.psd; echo mine > mine.psd", repair).await;
    story.add("main", &[("base.psd", "base\n")]);
    story.git(&["checkout", "-q", &story.tip(BRANCH)]);
    story.git(&["merge", "-q", "--no-edit", &story.tip("main")]);
    story.git(&["push", "-q", "origin", &format!("HEAD:{BRANCH}")]);
    story.add(BRANCH, &[("logo.psd", "theirs\n"), ("icon.psd", "icon\n")]);
    story.go_on().await;

    assert_eq!(story.delivered().await["not_saved"], serde_json::json!([]));
    story.git(&["fetch", "-q", "origin"]);
    story.git(&["checkout", "-q", &story.tip(BRANCH)]);
    assert_eq!(std::fs::read_to_string(story.fleet.remote.clone.join("mine.psd")).unwrap(), "mine\n");
}

#[tokio::test]
async fn a_submodule_that_both_sides_moved_is_the_authors_to_settle() {
    let fleet = Story::fleet().await;
    let lib = Remote::new(&fleet.dir().join("lib"));
    git(&fleet.remote.clone, &["-c", "protocol.file.allow=always", "submodule", "add", "-q", lib.url(), "lib"]);
    fleet.remote.commit(&[]);
    let [two, three] = ["2", "3"].map(|version| lib.commit(&[("version", version)]));
    let (second, repair) = (format!("git -C lib checkout -q {two}"), format!("git -C lib checkout -q {three}"));
    let story = Story::in_fleet(fleet, "touch first", &second, &repair).await;
    story.git(&["-C", "lib", "pull", "-q"]);
    story.add(BRANCH, &[]);
    story.go_on().await;

    story.delivered().await;
    assert_eq!(story.tip(&format!("{BRANCH}:lib")), three);
}
