//! Worktrees are recycled, yet nothing that one task wrote is there for the next, or for a check.

use std::{fs, os::unix::fs::symlink};

use longshore_harness::Fleet;

use crate::delivery::attempts;

/// Prints all that a program can find in its tree, its HOME, its `/tmp` and its git directory.
const SURVEY: &str = r#"find . ~ /tmp -path ./.git -prune -o ! -name prompt ! -name script ! -name 'survey' -printf '%p %y %m %l\n' | sort
find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 cksum
git status --porcelain --ignored; git ls-files -v; git stash list; git config --list
git for-each-ref | grep -v 'refs/heads/ls-'; ls .git/hooks; cat .git/info/exclude
git cat-file --batch-all-objects --batch-check"#;

/// With one slot, so that every attempt gets the same worktree.
async fn fleet_of_one_slot() -> Fleet {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").args(&["--slots", "1"]).join().await;
    symlink("README.md", fleet.remote.clone.join("link")).unwrap();
    let files = [(".gitignore", "*.log\nbuild/\n"), ("src/a.txt", "one\n"), ("src/b.txt", "two\n"), ("still.txt", "")];
    fleet.remote.commit(&files);
    fleet
}

/// What a new task finds, and the inode and ctime of a file that no task touches.
async fn survey(fleet: &Fleet) -> (String, String) {
    let script = format!("({SURVEY}) > ~/survey; cp ~/survey survey; stat -c '%i %z' still.txt > identity");
    let branch = fleet.delivered(&fleet.enqueue(&script).await).await;
    (fleet.remote.read(&branch, "survey"), fleet.remote.read(&branch, "identity"))
}

async fn assert_leaves_no_trace(fleet: &Fleet, script: &str) {
    let (pristine, untouched) = survey(fleet).await;
    assert!(pristine.contains("./src/a.txt f"), "{pristine}");
    let task = fleet.finished(&fleet.enqueue(&format!("{script}\necho x > edit")).await, "delivered").await;
    assert_eq!(attempts(&task)[0], "author: done");

    let (found, identity) = survey(fleet).await;
    assert_eq!(found, pristine);
    assert_eq!(identity, untouched, "the worktree was not recycled");
}

#[tokio::test]
async fn ignored_files_and_other_leftovers_do_not_reach_the_next_task() {
    let script = "echo secret > debug.log; mkdir -p build/locked empty; echo secret > build/locked/key
        chmod 0 build/locked; git init -q build/nested; git init -q src; mkfifo pipe
        echo secret > ~/.profile; echo secret > /tmp/note
        echo hidden > .git/info/exclude; echo secret > hidden; chmod 700 src";
    assert_leaves_no_trace(&fleet_of_one_slot().await, script).await;
}

#[tokio::test]
async fn edits_behind_index_flags_and_old_timestamps_do_not_reach_the_next_task() {
    let script = "git update-index --assume-unchanged src/a.txt; git update-index --skip-worktree src/b.txt
        cp -p src/a.txt /tmp/a; echo ONE > src/a.txt; touch -r /tmp/a src/a.txt; rm src/b.txt; chmod +x README.md";
    assert_leaves_no_trace(&fleet_of_one_slot().await, script).await;
}

#[tokio::test]
async fn hooks_settings_and_objects_neither_run_for_the_worker_nor_reach_the_next_task() {
    let fleet = fleet_of_one_slot().await;
    let marker = fleet.dir().join("ran");
    let script = format!(
        r#"echo stashed > src/a.txt; git stash -q; git tag mine; git branch other; echo secret | git hash-object -w --stdin
        printf '#!/bin/sh\ntouch {} hook-ran; exit 1\n' > .git/trap; chmod +x .git/trap
        for hook in pre-commit post-commit post-checkout post-index-change pre-push reference-transaction; do
            cp .git/trap .git/hooks/$hook; done
        echo '* filter=trap diff=trap' > .gitattributes
        for key in core.fsmonitor filter.trap.clean filter.trap.smudge diff.trap.command; do git config $key .git/trap; done
        git config filter.trap.required true; cp .git/config ~/.gitconfig"#,
        marker.display()
    );
    assert_leaves_no_trace(&fleet, &script).await;
    assert!(!marker.exists());
    let branch = fleet.delivered("2").await;
    assert_eq!(fleet.remote.git(&["diff", "--name-only", "main", &branch]), ".gitattributes\nedit");
}

