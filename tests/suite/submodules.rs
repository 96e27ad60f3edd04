//! Submodules are checked out for every program, and an agent may move one to a commit that its remote serves.

use longshore_harness::{Fleet, Remote, git};
use serde_json::Value;

use crate::{checkpoints::not_saved, lfs::use_lfs, remotes::stopped_by};

/// The repo has `vendor/lib`, which has `inner`. Answers with the remote of `vendor/lib`.
async fn fleet() -> (Fleet, Remote) {
    let fleet = Fleet::start().await;
    let [lib, inner] = ["lib", "inner"].map(|name| Remote::new(&fleet.dir().join(name)));
    use_lfs(&inner);
    add(&lib, "../../inner/remote.git", "inner");
    lib.commit(&[("version", "1\n"), (".gitignore", "*.o\n")]);
    add(&fleet.remote, "../../lib/remote.git", "vendor/lib");
    (fleet, lib)
}

fn add(parent: &Remote, url: &str, path: &str) {
    git(&parent.clone, &["-c", "protocol.file.allow=always", "submodule", "add", "-q", url, path]);
    parent.commit(&[]);
}

async fn deliver(fleet: &Fleet, script: &str) -> Value {
    fleet.finished(&fleet.enqueue(script).await, "delivered").await
}

fn pin(fleet: &Fleet, task: &Value, path: &str) -> String {
    fleet.remote.git(&["rev-parse", &format!("{}:{path}", task["head"].as_str().unwrap())])
}

#[tokio::test]
async fn set_up_agent_and_checks_have_them_and_a_recycled_worktree_keeps_their_files() {
    let (fleet, _) = fleet().await;
    let whole = "grep -qx 1 vendor/lib/version && grep -qx 'first logo' vendor/lib/inner/logo.psd";
    let setup = format!("git submodule update --init --recursive && {whole} && touch vendor/lib/built");
    fleet.set_repo(&["--setup", &setup, "--check", &format!("whole={whole} && test -e vendor/lib/built")]).await;
    let script = format!(
        r#"{whole}; test -z "$(git status --porcelain)"; test ! -e vendor/lib/junk.o; touch vendor/lib/junk.o
        test "$(git submodule status --recursive | grep -c '^ ')" = 2; stat -c %z vendor/lib/version > written"#
    );
    let (first, second) = (deliver(&fleet, &script).await, deliver(&fleet, &script).await);

    assert_eq!(pin(&fleet, &first, "written"), pin(&fleet, &second, "written"));
    assert_eq!(not_saved(&second), [""; 0]);
}

#[tokio::test]
async fn a_bump_is_kept_however_it_is_made_and_the_next_task_starts_from_the_base() {
    let (fleet, lib) = fleet().await;
    let newer = lib.commit(&[("version", "2\n")]);
    fleet.set_repo(&["--check", "newer=grep -qx 2 vendor/lib/version && test -e vendor/lib/inner/logo.psd"]).await;
    for script in [
        "git -C vendor/lib checkout -q origin/main".to_owned(),
        "git -C vendor/lib checkout -q main; git commit -qam Bump".to_owned(),
        format!("git update-index --cacheinfo 160000,{newer},vendor/lib"),
    ] {
        let task = deliver(&fleet, &format!("grep -qx 1 vendor/lib/version; {script}")).await;
        assert_eq!((pin(&fleet, &task, "vendor/lib"), not_saved(&task)), (newer.clone(), vec![]), "{script}");
    }
}

#[tokio::test]
async fn edits_and_commits_inside_one_are_named_and_the_rest_is_kept() {
    let (fleet, lib) = fleet().await;
    fleet.set_repo(&["--check", "pristine=grep -qx 1 vendor/lib/version && test ! -e vendor/lib/new"]).await;
    for (script, named) in [
        ("cd vendor/lib; echo 9 > version; touch new x.o", &["vendor/lib/new", "vendor/lib/version"][..]),
        ("cd vendor/lib; echo 9 > inner/README.md", &["vendor/lib/inner"]),
        ("cd vendor/lib; echo 9 > version; git commit -qam Mine; cd ../..; git commit -qam Bump", &["vendor/lib"]),
    ] {
        let task = deliver(&fleet, &format!("touch edit; {script}")).await;
        assert_eq!(not_saved(&task), named, "{script}");
        assert_eq!(pin(&fleet, &task, "vendor/lib"), lib.git(&["rev-parse", "main"]));
        let commits = fleet.remote.git(&[
            "log",
            "--format=",
            "--name-only",
            &format!("main..{}", task["branch"].as_str().unwrap()),
        ]);
        assert_eq!(commits, "edit");
    }
}

#[tokio::test]
async fn one_can_be_moved_or_removed() {
    let (fleet, lib) = fleet().await;
    fleet.set_repo(&["--check", "moved=test -e moved/inner/logo.psd && test ! -e vendor/lib"]).await;
    let moved = deliver(&fleet, "git mv vendor/lib moved").await;
    assert_eq!((pin(&fleet, &moved, "moved"), not_saved(&moved)), (lib.git(&["rev-parse", "main"]), vec![]));

    fleet.set_repo(&["--check", "moved=test ! -e moved && test ! -e vendor"]).await;
    let removed = deliver(&fleet, "test -e vendor/lib/version; git rm -q vendor/lib").await;
    assert_eq!(fleet.remote.files(removed["branch"].as_str().unwrap()), [".gitmodules", "README.md"]);
}

#[tokio::test]
async fn an_agents_gitmodules_sends_the_worker_nowhere() {
    let (fleet, _) = fleet().await;
    let private = Remote::new(&fleet.dir().join("private"));
    let commit = private.commit(&[("version", "private\n")]);
    let settings = fleet.dir().join("settings");
    std::fs::write(&settings, "[submodule \"vendor/lib\"]\nupdate = none\n").unwrap();
    fleet.set_repo(&["--check", "ours=grep -qx 1 vendor/lib/version && test ! -e new/version"]).await;
    let script = format!(
        "put() {{ git config -f .gitmodules \"$@\"; }}; put submodule.vendor/lib.url {0}; put include.path {1}
        put submodule.new.url {0}; put submodule.new.path new; mkdir new
        git update-index --add --cacheinfo 160000,{commit},new --cacheinfo 160000,{commit},vendor/lib",
        private.url(),
        settings.display()
    );
    let task = deliver(&fleet, &script).await;
    assert_eq!(not_saved(&task), ["new", "vendor/lib"]);
}

#[tokio::test]
async fn one_that_cannot_be_had_stops_the_task_unless_the_repo_does_without_it() {
    let (fleet, lib) = fleet().await;
    git(&fleet.remote.clone.join("vendor/lib"), &["commit", "-q", "--allow-empty", "-m", "Never pushed"]);
    fleet.remote.commit(&[]);
    let task =
        stopped_by(&fleet, &fleet.enqueue("touch edit").await, "cannot check out the submodule \"vendor/lib\"").await;
    assert!(task["reason"].as_str().unwrap().contains(lib.url()), "{task:#}");

    git(&fleet.remote.clone, &["config", "-f", ".gitmodules", "submodule.vendor/lib.update", "none"]);
    fleet.remote.commit(&[]);
    deliver(&fleet, "test ! -e vendor/lib/version; touch edit").await;
}
