//! People push to a task's branch and to its base. No commit of theirs is overwritten or brought back.

mod conflicts;
mod contents;
mod rewrites;

use std::fs;

use longshore_harness::{Fleet, git};
use serde_json::Value;

use crate::delivery::attempts;

const BRANCH: &str = "longshore/1-work";
const DONE: &str = r#"echo '{"status": "done"}' > $LONGSHORE_REPORT"#;

/// A task that has pushed its branch once, and that waits for a person before each further turn of its author.
struct Story {
    fleet: Fleet,
}

const WORKFLOW: &str = "
kind: workflow
name: twice
stages:
  - use: author
  - {name: first_check, use: check}
  - {name: first_push, git: push, on: {pushed: next}}
  - use: approval
  - {name: more, use: author, on: {no_change: failed}}
  - use: check
  - use: publish
";

impl Story {
    async fn fleet() -> Fleet {
        let fleet = crate::checkpoints::fleet().await;
        let applied = fleet.cli.run_with_input(&["apply", "-f", "-"], WORKFLOW.as_bytes()).await;
        assert_eq!(applied.code, 0, "{applied:?}");
        fleet.set_repo(&["--check", "sound=test ! -e broken"]).await;
        fleet
    }

    async fn new(second: &str, repair: &str) -> Self {
        Self::in_fleet(Self::fleet().await, "echo ONE > a.txt", second, repair).await
    }

    /// The author runs `first` before the first push, `second` before the next, and `repair` at any later turn.
    async fn in_fleet(fleet: Fleet, first: &str, second: &str, repair: &str) -> Self {
        let script = format!(
            "case $LONGSHORE_STAGE$LONGSHORE_ATTEMPT in\nauthor1) {first};;\nmore1) {second};;\n*) {repair};;\nesac"
        );
        fleet.enqueue_with(&script, &["--title", "Work", "--workflow", "twice"]).await;
        let task = fleet.settled("1").await;
        assert_eq!(task["stage"], "approval", "{task:#}");
        Self { fleet }
    }

    fn git(&self, args: &[&str]) -> String {
        git(&self.fleet.remote.clone, args)
    }

    fn tip(&self, revision: &str) -> String {
        self.fleet.remote.git(&["rev-parse", revision])
    }

    /// A person commits on top of `from`, and makes that the tip of `branch`.
    fn push(&self, branch: &str, from: &str, files: &[(&str, &str)]) -> String {
        self.git(&["fetch", "-q", "origin"]);
        self.git(&["checkout", "-q", "--detach", &self.tip(from)]);
        for (name, contents) in files {
            let path = self.fleet.remote.clone.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "-qm", "A person's commit"]);
        self.git(&["push", "-q", "--force", "origin", &format!("HEAD:refs/heads/{branch}")]);
        self.tip(branch)
    }

    fn add(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.push(branch, branch, files)
    }

    async fn go_on(&self) {
        self.fleet.cli.ok(&["approve", "1"]).await;
    }

    async fn delivered(&self) -> Value {
        let task = self.fleet.finished("1", "delivered").await;
        assert_eq!((&task["head"], &task["checks"][0]["commit"]), (&self.tip(BRANCH).into(), &task["head"]));
        task
    }

    fn has(&self, commit: &str) -> bool {
        self.fleet.remote.git(&["rev-list", BRANCH]).contains(commit)
    }

    fn read(&self, file: &str) -> String {
        self.fleet.remote.read(BRANCH, file)
    }

    /// As a forge shows them.
    fn changed_files(&self) -> String {
        self.fleet.remote.git(&["diff", "--name-only", &format!("main...{BRANCH}")]).replace('\n', " ")
    }
}

#[tokio::test]
async fn a_persons_commit_and_the_base_are_merged_in_and_checked_before_the_push() {
    let story = Story::new("touch second", "false").await;
    let ours = story.tip(BRANCH);
    let theirs = story.add(BRANCH, &[("theirs", "")]);
    let base = story.add("main", &[("b.txt", "TWO\n")]);
    story.go_on().await;

    let task = story.delivered().await;
    let last = ["publish: branch_moved", "publish.sync: synced", "publish.recheck: passed", "publish: pushed"];
    assert_eq!(attempts(&task)[5..], last);
    assert!([&ours, &theirs, &base].iter().all(|commit| story.has(commit)));
    assert_eq!((&task["base_commit"], story.changed_files()), (&base.into(), "a.txt second theirs".into()));
    let diff = story.fleet.cli.ok(&["task", "diff", "1"]).await;
    assert!(diff.contains("b/theirs") && !diff.contains("b.txt"), "{diff}");
    story.fleet.cli.clone().in_dir(&story.fleet.remote.clone).ok(&["task", "checkout", "1"]).await;
    assert_eq!(task["head"], story.git(&["rev-parse", "HEAD"]));
}

#[tokio::test]
async fn a_merge_that_fails_its_checks_is_repaired_and_the_persons_commit_keeps_its_id() {
    let story =
        Story::new("touch second", "git reset -q --soft origin/main; git rm -qf broken; git commit -qm All").await;
    let theirs = story.add(BRANCH, &[("broken", ""), ("theirs", "")]);
    story.go_on().await;

    assert!(attempts(&story.delivered().await).contains(&"publish.recheck: failed".into()));
    assert!(story.has(&theirs));
    assert_eq!(story.changed_files(), "a.txt second theirs");
}

#[tokio::test]
async fn a_person_who_merges_the_base_in_adds_nothing_to_the_diff() {
    let story = Story::new("touch second", "false").await;
    let base = story.add("main", &[("b.txt", "TWO\n")]);
    story.git(&["checkout", "-q", &story.tip(BRANCH)]);
    story.git(&["merge", "-q", "--no-edit", &base]);
    story.git(&["push", "-q", "origin", &format!("HEAD:{BRANCH}")]);
    story.go_on().await;

    assert_eq!(story.delivered().await["base_commit"], base);
    assert!(!story.fleet.cli.ok(&["task", "diff", "1"]).await.contains("b.txt"));
}

#[tokio::test]
async fn commits_handed_in_do_not_replace_what_is_on_the_branch() {
    let story = Story::new("false", DONE).await;
    let pushed = story.tip(BRANCH);
    let handed_in = story.push("mine", "main", &[("mine", "")]);
    story.fleet.cli.ok(&["task", "pause", "1"]).await;
    story.fleet.cli.ok(&["task", "resume", "1", "--from", "mine"]).await;

    story.delivered().await;
    assert!(story.has(&pushed) && story.has(&handed_in));
}
