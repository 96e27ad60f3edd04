//! Remotes of every shape, and what a task says when one is wrong or refuses it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use longshore_harness::{Fleet, Remote, git, own_address};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::delivery::attempts;

const EDIT: &str = "echo x > edit";

/// The task, which must end or wait for a person with `cause` in its reason, and with a hint.
pub async fn stopped_by(fleet: &Fleet, number: &str, cause: &str) -> Value {
    let task = fleet.settled(number).await;
    assert!(task["outcome"] == "failed" || task["state"] == "needs_input", "{task:#}");
    assert!(task["reason"].as_str().unwrap().contains(cause), "{task:#}");
    assert!(task["hint"].is_string(), "{task:#}");
    task
}

async fn use_url(fleet: &Fleet, path: &Path) {
    fleet.set_repo(&["--url", path.to_str().unwrap()]).await;
}

pub fn write_program(path: &Path, script: &str) {
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn a_task_starts_from_the_remotes_head_as_it_is_now_whatever_its_name() {
    let fleet = Fleet::start().await;
    let remote = Remote::empty(&fleet.dir().join("a repo's: folder"), "trunk");
    use_url(&fleet, &remote.path).await;
    let started_from = async |branch: &str, commit: String| {
        let task = fleet.finished(&fleet.enqueue(EDIT).await, "delivered").await;
        assert_eq!((&task["base_branch"], &task["base_commit"]), (&branch.into(), &commit.as_str().into()));
        assert_eq!(remote.git(&["rev-parse", &format!("{}^", task["head"].as_str().unwrap())]), commit);
    };
    started_from("trunk", remote.commit(&[("file", "1")])).await;
    started_from("trunk", remote.commit(&[("file", "2")])).await;

    remote.git(&["update-ref", "refs/heads/trunk", "trunk^"]);
    started_from("trunk", remote.git(&["rev-parse", "trunk"])).await;

    remote.git(&["branch", "-m", "trunk", "trunk/été"]);
    git(&remote.clone, &["branch", "-m", "trunk/été"]);
    started_from("trunk/été", remote.commit(&[("file", "3")])).await;
}

#[tokio::test]
async fn an_agent_has_its_base_branch_with_history_and_tags() {
    let fleet = Fleet::start().await;
    git(&fleet.remote.clone, &["checkout", "-qb", "release"]);
    git(&fleet.remote.clone, &["tag", "-am", "One", "v1.0"]);
    git(&fleet.remote.clone, &["push", "-q", "origin", "v1.0"]);
    fleet.remote.commit(&[("fix", "")]);
    let script = "git diff --quiet release origin/release; git describe --abbrev=0 > version; test -e fix";
    let branch = fleet.delivered(&fleet.enqueue_with(script, &["--base-branch", "release"]).await).await;
    assert_eq!(fleet.remote.read(&branch, "version"), "v1.0");
}

#[tokio::test]
async fn a_missing_remote_a_missing_branch_and_an_empty_repo_are_told_apart() {
    let fleet = Fleet::start().await;
    let number = fleet.enqueue_with(EDIT, &["--base-branch", "mian"]).await;
    let task = stopped_by(&fleet, &number, "the base branch \"mian\" does not exist").await;
    assert!(task["hint"].as_str().unwrap().contains("main"), "{task:#}");

    fleet.remote.git(&["symbolic-ref", "HEAD", "refs/heads/master"]);
    stopped_by(&fleet, &fleet.enqueue(EDIT).await, "the default branch (HEAD)").await;

    use_url(&fleet, &Remote::empty(&fleet.dir().join("empty"), "main").path).await;
    stopped_by(&fleet, &fleet.enqueue(EDIT).await, "is empty").await;

    // A folder within a repository is not that repository.
    let within = fleet.remote.clone.join("folder");
    fs::create_dir(&within).unwrap();
    use_url(&fleet, &within).await;
    stopped_by(&fleet, &fleet.enqueue(EDIT).await, "does not appear to be a git repository").await;
}

#[tokio::test]
async fn a_remote_that_wants_a_password_gets_no_prompt_and_the_urls_token_is_not_shown() {
    let fleet = Fleet::start().await;
    let forge = TcpListener::bind(own_address()).await.unwrap();
    fleet.set_repo(&["--url", &format!("http://s3cr3t@{}/app.git", forge.local_addr().unwrap())]).await;
    let refuse_all = async {
        loop {
            let mut request = BufReader::new(forge.accept().await.unwrap().0).lines();
            while request.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let reply = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            request.get_mut().write_all(reply.as_bytes()).await.unwrap();
        }
    };
    let number = fleet.enqueue(EDIT).await;
    let task = tokio::select! {
        task = stopped_by(&fleet, &number, "terminal prompts disabled") => task,
        () = refuse_all => unreachable!(),
    };
    let shown = [task.to_string(), fleet.logs(&number).await, fleet.workers[0].output()].concat();
    assert!(!shown.contains("s3cr3t"), "{shown}");
}

#[tokio::test]
async fn the_workers_git_settings_reach_the_remote_and_not_the_tree() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.set_repo(&["--url", "/no/such/alias", "--check", r"unix=test $(tr -dc '\r' < README.md | wc -c) = 0"]).await;
    let settings = fleet.dir().join("gitconfig");
    let alias = format!("[url \"{}\"]\ninsteadOf = /no/such/alias\n", fleet.remote.url());
    fs::write(&settings, alias + "[core]\nautocrlf = true\n[commit]\ngpgSign = true\n[push]\ngpgSign = true\n")
        .unwrap();
    fleet.worker("w1").env("GIT_CONFIG_GLOBAL", &settings).env("GIT_INDEX_FILE", "/no/index").join().await;

    let branch = fleet.delivered(&fleet.enqueue("git config --list > settings").await).await;
    assert!(!fleet.remote.read(&branch, "settings").contains("alias"));
}

