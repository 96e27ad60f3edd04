//! Protected paths are the server's, and hold for the real diff before any push.

use std::fs;

use longshore_harness::{Fleet, Remote, git};

use super::{NO_REPAIRS, asking, stopped};

async fn protecting(rules: &[&str]) -> Fleet {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("db/schema.sql", "create\n")]);
    for rule in rules {
        fleet.set_repo(&["--protect", rule]).await;
    }
    fleet
}

#[tokio::test]
async fn every_kind_of_change_to_a_blocked_path_counts() {
    let fleet = protecting(&["db/**=block", "keys/prod/**=block"]).await;
    for script in [
        "echo drop >> db/schema.sql",
        "rm db/schema.sql",
        "git mv db/schema.sql schema.sql",
        "chmod +x db/schema.sql",
        "ln -s ../README.md db/link",
        "mkdir -p real/prod; touch real/prod/key; ln -s real keys",
        "mkdir DB; touch DB/new",
        "touch \"db/$(printf 'odd\\n\\377\"name')\"",
        "echo '* -diff' > .gitattributes; echo drop >> db/schema.sql; git update-index --assume-unchanged db/schema.sql",
    ] {
        stopped(&fleet, &fleet.enqueue_with(script, &NO_REPAIRS).await, "rejected", "which the repo blocks").await;
    }
    fleet.delivered(&fleet.enqueue("touch dbx; ln -s README.md link; mkdir keys; touch keys/test").await).await;
}

#[tokio::test]
async fn an_allow_that_is_wider_than_a_block_does_not_lift_it() {
    let fleet = protecting(&["/config=block", "config=allow", "a/*/key=block", "a/**/key=allow"]).await;
    for script in ["touch config", "mkdir -p a/b; touch a/b/key"] {
        stopped(&fleet, &fleet.enqueue_with(script, &NO_REPAIRS).await, "rejected", "which the repo blocks").await;
    }
}

#[tokio::test]
async fn moving_a_submodule_changes_the_paths_within_it() {
    let fleet = protecting(&["vendor/lib/src/**=block"]).await;
    let lib = Remote::new(&fleet.dir().join("lib"));
    let add = ["-c", "protocol.file.allow=always", "submodule", "add", "-q", "../../lib/remote.git", "vendor/lib"];
    git(&fleet.remote.clone, &add);
    fleet.remote.commit(&[]);
    lib.commit(&[("src/new", "")]);
    let number = fleet.enqueue_with("git -C vendor/lib checkout -q origin/main", &NO_REPAIRS).await;
    stopped(&fleet, &number, "rejected", "vendor/lib, which the repo blocks").await;
}

#[tokio::test]
async fn an_author_is_told_of_a_blocked_path_and_may_put_it_back() {
    let fleet = protecting(&["db/**=block"]).await;
    let script = "touch work; if grep -q 'schema.sql, which the repo block[s]' ~/prompt
        then git checkout $LONGSHORE_BASE -- db; else echo drop >> db/schema.sql; fi";
    let branch = fleet.delivered(&fleet.enqueue(script).await).await;
    assert_eq!(fleet.remote.git(&["diff", "--name-only", "main", &branch]), "work");
}

#[tokio::test]
async fn a_path_that_needs_approval_holds_the_push_and_the_approval_is_for_those_bytes() {
    let fleet = protecting(&["db/**=approve", "db/README.md=allow"]).await;
    fleet.delivered(&fleet.enqueue("touch db/README.md").await).await;
    let script = "echo $LONGSHORE_ATTEMPT >> db/schema.sql";
    let (approved, rejected) = (fleet.enqueue(script).await, fleet.enqueue(script).await);

    asking(&fleet, &rejected, "db/schema.sql").await;
    fleet.cli.ok(&["reject", &rejected, "--reason", "Not today"]).await;
    stopped(&fleet, &rejected, "rejected", "Not today").await;

    asking(&fleet, &approved, "db/schema.sql").await;
    fleet.cli.ok(&["queue", "pause"]).await;
    fleet.cli.ok(&["approve", &approved]).await;
    fleet.cli.ok(&["task", "send", &approved, "One more"]).await;
    fleet.cli.ok(&["queue", "resume"]).await;
    asking(&fleet, &approved, "db/schema.sql").await;
    fleet.cli.ok(&["approve", &approved]).await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&approved).await, "db/schema.sql"), "create\n1\n2");
}

#[tokio::test]
async fn ci_configuration_needs_approval_unless_the_repo_allows_it() {
    let fleet = protecting(&[]).await;
    let workflow = "mkdir -p .github/workflows; touch .github/workflows/ci.yml";
    for (script, path) in [(workflow, ".github/workflows/ci.yml"), ("touch .gitlab-ci.yml", ".gitlab-ci.yml")] {
        asking(&fleet, &fleet.enqueue(script).await, path).await;
    }
    fleet.delivered(&fleet.enqueue("mkdir .github; touch .github/README.md").await).await;
    fleet.set_repo(&["--protect", ".github/**=allow"]).await;
    fleet.delivered(&fleet.enqueue(workflow).await).await;
}

#[tokio::test]
async fn the_policy_that_holds_is_the_one_at_the_time_of_the_push() {
    let fleet = protecting(&["ops/**=approve"]).await;
    let gate = fleet.gate("checked");
    fleet.set_repo(&["--check", &format!("slow=echo is checking; {}", gate.wait())]).await;
    let tightened = fleet.enqueue_with("echo drop >> db/schema.sql", &NO_REPAIRS).await;
    let loosened = fleet.enqueue("mkdir ops; touch ops/deploy").await;
    for number in [&tightened, &loosened] {
        fleet.logged(number, "is checking").await;
    }
    fleet.set_repo(&["--protect", "db/**=block", "--protect", "ops/**=allow"]).await;
    gate.open();
    stopped(&fleet, &tightened, "rejected", "db/schema.sql, which the repo blocks").await;
    fleet.delivered(&loosened).await;
}

#[tokio::test]
async fn commits_that_a_person_resumes_a_task_from_are_held_to_it_too() {
    let fleet = protecting(&["db/**=block"]).await;
    let script = "test -e mine || exit 1; touch theirs";
    let number = fleet.enqueue_with(script, &["--max-retries", "0", "--max-repairs", "0"]).await;
    fleet.finished(&number, "failed").await;

    let clone = &fleet.remote.clone;
    for file in ["mine", "db/schema.sql"] {
        fs::write(clone.join(file), "drop\n").unwrap();
    }
    git(clone, &["add", "--all"]);
    git(clone, &["commit", "-qm", "Help"]);
    fleet.cli.clone().in_dir(clone).ok(&["task", "resume", &number, "--from", "HEAD"]).await;
    stopped(&fleet, &number, "rejected", "db/schema.sql, which the repo blocks").await;
}
