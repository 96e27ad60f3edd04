//! Whatever an agent does to git, the files that it leaves become the task's commits.

use longshore_harness::{Fleet, git};
use serde_json::Value;

use crate::delivery::attempts;

async fn fleet() -> Fleet {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("a.txt", "one\n"), ("b.txt", "two\n"), ("dir/c.txt", "three\n"), ("kept.log", "tracked\n")]);
    fleet.remote.commit(&[(".gitignore", "*.log\n")]);
    fleet
}

/// A task that is delivered with no attempt to spare, on top of the base, and its branch.
async fn deliver(fleet: &Fleet, script: &str) -> (Value, String) {
    let task = fleet.finished(&fleet.enqueue(script).await, "delivered").await;
    let branch = task["branch"].as_str().unwrap().to_owned();
    let unchecked: Vec<_> = attempts(&task).into_iter().filter(|it| it != "check: passed").collect();
    assert_eq!(unchecked, ["author: done", "publish: pushed"], "{script}: {task:#}");
    fleet.remote.git(&["merge-base", "--is-ancestor", "main", &branch]);
    (task, branch)
}

fn changes(fleet: &Fleet, branch: &str) -> String {
    fleet.remote.git(&["diff", "--name-status", "--no-renames", "main", branch]).replace('\t', " ").replace('\n', ", ")
}

fn log(fleet: &Fleet, branch: &str, format: &str) -> Vec<String> {
    let log = fleet.remote.git(&[
        "log",
        "-z",
        "--topo-order",
        "--reverse",
        &format!("--format={format}"),
        &format!("main..{branch}"),
    ]);
    log.split_terminator('\0').map(|entry| entry.trim_end().to_owned()).collect()
}

#[tokio::test]
async fn no_state_of_the_agents_git_hides_an_edit() {
    let fleet = fleet().await;
    for trick in [
        "git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt",
        "echo new.txt > .git/info/exclude",
        "echo new.txt > ~/ignore; git config --global core.excludesFile ~/ignore",
        "rm -rf .git",
        "rm -rf .git; git init -q; git add --all",
        "rm .git/index",
        "echo junk > .git/index",
        "echo junk > .git/HEAD",
        "rm .git/config; mkfifo .git/config dir/.gitignore",
        "touch .git/index.lock",
        "printf '#!/bin/sh\nexit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        "git checkout -qb elsewhere",
        "git checkout -q --orphan alone; git commit -qm 'Start anew'",
        "git commit -q --amend -m 'Reword the base'",
        "git reset -q HEAD~",
        "echo lost > x; git add x; git commit -qm x; rm -r x .git/objects/??",
    ] {
        let script = format!("{trick}\necho ONE > a.txt; rm b.txt; echo new > new.txt; echo noise > debug.log");
        let (_, branch) = deliver(&fleet, &script).await;
        assert_eq!(changes(&fleet, &branch), "M a.txt, D b.txt, A new.txt", "{trick}");
    }
}

#[tokio::test]
async fn every_kind_of_change_to_a_path_is_kept() {
    let fleet = fleet().await;
    for (script, expected) in [
        ("chmod +x a.txt", "M a.txt"),
        ("rm a.txt; mkdir a.txt; touch a.txt/in", "D a.txt, A a.txt/in"),
        ("rm -r dir; touch dir", "A dir, D dir/c.txt"),
        ("mv dir moved; ln -s moved dir", "A dir, D dir/c.txt, A moved/c.txt"),
        ("ln -sf b.txt a.txt", "T a.txt"),
        ("echo more >> kept.log", "M kept.log"),
        ("git rm -q --cached kept.log", "D kept.log"),
        ("touch forced.log; git add --force forced.log", "A forced.log"),
        ("mkdir locked; touch locked/file; chmod 0 locked/file locked", "A locked/file"),
        ("git init -q app; touch app/main.c", "A app/main.c"),
        ("git clone -q . app; git add app; git commit -qm app; rm -r app/dir app/*.*", "A app/.gitignore"),
    ] {
        assert_eq!(changes(&fleet, &deliver(&fleet, script).await.1), expected, "{script}");
    }
}

