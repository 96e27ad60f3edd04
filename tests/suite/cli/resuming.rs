//! `task resume --from`, and the LFS objects that go to a clone and back.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use longshore_harness::{Fleet, git};

/// A task that stays unsuccessful until its work has the file `fixed`, which the agent never writes.
async fn stuck(fleet: &Fleet, script: &str) -> String {
    fleet.set_repo(&["--check", "fixed=git diff --quiet main HEAD || test -e fixed"]).await;
    let script = format!("if [ -e fixed ]; then echo more > after; else {script}; fi");
    let task = fleet.enqueue_with(&script, &["--max-repairs", "0"]).await;
    fleet.finished(&task, "check_failed").await;
    task
}

fn commit(clone: &Path, name: &str, contents: &[u8]) -> String {
    fs::write(clone.join(name), contents).unwrap();
    // Git reads a file that is as young as its index anew, and git-lfs would then store it again.
    fs::File::open(clone.join(name)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    git(clone, &["add", "--all"]);
    git(clone, &["commit", "-m", name]);
    git(clone, &["rev-parse", "HEAD"])
}

#[tokio::test]
async fn a_persons_commits_go_on_from_a_shallow_clone_with_settings_of_its_own() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("later.txt", "later\n")]);
    let task = stuck(&fleet, "echo theirs > work.txt").await;
    git(fleet.dir(), &["clone", "--depth=1", &format!("file://{}", fleet.remote.url()), "mine"]);
    let clone = fleet.dir().join("mine");
    let cli = fleet.cli.clone().in_dir(&clone);
    for (name, value) in [("diff.noprefix", "true"), ("color.ui", "always"), ("diff.external", "false")] {
        git(&clone, &["config", name, value]);
    }
    cli.refused(&["task", "resume", &task, "--from", "main"], 2, "no commit on top").await;
    cli.refused(&["task", "resume", &task, "--from", "nothing:such"], 3, "no branch, tag or commit").await;
    cli.refused(&["task", "resume", &task, "2", "--from", "HEAD"], 2, "one task").await;
    git(&clone, &["switch", "--orphan", "apart"]);
    commit(&clone, "fixed", b"");
    cli.refused(&["task", "resume", &task, "--from", "apart"], 2, "does not descend").await;

    git(&clone, &["switch", "main"]);
    cli.ok(&["task", "checkout", &task]).await;
    // More than one part of an upload, and not text.
    let noise: Vec<_> = (0..80_000).flat_map(|_| uuid::Uuid::new_v4().into_bytes()).collect();
    let mine = commit(&clone, "fixed", &noise);
    fs::write(clone.join("draft"), "").unwrap();
    let refs = git(&clone, &["for-each-ref"]);
    fleet.cli.ok(&["queue", "pause"]).await;
    let resumed = cli.run(&["--json", "task", "resume", &task, "--from", "HEAD"]).await;
    assert!(resumed.json()["head"] == mine && resumed.stderr.contains("uncommitted"), "{resumed:?}");
    assert_eq!(git(&clone, &["for-each-ref"]), refs);
    cli.refused(&["task", "resume", &task, "--from", "HEAD"], 6, "is queued").await;

    let patch = fleet.dir().join("patch");
    fs::write(&patch, cli.run(&["task", "diff", &task]).await.bytes).unwrap();
    git(&fleet.remote.clone, &["apply", patch.to_str().unwrap()]);
    assert!(fs::read(fleet.remote.clone.join("fixed")).unwrap() == noise);
    fleet.cli.ok(&["queue", "resume"]).await;
    let branch = fleet.delivered(&task).await;
    fleet.remote.git(&["merge-base", "--is-ancestor", &mine, &branch]);
    assert_eq!(fleet.remote.read(&branch, "work.txt"), "theirs");
}

#[tokio::test]
async fn in_another_project_the_name_is_looked_up_on_the_remote() {
    let fleet = Fleet::start().await;
    let task = stuck(&fleet, "touch work.txt").await;
    git(&fleet.remote.clone, &["switch", "-c", "help"]);
    let theirs = fleet.remote.commit(&[("fixed", "yes\n")]);
    git(fleet.dir(), &["init", "-b", "help", "unrelated"]);
    commit(&fleet.dir().join("unrelated"), "other", b"");

    let cli = fleet.cli.clone().in_dir(&fleet.dir().join("unrelated"));
    assert_eq!(cli.json(&["task", "resume", &task, "--from", "help"]).await["head"], theirs);
    assert!(!fleet.remote.files(&fleet.delivered(&task).await).contains(&"work.txt".to_owned()));
}

#[tokio::test]
async fn lfs_objects_that_the_remote_lacks_go_to_a_clone_and_come_back() {
    let fleet = Fleet::start().await;
    let clone = &fleet.remote.clone;
    git(clone, &["lfs", "install", "--local"]);
    fleet.remote.commit(&[(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")]);
    let task = stuck(&fleet, "echo theirs > theirs.bin").await;
    let cli = fleet.cli.clone().in_dir(clone);
    cli.ok(&["task", "checkout", &task]).await;
    assert_eq!(fs::read_to_string(clone.join("theirs.bin")).unwrap(), "theirs\n");
    let id = fleet.task(&task).await["lfs_objects"][0].as_str().unwrap().to_owned();
    assert_eq!(cli.ok(&["artifact", "get", &task, "lfs", &id]).await, "theirs\n");

    commit(clone, "mine.bin", b"mine\n");
    commit(clone, "fixed", b"");
    let (store, aside) = (clone.join(".git/lfs/objects"), clone.join(".git/aside"));
    fs::rename(&store, &aside).unwrap();
    cli.refused(&["task", "resume", &task, "--from", "HEAD"], 3, "need the LFS object").await;
    let _ = fs::remove_dir_all(&store);
    fs::rename(aside, store).unwrap();
    cli.ok(&["task", "resume", &task, "--from", "HEAD"]).await;
    let branch = fleet.delivered(&task).await;
    for name in ["mine", "theirs"] {
        let pointer = fleet.remote.read(&branch, &format!("{name}.bin"));
        let id = pointer.lines().find_map(|line| line.strip_prefix("oid sha256:")).unwrap();
        let object = fleet.remote.path.join(format!("lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]));
        assert_eq!(fs::read_to_string(object).unwrap(), format!("{name}\n"));
    }

    // From the remote, whose objects the scratch clone has to fetch.
    let second = stuck(&fleet, "touch other").await;
    let resumed = fleet.cli.json(&["task", "resume", &second, "--from", &branch]).await;
    assert_eq!(resumed["lfs_objects"].as_array().unwrap().len(), 2);
}
