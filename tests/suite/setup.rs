//! A repo's `setup`: when it runs, when its result is reused, and what of it reaches others.

use longshore_harness::Fleet;

use crate::delivery::attempts;

/// Each run leaves an id of its own, in the tree and in HOME.
const SETUP: &str =
    "echo installing; mkdir deps; cat /proc/sys/kernel/random/uuid > deps/run; cp deps/run ~/run; cp lock deps/lock";

/// Fails unless the set-up's result is whole and was made from this commit's lock file.
const IS_SET_UP: &str = "cmp deps/run ~/run && cmp lock deps/lock";

async fn fleet_with(flags: &[&str]) -> Fleet {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[(".gitignore", "deps/\n"), ("lock", "1\n")]);
    fleet.set_repo(&[&["--setup", SETUP, "--check", &format!("ready={IS_SET_UP}")], flags].concat()).await;
    fleet
}

/// The id of the run whose result a task's author got. It then runs `script`.
async fn run_seen(fleet: &Fleet, script: &str) -> String {
    let number = fleet.enqueue(&format!("{IS_SET_UP} || exit 1; cp deps/run seen\n{script}")).await;
    assert_eq!(attempts(&fleet.finished(&number, "delivered").await)[..2], ["author: done", "check: passed"]);
    fleet.remote.read(&fleet.delivered(&number).await, "seen")
}

async fn runs_in(fleet: &Fleet, task: &str) -> usize {
    fleet.logs(task).await.matches("installing").count()
}

#[tokio::test]
async fn a_result_is_reused_until_a_key_file_the_command_or_the_env_changes() {
    let fleet = fleet_with(&["--cache-key", "lock"]).await;
    let mut seen = vec![run_seen(&fleet, "").await];
    assert_eq!(runs_in(&fleet, "1").await, 1);
    fleet.remote.commit(&[("README.md", "Not a key.\n")]);
    assert_eq!(run_seen(&fleet, "").await, seen[0]);
    assert!(fleet.logs("2").await.contains("reusing set-up"));

    fleet.remote.commit(&[("lock", "2\n")]);
    seen.push(run_seen(&fleet, "").await);
    fleet.set_repo(&["--env", "MODE=fast"]).await;
    seen.push(run_seen(&fleet, "").await);
    fleet.set_repo(&["--setup", &format!("{SETUP}; test $MODE = fast")]).await;
    seen.push(run_seen(&fleet, "").await);
    seen.sort();
    seen.dedup();
    assert_eq!(seen.len(), 4);
}

#[tokio::test]
async fn without_keys_or_with_a_missing_one_a_result_serves_only_its_own_commit() {
    for flags in [&[][..], &["--cache-key", "lock", "--cache-key", "lokc"]] {
        let fleet = fleet_with(flags).await;
        let first = run_seen(&fleet, "").await;
        assert_eq!(runs_in(&fleet, "1").await, 2);
        assert_eq!(fleet.logs("1").await.contains("the cache key \"lokc\" is not a file"), !flags.is_empty());
        assert_eq!(run_seen(&fleet, "").await, first);
        fleet.remote.commit(&[("README.md", "Moved on.\n")]);
        assert_ne!(run_seen(&fleet, "").await, first);
    }
}

#[tokio::test]
async fn nothing_that_an_agent_or_its_commit_did_to_a_result_is_shared() {
    let fleet = fleet_with(&["--cache-key", "lock"]).await;
    let first = run_seen(&fleet, "echo poison | tee deps/run ~/run deps/extra").await;
    assert_eq!(run_seen(&fleet, "test ! -e deps/extra; echo 2 > lock").await, first);
    assert_eq!(runs_in(&fleet, "2").await, 1, "the check needs a set-up for the new lock file");

    fleet.remote.commit(&[("lock", "2\n")]);
    assert_ne!(run_seen(&fleet, "").await, first);
    assert_eq!(runs_in(&fleet, "3").await, 1, "only a result that was built on a base is shared");
}