#[tokio::test]
async fn a_push_that_the_remote_refuses_gives_its_reason_and_keeps_the_work() {
    let fleet = Fleet::start().await;
    write_program(&fleet.remote.path.join("hooks/pre-receive"), "echo commits must be signed >&2; exit 1");
    let number = fleet.enqueue(EDIT).await;
    let task = stopped_by(&fleet, &number, "commits must be signed").await;
    assert_eq!(attempts(&task).last().unwrap(), "publish: push_refused");
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+x"));
}

#[tokio::test]
async fn a_branch_that_someone_else_made_is_not_moved_even_forward() {
    let fleet = Fleet::start().await;
    fleet.remote.git(&["branch", "longshore/1-taken", "main"]);
    stopped_by(&fleet, &fleet.enqueue_with(EDIT, &["--title", "Taken"]).await, "the branch exists already").await;
    assert_eq!(fleet.remote.git(&["rev-parse", "longshore/1-taken"]), fleet.remote.git(&["rev-parse", "main"]));
}

#[tokio::test]
async fn a_push_whose_answer_is_lost_is_repeated_and_succeeds() {
    let fleet = Fleet::start().await;
    // The hook ends the receiving git after it has moved the branch, and before it reports.
    write_program(&fleet.remote.path.join("hooks/reference-transaction"), r#"[ "$1" != committed ] || kill -9 $PPID"#);
    let task = fleet.finished(&fleet.enqueue(EDIT).await, "delivered").await;
    assert!(attempts(&task).ends_with(&["publish: remote_down".into(), "publish: pushed".into()]), "{task:#}");
    assert_eq!(task["head"], fleet.remote.git(&["rev-parse", task["branch"].as_str().unwrap()]));
}

#[tokio::test]
async fn a_later_stage_on_another_worker_finds_a_base_that_no_branch_has_any_more() {
    let mut fleet = Fleet::start().await;
    let base = fleet.remote.commit(&[("rewound", "")]);
    let script = format!("test ! -e edit || exit 0; {EDIT}; echo is working; sleep 600");
    let number = fleet.enqueue(&format!("touch $LONGSHORE_ATTEMPT; {script}")).await;
    fleet.logged(&number, "is working").await;
    fleet.workers[0].terminate().await;
    fleet.remote.git(&["update-ref", "refs/heads/main", "main^"]);

    fleet.worker("w2").join().await;
    let branch = fleet.delivered(&number).await;
    assert_eq!(fleet.remote.git(&["rev-parse", &format!("{branch}~2")]), base);
}

#[tokio::test]
async fn a_persons_shallow_checkout_gains_a_branch_and_nothing_else() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("file", "")]);
    git(fleet.dir(), &["clone", "-q", "--depth=1", &format!("file://{}", fleet.remote.url()), "checkout"]);
    let checkout = fleet.dir().join("checkout");
    git(&checkout, &["checkout", "-q", "--detach"]);
    git(&checkout, &["commit", "-q", "--allow-empty", "-m", "On no branch"]);
    fs::write(checkout.join("file"), "unsaved").unwrap();
    use_url(&fleet, &checkout).await;
    fleet.set_repo(&["--check", "history=git log"]).await;

    let branch = fleet.delivered(&fleet.enqueue("git log --format=%s > edit").await).await;
    assert_eq!(git(&checkout, &["show", &format!("{branch}:edit")]), "On no branch\nChange the base");
    assert_eq!(git(&checkout, &["status", "--porcelain"]), " M file");
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
async fn a_repo_with_sha256_ids_works() {
    let fleet = Fleet::start().await;
    git(fleet.dir(), &["init", "-q", "--object-format=sha256", "modern"]);
    let repo = fleet.dir().join("modern");
    git(&repo, &["commit", "-q", "--allow-empty", "-m", "Begin"]);
    use_url(&fleet, &repo).await;
    let task = fleet.finished(&fleet.enqueue(EDIT).await, "delivered").await;
    assert_eq!(task["head"], git(&repo, &["rev-parse", task["branch"].as_str().unwrap()]));
}
