//! What set-up, agents and checks can see and leave behind, with bubblewrap and without.

use std::{
    fs::{self, File},
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use longshore_harness::{Fleet, Process, binary, eventually, is_root};

use crate::delivery::attempts;

const NOBODY: u32 = 65534;

/// A lock that a script's detached grandchild holds, and so tells whether that process lives.
struct Straggler(PathBuf);

impl Straggler {
    fn new(fleet: &Fleet) -> Self {
        let path = fleet.dir().join("gates/straggler");
        fs::write(&path, "").unwrap();
        Self(path)
    }

    /// It leaves its session, ignores SIGTERM and keeps the script's stdout open.
    fn start(&self) -> String {
        let lock = self.0.display();
        format!(
            "(trap '' TERM HUP; exec 9< {lock}; flock 9; setsid sleep 600 &)
            if flock -n {lock} true; then exit 1; fi; echo left a straggler"
        )
    }

    fn lives(&self) -> bool {
        File::open(&self.0).unwrap().try_lock().is_err()
    }
}

pub async fn fleets_with_and_without_a_sandbox() -> [Fleet; 2] {
    let mut unconfined = Fleet::start().workers(0).await;
    unconfined.set_repo(&["--allow-unsandboxed"]).await;
    unconfined.worker("w1").args(&["--sandbox", "none"]).join().await;
    [Fleet::start().await, unconfined]
}

fn write(path: &Path, contents: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Runs `script` as the set-up, the agent and a check, all of which must pass.
async fn assert_holds_everywhere(fleet: &Fleet, script: &str) {
    let script = format!("set -ex\n{script}");
    fleet.set_repo(&["--setup", &script, "--check", &format!("holds={script}")]).await;
    let task = fleet.finished(&fleet.enqueue(&format!("{script}\necho x > edit")).await, "delivered").await;
    assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
}

#[tokio::test]
async fn a_program_sees_no_file_process_or_variable_of_the_workers() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.set_repo(&["--env", "FROM_REPO=it's here", "--env", "LD_BIND_NOW=1"]).await;
    fleet.worker("w1").env("DATABASE_URL", "leaked").env("SSH_AUTH_SOCK", "leaked").join().await;
    let resolver = fs::read("/etc/resolv.conf").unwrap_or_default().len();
    let hidden = ["w1", "w1-home", "server", "app"].map(|name| fleet.dir().join(name).display().to_string());
    let script = format!(
        r#"for path in {} /etc/shadow /etc/gitconfig; do test ! -e $path; done
        for path in / /usr /etc {}/gates /longshore/objects /proc/sys/kernel/hostname; do test ! -w $path; done
        test "$(id -un)" = longshore; test $(id -u) != 0; grep -q '^CapEff:\s0*$' /proc/self/status
        test $(ls -d /proc/[0-9]* | wc -l) -lt 10
        test -z "$(env | grep -e 'lea[k]ed' -e LONGSHORE_WORKE[R] -e LONGSHORE_HOM[E])"
        test "$FROM_REPO $LD_BIND_NOW" = "it's here 1"
        getent hosts localhost; test $(cat /etc/resolv.conf | wc -c) = {resolver}; touch ~/file /tmp/file"#,
        hidden.join(" "),
        fleet.dir().display()
    );
    assert_holds_everywhere(&fleet, &script).await;
}

#[tokio::test]
async fn toolchains_under_the_home_folder_work_and_its_secrets_stay_out() {
    let mut fleet = Fleet::start().workers(0).await;
    let home = fleet.dir().join("w1-home");
    write(&home.join(".cargo/bin/rustup"), "#!/bin/sh\ncat $RUSTUP_HOME/version");
    write(&home.join(".rustup/version"), "stable");
    write(&home.join(".local/share/tool/bin/tool"), "#!/bin/sh\ncat $(dirname $(readlink -f $0))/../lib/data");
    write(&home.join(".local/share/tool/lib/data"), "found");
    write(&home.join("node/include/node/node.h"), "");
    write(&home.join("node/bin/node"), "");
    fs::create_dir(home.join(".local/bin")).unwrap();
    symlink("../share/tool/bin/tool", home.join(".local/bin/tool")).unwrap();
    for secret in [".cargo/credentials.toml", ".local/share/keyring", ".ssh/id", "node/etc/npmrc", ".netrc"] {
        write(&home.join(secret), "hunter2");
    }
    let path = format!("{0}/.cargo/bin:{0}/.local/bin:{0}/node/bin:{0}:.:/usr/bin:/bin", home.display());
    fleet.worker("w1").env("PATH", path).join().await;

    let home = home.display();
    let script = format!(
        r#"test "$(rustup) $(tool)" = "stable found"; test ! -w {home}/.cargo/bin; test -z "$(grep -rl hunter2 {home})""#
    );
    assert_holds_everywhere(&fleet, &script).await;
}

#[tokio::test]
async fn a_mount_around_the_workers_folder_does_not_show_it() {
    let mut fleet = Fleet::start().workers(0).await;
    let around = fleet.dir().display().to_string();
    fleet.worker("w1").args(&["--mount", &around]).join().await;
    assert_holds_everywhere(&fleet, &format!(r#"test -d {around}/app; test -z "$(ls -A {around}/w1)""#)).await;
}

#[tokio::test]
async fn no_process_outlives_its_program() {
    for fleet in fleets_with_and_without_a_sandbox().await {
        let straggler = Straggler::new(&fleet);
        // Each of them waits for the lock, so it passes only once the straggler before it is dead.
        assert_holds_everywhere(&fleet, &straggler.start()).await;
        assert!(!straggler.lives());
    }
}

#[tokio::test]
async fn a_cancel_ends_every_process_of_the_agent() {
    for fleet in fleets_with_and_without_a_sandbox().await {
        let straggler = Straggler::new(&fleet);
        let number = fleet.enqueue(&format!("{}; trap '' TERM; sleep 600", straggler.start())).await;
        fleet.logged(&number, "left a straggler").await;
        assert!(straggler.lives());

        fleet.cli.ok(&["--yes", "task", "cancel", &number]).await;
        fleet.logged(&number, "the attempt was stopped").await;
        assert!(!straggler.lives());
    }
}

#[tokio::test]
async fn a_sandbox_dies_with_its_worker() {
    let mut fleet = Fleet::start().await;
    let straggler = Straggler::new(&fleet);
    fleet.logged(&fleet.enqueue(&format!("{}; sleep 600", straggler.start())).await, "left a straggler").await;
    fleet.workers[0].kill();
    eventually("the straggler's death", async || (!straggler.lives()).then_some(())).await;
}

#[tokio::test]
async fn a_worker_without_a_sandbox_serves_only_repos_that_allow_it() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").args(&["--sandbox", "none"]).env("DATABASE_URL", "leaked").join().await;
    let workers_home = fleet.dir().join("w1-home");
    let script = format!(r#"test -z "$DATABASE_URL"; test ~ != {}; echo x > edit"#, workers_home.display());
    let number = fleet.enqueue(&script).await;
    let explained = fleet.cli.json(&["task", "explain", &number]).await;
    assert!(explained["workers"][0]["obstacle"].as_str().unwrap().contains("sandbox"), "{explained:#}");

    fleet.set_repo(&["--allow-unsandboxed"]).await;
    assert_eq!(attempts(&fleet.finished(&number, "delivered").await)[0], "author: done");
}

#[tokio::test]
async fn a_worker_whose_bubblewrap_is_missing_or_fails_says_what_to_do_and_keeps_its_token() {
    let fleet = Fleet::start().workers(0).await;
    let (bin, dir, token) = (fleet.dir().join("bin"), fleet.worker_dir("w1"), fleet.token("worker", "w1").await);
    fs::create_dir(&bin).unwrap();
    symlink("/usr/bin/git", bin.join("git")).unwrap();
    let (cli, args) =
        (fleet.cli.clone().env("PATH", &bin), ["worker", "run", "--join", &token, "--dir", dir.to_str().unwrap()]);

    let missing = cli.refused(&args, 1, "bubblewrap (bwrap) is not on the worker's PATH").await;
    // A shell takes none of bubblewrap's flags, and says so.
    symlink("/bin/sh", bin.join("bwrap")).unwrap();
    let failing = cli.refused(&args, 1, "bubblewrap cannot run here: ").await;

    assert!([missing, failing].iter().all(|error| error["hint"].as_str().unwrap().contains("--sandbox none")));
    assert!(!dir.join("credentials.json").exists());
}

#[tokio::test]
async fn an_ordinary_user_runs_a_worker_and_recycles_what_an_agent_locked() {
    let mut fleet = Fleet::start().workers(0).await;
    let planned = fleet.worker("w1").args(&["--slots", "1"]).command().await;
    let mut command = Command::new(binary());
    if is_root() {
        // The build's own folder may be closed to other users.
        let copy = fleet.dir().join("longshore");
        assert!(Command::new("cp").arg(binary()).arg(&copy).status().unwrap().success());
        write(&fleet.dir().join("w1-home/.gitconfig"), "[safe]\ndirectory = *\n");
        fs::create_dir(fleet.worker_dir("w1")).unwrap();
        let opened = [fleet.worker_dir("w1"), fleet.remote.path.clone()];
        assert!(Command::new("chmod").args(["-R", "a+rwX"]).args(opened).status().unwrap().success());
        fs::set_permissions(fleet.dir(), fs::Permissions::from_mode(0o755)).unwrap();
        command = Command::new(copy);
        command.uid(NOBODY).gid(NOBODY);
    }
    let variables = planned.get_envs().filter_map(|(name, value)| Some((name, value?)));
    command.args(planned.get_args()).env_clear().envs(variables).current_dir("/");
    let worker = Process::spawn(&mut command, &fleet.dir().join("w1.log"));
    fleet.workers.push(worker);

    fleet
        .set_repo(&[
            "--setup",
            "mkdir -p ~/mod/a; touch ~/mod/a/b; chmod -R a-w ~/mod",
            "--check",
            "any=test -e ~/mod/a/b",
        ])
        .await;
    for _ in 0..2 {
        let script = "test -e ~/mod/a/b; mkdir locked; touch locked/file; chmod 0 locked/file locked README.md ~/mod .";
        let task = fleet.finished(&fleet.enqueue(script).await, "delivered").await;
        assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
        assert_eq!(fleet.remote.files(task["branch"].as_str().unwrap()), ["README.md", "locked/file"]);
    }
    assert!(!fleet.workers[0].output().contains("WARN"), "{}", fleet.workers[0].output());
}

#[tokio::test]
async fn a_checkout_on_the_path_lends_its_programs_but_not_its_history_or_its_env_file() {
    let mut fleet = Fleet::start().workers(0).await;
    let tools = longshore_harness::Remote::new(&fleet.dir().join("tools"));
    tools.commit(&[(".env", "PASSWORD=canary"), ("helper.sh", "echo helped")]);
    let tools = tools.clone.display();
    fleet.worker("w1").env("PATH", format!("{tools}:/usr/bin:/bin")).join().await;
    let branch = fleet
        .delivered(&fleet.enqueue(&format!("(sh {tools}/helper.sh; cat {tools}/.env; ls {tools}/.git) > seen")).await)
        .await;
    assert_eq!(fleet.remote.read(&branch, "seen"), "helped");
}
