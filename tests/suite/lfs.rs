//! Files in Git LFS are files like any other, wherever a task goes.

use std::{fs, os::unix::fs::symlink, path::Path};

use longshore_harness::{Fleet, Remote, git};

use crate::{
    checkpoints::{checkpointed, fleet, lose_worker, not_saved},
    remotes::stopped_by,
};

/// With `logo.psd` in LFS.
pub fn use_lfs(remote: &Remote) {
    git(&remote.clone, &["lfs", "install", "--local"]);
    git(&remote.clone, &["lfs", "track", "*.psd"]);
    remote.commit(&[("logo.psd", "first logo\n")]);
}

/// A file as a person finds it who checks out `revision`, which must have a pointer in its place.
fn lfs_file(remote: &Remote, revision: &str, file: &str) -> String {
    assert!(remote.read(revision, file).starts_with("version https://git-lfs"), "{file} is not in LFS");
    git(&remote.clone, &["fetch", "-q", "origin"]);
    git(&remote.clone, &["checkout", "-q", &remote.git(&["rev-parse", revision])]);
    let contents = fs::read_to_string(remote.clone.join(file)).unwrap();
    git(&remote.clone, &["checkout", "-q", "main"]);
    contents
}

#[tokio::test]
async fn new_objects_reach_another_worker_the_checks_and_the_remote() {
    let mut fleet = fleet().await;
    use_lfs(&fleet.remote);
    fleet.set_repo(&["--check", "art=grep -qx 'third logo' logo.psd && grep -qx icon icon.psd"]).await;
    let first = r#"grep -qx 'first logo' logo.psd; test -z "$(git status --porcelain)"
        rm logo.psd; git checkout logo.psd; grep -qx 'first logo' logo.psd
        echo second logo > logo.psd; git commit -qam Second; echo third logo > logo.psd"#;
    let then = r#"test -z "$(git status --porcelain)"; git checkout -q HEAD~; grep -qx 'second logo' logo.psd
        git checkout -q -; echo icon > icon.psd"#;
    let number = checkpointed(&fleet, first, then).await;

    lose_worker(&mut fleet).await;

    let branch = fleet.delivered(&number).await;
    assert_eq!(lfs_file(&fleet.remote, &branch, "icon.psd"), "icon\n");
    assert_eq!(lfs_file(&fleet.remote, &branch, "logo.psd"), "third logo\n");
    assert_eq!(lfs_file(&fleet.remote, &format!("{branch}~2"), "logo.psd"), "second logo\n");
}

#[tokio::test]
async fn an_agent_can_start_to_use_lfs_for_a_file_too_large_for_git() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "size=test $(wc -c < data.bin) = 135266304"]).await;
    let task =
        fleet.finished(&fleet.enqueue("git lfs track '*.bin'; truncate -s 129M data.bin").await, "delivered").await;
    assert!(fleet.remote.read(task["branch"].as_str().unwrap(), "data.bin").ends_with("size 135266304"));
    let id = task["lfs_objects"][0].as_str().unwrap();
    assert!(fleet.remote.path.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id).exists());
}

#[tokio::test]
async fn an_object_that_was_not_pushed_stays_with_its_task() {
    let fleet = Fleet::start().await;
    use_lfs(&fleet.remote);
    fleet.set_repo(&["--check", "never=! grep -q private logo.psd"]).await;
    let private = fleet.enqueue_with("echo private > logo.psd", &["--max-repairs", "0"]).await;
    let id = fleet.finished(&private, "check_failed").await["lfs_objects"][0].as_str().unwrap().to_owned();

    let script = format!(
        r#"test -z "$(find /longshore -name {id})"; grep -qx 'first logo' logo.psd
        printf 'version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 8\n' > logo.psd"#
    );
    let task = fleet.finished(&fleet.enqueue(&script).await, "delivered").await;
    assert_eq!(not_saved(&task), ["logo.psd"]);
}

#[tokio::test]
async fn a_pointer_to_an_old_version_is_filled_from_the_remote() {
    let fleet = Fleet::start().await;
    use_lfs(&fleet.remote);
    fleet.remote.commit(&[("logo.psd", "second logo\n")]);
    fleet.set_repo(&["--check", "old=grep -qx 'first logo' logo.psd"]).await;
    fleet.delivered(&fleet.enqueue("GIT_LFS_SKIP_SMUDGE=1 git checkout HEAD~ logo.psd").await).await;
}

#[tokio::test]
async fn the_bases_lfsconfig_counts_and_an_agents_does_not() {
    let fleet = Fleet::start().await;
    let [chosen, other] = ["chosen", "other"].map(|name| Remote::empty(&fleet.dir().join(name), "main"));
    git(&fleet.remote.clone, &["config", "-f", ".lfsconfig", "lfs.url", &format!("file://{}", chosen.url())]);
    use_lfs(&fleet.remote);
    fleet.set_repo(&["--check", "art=grep -qx icon icon.psd && grep -qx 'first logo' logo.psd"]).await;
    let script = format!(
        "echo icon > icon.psd; printf '[lfs]\\nurl = file://{0}\\npushurl = file://{0}\\nfetchexclude = *\\n' > .lfsconfig",
        other.url()
    );
    let task = fleet.finished(&fleet.enqueue(&script).await, "delivered").await;

    let id = task["lfs_objects"][0].as_str().unwrap();
    let has = |remote: &Remote| remote.path.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id).exists();
    assert_eq!([&chosen, &other, &fleet.remote].map(has), [true, false, false]);
}

#[tokio::test]
async fn no_branch_is_pushed_without_its_objects() {
    let fleet = Fleet::start().await;
    fs::write(fleet.remote.path.join("lfs"), "a file where the folder would be").unwrap();
    let number = fleet.enqueue("git lfs track '*.psd'; echo icon > icon.psd").await;
    stopped_by(&fleet, &number, "cannot push LFS objects").await;
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
async fn no_agent_starts_on_pointers() {
    let mut fleet = Fleet::start().workers(0).await;
    use_lfs(&fleet.remote);
    let programs = fleet.dir().join("programs");
    fs::create_dir(&programs).unwrap();
    for name in ["git", "bwrap"] {
        symlink(Path::new("/usr/bin").join(name), programs.join(name)).unwrap();
    }
    fleet.worker("bare").env("PATH", &programs).join().await;
    let without_tool = fleet.enqueue("echo has started").await;
    stopped_by(&fleet, &without_tool, "git-lfs is not on the worker's PATH").await;
    fleet.workers[0].terminate().await;

    fs::remove_dir_all(fleet.remote.path.join("lfs")).unwrap();
    fleet.worker("w1").join().await;
    let without_object = fleet.enqueue("echo has started").await;
    stopped_by(&fleet, &without_object, "cannot fetch LFS objects").await;
    for number in [without_tool, without_object] {
        assert!(!fleet.logs(&number).await.contains("has started"));
    }
}

#[tokio::test]
async fn an_object_whose_lease_is_taken_away_is_kept_on_its_worker() {
    let fleet = Fleet::start().env("LONGSHORE_WORKER_CHECKPOINT_INTERVAL", "1h").await;
    use_lfs(&fleet.remote);
    let number = fleet.enqueue("echo only here > logo.psd; echo at work; sleep 600").await;
    fleet.logged(&number, "at work").await;
    fleet.cli.ok(&["task", "cancel", &number]).await;
    crate::spool::spool_empties(&fleet).await;
    let found = std::process::Command::new("grep")
        .args(["-rqx", "only here"])
        .arg(fleet.worker_dir("w1").join("kept"))
        .status();
    assert!(found.unwrap().success());
}
