//! A repo's own credentials for a remote that demands them.

use std::fs;

use longshore_harness::{Fleet, GitServer, Remote, git};

use super::{CORE, TOKEN, assert_nowhere, files_with, set, uses};
use crate::{
    lfs::use_lfs,
    remotes::{stopped_by, write_program},
};

async fn behind_a_login(fleet: &Fleet) -> GitServer {
    let server = GitServer::start(fleet.dir(), &format!("x-access-token:{TOKEN}")).await;
    set(fleet, &["forge"], &format!("{TOKEN}\n")).await;
    fleet.set_repo(&["--url", &server.url(&fleet.remote.path), "--git-secret", "forge"]).await;
    server
}

fn add_submodule(fleet: &Fleet, url: impl FnOnce(&Remote) -> String) {
    let (lib, clone) = (Remote::new(&fleet.dir().join("lib")), &fleet.remote.clone);
    git(clone, &["-c", "protocol.file.allow=always", "submodule", "add", "-q", lib.url(), "lib"]);
    git(clone, &["config", "--file", ".gitmodules", "submodule.lib.url", &url(&lib)]);
    fleet.remote.commit(&[]);
}

#[tokio::test]
async fn a_token_fetches_and_pushes_with_lfs_and_submodules_and_stays_nowhere() {
    let fleet = Fleet::start().await;
    let home = fleet.dir().join("w1-home");
    fs::write(home.join(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
    let server = behind_a_login(&fleet).await;
    use_lfs(&fleet.remote);
    add_submodule(&fleet, |_| "../../lib/remote.git".into());

    let script = "grep -qx 'first logo' logo.psd; test -e lib/README.md; echo icon > icon.psd
        { env; git config --list; } | tr a-z A-Z";
    let task = fleet.enqueue(script).await;
    let id = fleet.finished(&task, "delivered").await["lfs_objects"][0].as_str().unwrap().to_owned();

    assert!(fleet.remote.path.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(&id).exists());
    assert_eq!(uses(&fleet, &task).await, ["secret forge for git in attempt 1", "secret forge for git in attempt 2"]);
    assert!(!fleet.logs(&task).await.contains(&CORE.to_uppercase()));
    assert_nowhere(&fleet, &task, CORE).await;
    assert_eq!([fleet.worker_dir("w1"), home].map(|folder| files_with(&folder, CORE)), [[""; 0]; 2]);

    // What one repo's token fetched is not there for a repo without it.
    let base = fleet.remote.git(&["rev-parse", "main"]);
    fleet.cli.ok(&["repo", "add", "twin", "--url", &server.url(&fleet.remote.path), "--agent", "script"]).await;
    let twin = fleet.enqueue_with("echo has run", &["--repo", "twin", "--base-commit", &base]).await;
    stopped_by(&fleet, &twin, "cannot reach the remote").await;
    assert!(!fleet.logs(&twin).await.contains("has run"));
}

#[tokio::test]
async fn a_token_that_is_gone_at_the_push_waits_for_a_person_and_the_new_one_is_used() {
    let fleet = Fleet::start().await;
    let (server, gate) = (behind_a_login(&fleet).await, fleet.gate("rotated"));
    fleet.set_repo(&["--git-username", "robot"]).await;
    server.set_login(&format!("robot:{TOKEN}"));
    let task = fleet.enqueue(&format!("echo has begun; {}; touch a", gate.wait())).await;
    fleet.logged(&task, "has begun").await;
    server.set_login("robot:the second token");
    set(&fleet, &["forge", "--ref", "env:NOT_THERE"], "").await;
    gate.open();

    assert_eq!(stopped_by(&fleet, &task, "cannot resolve env:NOT_THERE").await["state"], "needs_input");
    set(&fleet, &["forge"], "the second token").await;
    fleet.cli.ok(&["answer", &task, "retry"]).await;
    fleet.delivered(&task).await;
}

#[tokio::test]
async fn neither_a_submodule_nor_an_lfs_server_nor_a_redirect_takes_the_token_elsewhere() {
    let fleet = Fleet::start().await;
    let (server, other) = (behind_a_login(&fleet).await, GitServer::start(fleet.dir(), "other:login").await);
    let fails = async |cause| drop(stopped_by(&fleet, &fleet.enqueue("touch a").await, cause).await);
    let asked = || other.offered().len();

    add_submodule(&fleet, |lib| other.url(&lib.path));
    fails("cannot check out the submodule").await;
    let before = asked();
    use_lfs(&fleet.remote);
    let elsewhere = format!("[lfs]\nurl = {}/info/lfs\n", other.url(&fleet.remote.path));
    git(&fleet.remote.clone, &["config", "lfs.url", &format!("file://{}", fleet.remote.url())]);
    fleet.remote.commit(&[(".lfsconfig", &elsewhere)]);
    fails("cannot fetch LFS objects").await;
    assert!(0 < before && before < asked());
    server.move_to(&other);
    fails("307").await;

    assert!(other.offered().iter().all(String::is_empty), "{:?}", other.offered());
}

#[tokio::test]
async fn ssh_has_the_key_in_a_private_file_for_as_long_as_it_runs() {
    let mut fleet = Fleet::start().workers(0).await;
    let key = format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{CORE}1Of2A3Key\n-----END OPENSSH PRIVATE KEY-----\n");
    let (expected, ssh) = (fleet.dir().join("key"), fleet.dir().join("ssh"));
    fs::write(&expected, &key).unwrap();
    let script = format!(
        r#"[ "$1 $(stat -c %a "$2")" = '-i 600' ] && cmp -s "$2" {} || {{ echo Permission denied >&2; exit 255; }}
        for last; do :; done; exec sh -c "$last""#,
        expected.display()
    );
    write_program(&ssh, &script);
    fleet.worker("w1").env("GIT_SSH_COMMAND", &ssh).join().await;
    set(&fleet, &["deploy"], "a token and no key").await;
    fleet.set_repo(&["--url", &format!("git@localhost:{}", fleet.remote.url()), "--git-secret", "deploy"]).await;
    let task = fleet.enqueue("touch a").await;
    stopped_by(&fleet, &task, "needs a private key").await;

    set(&fleet, &["deploy"], &key.replace('\n', "\r\n")).await;
    fleet.cli.ok(&["answer", &task, "retry"]).await;
    fleet.delivered(&task).await;
    assert_eq!(files_with(&fleet.worker_dir("w1"), CORE), [""; 0]);
}
