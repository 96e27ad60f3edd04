//! A running agent's work is saved as it goes, and goes on elsewhere when its worker dies.

use longshore_harness::{Fleet, eventually};
use serde_json::Value;

/// Its workers take checkpoints all the time.
pub async fn fleet() -> Fleet {
    let fleet = Fleet::start()
        .env("LONGSHORE_WORKER_CHECKPOINT_INTERVAL", "50ms")
        .env("LONGSHORE_LOG", "info,longshore_worker::attempt::checkpoint=debug")
        .await;
    fleet.remote.commit(&[("a.txt", "one\n"), ("b.txt", "two\n"), (".gitignore", "*.log\nbuild/\n")]);
    fleet
}

/// A task whose first agent runs `first` and hangs, and whose second runs `then`. It is returned once a
/// checkpoint holds all that `first` did.
pub async fn checkpointed(fleet: &Fleet, first: &str, then: &str) -> String {
    let script = format!("if [ $LONGSHORE_ATTEMPT = 1 ]; then\n{first}\necho has edited; sleep 600; fi\n{then}");
    let number = fleet.enqueue(&script).await;
    fleet.logged(&number, "has edited").await;
    // One may have begun before the last edit.
    more_looks(fleet, 2).await;
    let is_sent = async || {
        let taken = fleet.workers[0].output();
        let newest = taken.rsplit_once("changed=true")?.1.split_once("commit=")?.1.split('"').nth(1)?.to_owned();
        (fleet.task(&number).await["checkpoint"]["commit"] == newest).then_some(())
    };
    eventually("the newest checkpoint to be saved", is_sent).await;
    number
}

/// Kills the first worker and starts another. Removing it spares the wait for its leases to expire.
pub async fn lose_worker(fleet: &mut Fleet) {
    fleet.workers[0].kill();
    eventually("the worker's removal", async || {
        (fleet.cli.run(&["worker", "remove", "w1", "--yes"]).await.code == 0).then_some(())
    })
    .await;
    fleet.worker("w2").join().await;
}

pub fn not_saved(task: &Value) -> Vec<&str> {
    task["not_saved"].as_array().unwrap().iter().map(|unsaved| unsaved["path"].as_str().unwrap()).collect()
}

fn count(fleet: &Fleet, text: &str) -> usize {
    fleet.workers[0].output().matches(text).count()
}

async fn more_looks(fleet: &Fleet, more: usize) {
    let wanted = count(fleet, "changed=") + more;
    eventually("checkpoints", async || (count(fleet, "changed=") >= wanted).then_some(())).await;
}

#[tokio::test]
async fn commits_and_edits_outlive_their_worker() {
    let mut fleet = fleet().await;
    let first = "echo 1 > x; git add x; git commit -qm First; echo ONE > a.txt; rm b.txt; ln -s a.txt link
        echo noise > debug.log; touch forced.log; git add --force forced.log; touch .git/index.lock";
    let number = checkpointed(&fleet, first, "test ! -e debug.log; git diff --quiet HEAD; touch second").await;

    lose_worker(&mut fleet).await;

    let branch = fleet.delivered(&number).await;
    let files = [".gitignore", "README.md", "a.txt", "forced.log", "link", "second", "x"];
    assert_eq!(fleet.remote.files(&branch), files);
    assert_eq!(fleet.remote.read(&branch, "a.txt"), "ONE");
    let subjects = fleet.remote.git(&["log", "--reverse", "--format=%s", &format!("main..{branch}")]);
    assert_eq!(subjects, "First\nRun the script\nRun the script");
}

#[tokio::test]
async fn a_checkpoint_leaves_the_tree_alone_and_unchanged_work_is_not_sent_again() {
    let fleet = fleet().await;
    let (measured, touched) = (fleet.gate("measured"), fleet.gate("touched"));
    let script = format!(
        "echo ONE > a.txt; git init -q inner; touch inner/file; mkfifo pipe; mkdir build
        state() {{ find . -printf '%p %m %C@\\n' | sort; }}; state > ~/before; echo has edited
        {}; state | cmp - ~/before
        touch a.txt; git status; date > build/output; echo has touched; {}",
        measured.wait(),
        touched.wait()
    );
    let number = fleet.enqueue(&script).await;
    fleet.logged(&number, "has edited").await;
    more_looks(&fleet, 3).await;
    let sent = count(&fleet, "changed=true");
    measured.open();
    fleet.logged(&number, "has touched").await;
    more_looks(&fleet, 3).await;

    assert_eq!(count(&fleet, "changed=true"), sent);
    let saved = fleet.task_when(&number, |task| not_saved(task) == ["inner/.git", "pipe"]).await;
    touched.open();
    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(task["head"], saved["checkpoint"]["commit"]);
    assert_eq!(not_saved(&task), ["inner/.git", "pipe"]);
}