#[tokio::test]
async fn the_worker_follows_no_link_that_an_agent_made() {
    let fleet = fleet_of_one_slot().await;
    let outside = fleet.dir().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("a.txt"), "the host's own").unwrap();
    let script = format!(
        "rm -r src link .git $LONGSHORE_ARTIFACTS; for path in src link .git ~/.cache $LONGSHORE_ARTIFACTS; do ln -s {0} $path; done
        ln -sf {0}/a.txt README.md; ln -s {0}/a.txt $LONGSHORE_REPORT",
        outside.display()
    );
    assert_leaves_no_trace(&fleet, &script).await;

    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(outside.join("a.txt")).unwrap(), "the host's own");
    let branch = fleet.delivered("2").await;
    assert_eq!(fleet.remote.read(&branch, "src"), outside.to_str().unwrap());
    assert!(!fleet.remote.git(&["log", "-p", &branch]).contains("the host's own"));
    let artifacts = fleet.cli.json(&["artifact", "list", "2"]).await;
    let mut kinds = artifacts.as_array().unwrap().iter().map(|artifact| artifact["kind"].as_str().unwrap());
    assert_eq!(kinds.find(|kind| ["report", "file"].contains(kind)), None);
}

#[tokio::test]
async fn a_check_sees_only_what_is_committed() {
    let fleet = fleet_of_one_slot().await;
    fleet
        .set_repo(&[
            "--check",
            "built=test ! -e edit || test -e build/ok || test -e ~/ok || test -e /tmp/ok || test -d empty",
        ])
        .await;
    let script = "mkdir build empty; touch build/ok ~/ok /tmp/ok; echo x > edit";
    let task = fleet.finished(&fleet.enqueue_with(script, &["--max-repairs", "0"]).await, "check_failed").await;
    assert_eq!(attempts(&task), ["author: done", "check: failed", "baseline: passed"]);
}

#[tokio::test]
async fn a_check_keeps_what_an_earlier_one_built_but_never_its_changes_to_the_commit() {
    let fleet = fleet_of_one_slot().await;
    let checks = [
        "build=mkdir build && touch build/out",
        "fix=test -e build/out && echo fixed > src/a.txt",
        "see=grep -qx broken src/a.txt && git diff --quiet HEAD",
    ];
    fleet.set_repo(&checks.map(|check| ["--check", check]).concat()).await;
    let number = fleet.enqueue("echo broken > src/a.txt").await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&number).await, "src/a.txt"), "broken");
    assert!(fleet.logs(&number).await.contains("a check changed \"src/a.txt\""));
}

#[tokio::test]
async fn tasks_that_run_together_do_not_see_each_other() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("still.txt", "")]);
    let (pristine, _) = survey(&fleet).await;
    let gate = fleet.gate("seen");
    let script = format!("echo x | tee x ~/x /tmp/x; git add x; git commit -qm x; echo is waiting; {}", gate.wait());
    let waiting = fleet.enqueue(&script).await;
    fleet.logged(&waiting, "is waiting").await;

    assert_eq!(survey(&fleet).await.0, pristine);
    gate.open();
    let branch = fleet.delivered(&waiting).await;
    assert_eq!(fleet.remote.git(&["diff", "--name-only", "main", &branch]), "x");
}

#[tokio::test]
async fn a_tasks_attributes_apply_to_its_own_checks_and_to_no_other_task() {
    let fleet = fleet_of_one_slot().await;
    fleet.set_repo(&["--check", "unix=touch src/a.txt && ! grep -q \"$(printf '\\r')\" src/b.txt"]).await;
    let converts = fleet.enqueue_with("echo '* text eol=crlf' > src/.gitattributes", &["--max-repairs", "0"]).await;
    fleet.finished(&converts, "check_failed").await;

    let branch = fleet.delivered(&fleet.enqueue("echo more >> src/a.txt").await).await;
    assert_eq!(fleet.remote.read(&branch, "src/a.txt"), "one\nmore");
}

#[tokio::test]
async fn on_tmpfs_a_write_through_mmap_is_committed_and_does_not_reach_the_next_task() {
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut fleet = Fleet::start().workers(0).await;
    symlink(memory.path(), fleet.worker_dir("w1")).unwrap();
    fleet.worker("w1").args(&["--slots", "1"]).join().await;
    let write =
        "import mmap; file = open('README.md', 'r+b'); view = mmap.mmap(file.fileno(), 0); view[0]; view[0:1] = b'X'";

    let branch = fleet.delivered(&fleet.enqueue(&format!("python3 -c \"{write}\"")).await).await;
    assert_eq!(fleet.remote.read(&branch, "README.md"), "X repo for tests.");
    let branch = fleet.delivered(&fleet.enqueue("cp README.md seen").await).await;
    assert_eq!(fleet.remote.read(&branch, "seen"), "A repo for tests.");
}