#[tokio::test]
async fn tasks_that_start_together_share_one_run_in_different_slots() {
    let fleet = fleet_with(&["--cache-key", "lock"]).await;
    let (installed, both) = (fleet.gate("installed"), fleet.gate("both"));
    let setup = format!("{SETUP}; ln -s $PWD/deps/run ~/absolute; {}", installed.wait());
    fleet.set_repo(&["--setup", &setup]).await;
    let script = format!("cp -L ~/absolute seen; echo is working; {}", both.wait());
    let tasks = [fleet.enqueue(&script).await, fleet.enqueue(&script).await];
    for task in &tasks {
        fleet.task_when(task, |task| task["state"] == "running").await;
    }
    installed.open();
    for task in &tasks {
        fleet.logged(task, "is working").await;
    }
    both.open();

    let branches = [fleet.delivered(&tasks[0]).await, fleet.delivered(&tasks[1]).await];
    assert_eq!(fleet.remote.read(&branches[0], "seen"), fleet.remote.read(&branches[1], "seen"));
}

#[tokio::test]
async fn what_a_set_up_writes_is_not_taken_for_the_agents_work() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("config", "base\n"), ("obsolete", "")]);
    let setup = "mkdir generated; touch generated/code 'odd [name] '; echo local >> config; rm obsolete";
    fleet.set_repo(&["--setup", setup]).await;
    for script in ["touch mine generated/mine", "touch mine generated/mine; git add --all; git commit -qm All"] {
        let branch = fleet.delivered(&fleet.enqueue(script).await).await;
        assert_eq!(fleet.remote.git(&["diff", "--name-only", "main", &branch]), "mine");
        assert!(!fleet.remote.git(&["log", "--name-only", &branch]).contains("generated/code"));
    }
    let idle = fleet.finished(&fleet.enqueue_with("true", &["--max-retries", "0"]).await, "failed").await;
    assert!(idle["reason"].as_str().unwrap().contains("changed nothing"), "{}", idle["reason"]);
}

#[tokio::test]
async fn a_reused_result_never_covers_a_file_of_the_checked_commit() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("config", "base\n"), ("lock", "1\n")]);
    let flags = ["--setup", "echo local >> config", "--cache-key", "lock", "--check", "mine=grep -qx agent config"];
    fleet.set_repo(&flags).await;
    let branch = fleet.delivered(&fleet.enqueue("echo agent > config").await).await;
    assert_eq!(fleet.remote.read(&branch, "config"), "agent");
}

#[tokio::test]
async fn a_failing_set_up_is_named_and_its_retry_trips_on_no_leftovers() {
    let fleet = Fleet::start().await;
    let setup = r"mkdir half ~/half || exit 1; seq 5000; printf 'no such \0\377package\n' >&2; exit 42";
    fleet.set_repo(&["--setup", setup]).await;
    let task = fleet.finished(&fleet.enqueue("touch file").await, "failed").await;

    let tries = task["attempts"].as_array().unwrap();
    assert!(tries.len() > 1, "{task:#}");
    for attempt in tries {
        let detail = attempt["detail"].as_str().unwrap();
        assert!(detail.contains("exit code 42") && detail.ends_with("5000 no such \u{fffd}package"), "{detail}");
    }
    assert!(task["hint"].as_str().unwrap().contains("--setup"), "{task:#}");
}

#[tokio::test]
async fn an_agent_that_broke_the_set_up_gets_to_repair_it() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("lock", "good\n")]);
    let setup = "touch half; grep -qx good lock || { echo the lock file is bad; exit 1; }";
    fleet.set_repo(&["--setup", setup, "--cache-key", "lock", "--check", "any=true"]).await;
    let script = "if grep -qx good lock; then echo bad > lock
        else test ! -e half; grep -q 'the lock file is ba[d]' ~/prompt; echo good > lock; touch mended; fi";
    let branch = fleet.delivered(&fleet.enqueue(script).await).await;
    assert_eq!(fleet.remote.git(&["diff", "--name-only", "main", &branch]), "mended");
}

#[tokio::test]
async fn what_an_agent_installs_in_the_set_ups_folder_is_left_out_and_named() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("src/old", "")]);
    fleet.set_repo(&["--setup", "mkdir .venv && touch .venv/python && chmod 700 src"]).await;
    let number = fleet
        .enqueue("touch .venv/idna .venv/wanted src/new; echo new > .venv/python; git add --force .venv/wanted")
        .await;
    let branch = fleet.delivered(&number).await;
    assert_eq!(fleet.remote.files(&branch), [".venv/wanted", "README.md", "src/new", "src/old"]);
    assert!(fleet.logs(&number).await.contains("changes in \".venv\", which the set-up made, are not kept"));
}