#[tokio::test]
async fn checkpoints_succeed_while_files_appear_grow_and_vanish() {
    let fleet = fleet().await;
    let enough = fleet.gate("enough");
    let script = format!(
        "(while :; do mkdir -p d/e; for n in 1 2 3 4 5 6 7 8; do seq 9000 > d/e/$n; done; rm -r d; ln -s . d; rm d; done) & one=$!
        (while :; do seq 20000 > a.txt; : > a.txt; echo $((n += 1)) >> grows; git commit -qam $n --amend || :; done) >/dev/null 2>&1 &
        echo is churning; {}; kill $one $!",
        enough.wait()
    );
    let number = fleet.enqueue(&script).await;
    fleet.logged(&number, "is churning").await;
    eventually("ten checkpoints", async || (count(&fleet, "changed=true") >= 10).then_some(())).await;
    enough.open();

    fleet.delivered(&number).await;
    let log = fleet.logs(&number).await;
    assert!(!log.contains("checkpoint failed"), "{log}");
}

#[tokio::test]
async fn what_a_checkpoint_cannot_hold_is_named_and_the_rest_is_saved() {
    let mut fleet = fleet().await;
    let first = "git checkout -qb side; echo side > a.txt; git commit -qam Side
        git checkout -q -; echo ours > a.txt; git commit -qam Ours; git rebase side || true
        mkdir -p sub/.GIT; touch sub/.GIT/f sub/fine; truncate -s 1G core.dump
        echo 'bad.txt working-tree-encoding=UTF-16' > .gitattributes; echo odd > bad.txt
        printf '[submodule \"x\"]\\npath = x\\nurl = -x\\n' > .gitmodules";
    let number = checkpointed(&fleet, first, "grep -q '<<<<<<<' a.txt; echo both > a.txt").await;
    let named = [".git/rebase-merge", ".gitmodules", "bad.txt", "core.dump", "sub/.GIT/f"];
    fleet.task_when(&number, |task| not_saved(task) == named).await;

    lose_worker(&mut fleet).await;

    let files = fleet.remote.files(&fleet.delivered(&number).await);
    assert_eq!(files, [".gitattributes", ".gitignore", "README.md", "a.txt", "b.txt", "sub/fine"]);
}

#[tokio::test]
async fn a_checkpoint_that_fails_is_reported_once_and_harms_nothing() {
    let mut fleet = Fleet::start().workers(0).env("LONGSHORE_WORKER_CHECKPOINT_INTERVAL", "50ms").await;
    let (mended, enough, programs) = (fleet.gate("mended"), fleet.gate("enough"), fleet.dir().join("programs"));
    std::fs::create_dir(&programs).unwrap();
    let (tries, gates) = (fleet.dir().join("tries"), fleet.dir().join("gates"));
    let git = format!(
        "case \"$*\" in *'bundle create'*) [ -e {}/mended ] || {{ echo >> {}; echo no room >&2; exit 1; }};; esac; exec /usr/bin/git \"$@\"",
        gates.display(),
        tries.display()
    );
    crate::remotes::write_program(&programs.join("git"), &git);
    fleet.worker("w1").env("PATH", format!("{}:/usr/bin:/bin", programs.display())).join().await;

    let number = fleet.enqueue(&format!("touch edit; {}", enough.wait())).await;
    eventually("three tries", async || std::fs::read(&tries).ok().filter(|tries| tries.len() >= 3)).await;
    mended.open();
    fleet.task_when(&number, |task| task["checkpoint"]["commit"].is_string()).await;
    enough.open();

    fleet.delivered(&number).await;
    let log = fleet.logs(&number).await;
    assert_eq!((log.matches("a checkpoint failed").count(), log.contains("no room")), (1, true), "{log}");
}

#[tokio::test]
async fn what_is_ignored_is_what_git_ignores() {
    let fleet = fleet().await;
    let rules =
        "\u{feff}/top\r\n!keep.log\ndeep/**/x\nfolder/\nopen/*\n!open/in\n\\#hash\n{a,b}\n$cash\ntrail \n[0-9].n\n";
    fleet.remote.commit(&[("sub/.gitignore", rules), ("sub/inner/.gitignore", "!*.log\n")]);
    let script = r"for path in top inner/top keep.log other.log inner/other.log deep/x deep/1/2/x x folder/f inner/folder \
            open/in open/out build/keep.log '#hash' a '{a,b}' '$cash' trail 1.n x.n; do
            mkdir -p sub/$(dirname $path); touch sub/$path; done
        touch expected; git ls-files --cached --others --exclude-standard | sort > ~/list; cp ~/list expected";
    let branch = fleet.delivered(&fleet.enqueue(script).await).await;
    assert_eq!(fleet.remote.files(&branch).join("\n"), fleet.remote.read(&branch, "expected"));
}