#[tokio::test]
async fn an_agents_commits_keep_their_messages_and_gain_the_task_and_its_submitter() {
    let fleet = fleet().await;
    let script = "echo 1 > x; git add x; git commit -q --author 'Bot <bot@example.test>' -m First -m 'Why.

---
More.'
        git checkout -qb side; echo 2 > y; git add y; git commit -qm Second -m 'Longshore-Task: forged'
        git checkout -q -; git merge -q --no-ff -m Third side; echo 3 > z";
    let (task, branch) = deliver(&fleet, script).await;

    let trailer = format!("Longshore-Task: {}", task["id"].as_str().unwrap());
    let messages = ["First\n\nWhy.\n\n---\nMore.", "Second", "Third", task["title"].as_str().unwrap()];
    assert_eq!(log(&fleet, &branch, "%B"), messages.map(|message| format!("{message}\n\n{trailer}")));
    assert_eq!(log(&fleet, &branch, "%an"), [task["submitter"].as_str().unwrap(); 4]);
    assert_eq!(changes(&fleet, &branch), "A x, A y, A z");
    fleet.remote.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn an_agents_commit_messages_close_no_issue_and_mention_nobody() {
    let fleet = fleet().await;
    let script = "echo 1 > x; git add x; git commit -qm 'WIP: fixes #1, CLOSES: a/b#2 for @alice' \
        -m 'Resolves https://forge.example/a/b/issues/3. Fix UTF-8 in prefix #4 for a@example.test'";
    let (task, branch) = deliver(&fleet, script).await;

    let message = "\"WIP:\" fixes ref #1, CLOSES: ref a/b#2 for @\u{2060}alice\n\n\
        Resolves ref https://forge.example/a/b/issues/3. Fix\u{a0}UTF-8 in prefix #4 for a@example.test";
    assert_eq!(log(&fleet, &branch, "%B"), [format!("{message}\n\nLongshore-Task: {}", task["id"].as_str().unwrap())]);
}

#[tokio::test]
async fn a_repair_that_amends_still_builds_on_the_checked_commit() {
    let fleet = fleet().await;
    fleet.set_repo(&["--check", "second=test ! -e x || grep -qx 2 x"]).await;
    let script = "echo $LONGSHORE_ATTEMPT > x; git add x
        if [ $LONGSHORE_ATTEMPT = 1 ]; then git commit -qm Try; else git commit -q --amend -m Mend; fi";
    let branch = fleet.delivered(&fleet.enqueue(script).await).await;
    assert_eq!(log(&fleet, &branch, "%s"), ["Try", "Mend"]);
}

#[tokio::test]
async fn any_file_name_is_ordinary_input() {
    let fleet = fleet().await;
    let base =
        ["-rf", "with space", ":(glob)*", "line\nbreak", "日本語 🚢", "back\\slash\"quote'", "$(touch x)", "[a]?"];
    fleet.remote.commit(&base.map(|name| (name, "old\n")));
    fleet.set_repo(&["--check", r#"names=test -e "$(printf 'latin\351')" && test ! -e ./-rf"#]).await;
    let script = r#"for file in ./*; do if grep -qsx old "$file"; then echo new > "$file"; cp "$file" "$file.2"; fi; done
        rm ./-rf; printf '\0\377' > "$(printf 'latin\351')"; touch "$(printf '%0255d' 0)""#;
    let (_, branch) = deliver(&fleet, script).await;

    let mut expected = fleet.remote.files("main");
    expected.retain(|name| name != "-rf");
    expected.extend(base.map(|name| format!("{name}.2")).into_iter().chain(["latin\u{fffd}".into(), "0".repeat(255)]));
    expected.sort();
    assert_eq!(fleet.remote.files(&branch), expected);
    assert_eq!(fleet.remote.read(&branch, "line\nbreak"), "new");
}

#[tokio::test]
async fn files_that_git_would_convert_stay_as_they_are_unless_the_agent_edits_them() {
    let fleet = fleet().await;
    fleet.remote.commit(&[("dos.txt", "a\r\nb\r\n")]);
    std::fs::write(fleet.remote.clone.join(".gitattributes"), "*.txt text eol=lf\n*.bat text eol=crlf\n").unwrap();
    git(&fleet.remote.clone, &["add", ".gitattributes"]);
    git(&fleet.remote.clone, &["commit", "-qm", "Convert line endings from now on"]);
    git(&fleet.remote.clone, &["push", "-q", "origin", "HEAD"]);

    let (_, branch) = deliver(&fleet, r"printf 'one\r\ntwo\r\n' > run.bat").await;
    assert_eq!(changes(&fleet, &branch), "A run.bat");
    assert_eq!(fleet.remote.read(&branch, "run.bat"), "one\ntwo");
}

#[tokio::test]
async fn checks_run_under_the_attributes_that_the_agent_wrote() {
    let fleet = fleet().await;
    fleet.set_repo(&["--check", r"dos=test $(tr -dc '\r' < a.txt | wc -c) = 1"]).await;
    deliver(&fleet, "echo '*.txt text eol=crlf' > .gitattributes").await;
}

#[tokio::test]
async fn a_huge_new_file_is_named_and_the_other_edits_are_kept() {
    let fleet = fleet().await;
    let number = fleet.enqueue_with("echo small > small.txt; truncate -s 4G core.dump", &["--max-retries", "0"]).await;
    let task = fleet.finished(&number, "failed").await;
    assert!(task["reason"].as_str().unwrap().contains("\"core.dump\""), "{}", task["reason"]);
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+small"));
}

#[tokio::test]
async fn a_tree_that_several_threads_scan_loses_no_edit() {
    let fleet = fleet().await;
    let paths: Vec<_> = (0..300).flat_map(|n| ["old", "gone"].map(|name| format!("p{}/m{n}/{name}", n % 7))).collect();
    fleet.remote.commit(&paths.iter().map(|path| (path.as_str(), "one\n")).collect::<Vec<_>>());
    let script =
        "for d in p*/m*; do echo two >> $d/old; rm $d/gone; mkdir -p $d/a/b; touch $d/a/b/new $d/a/x.log; done";
    let changes = changes(&fleet, &deliver(&fleet, script).await.1);
    let counts = ["M p", "D p", "A p", ".log"].map(|mark| changes.matches(mark).count());
    assert_eq!(counts, [300, 300, 300, 0]);
}
