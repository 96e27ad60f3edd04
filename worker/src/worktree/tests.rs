//! A slot is driven through random commits, set-ups and vandalism, and compared each time with a new checkout.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use tempfile::TempDir;
use tokio::time::Instant;

use super::*;
use crate::{
    disk::Scratch,
    git::{Commit, Mirror, Store},
};

/// Each is one commit on the last.
const HISTORY: [&str; 7] = [
    "mkdir -p src/deep docs; for f in lock config src/a src/deep/b docs/c; do echo 1 > $f; done",
    "echo 2 > src/a; chmod +x src/deep/b",
    "rm -r src/deep; echo 3 > src/deep; ln -s /nowhere link",
    "rm src/deep link; mkdir link; echo 4 > link/d",
    "rm -r docs; ln -s src docs",
    "echo 5 > config",
    "echo 6 > lock",
];

/// What each does depends on no file that it leaves alone, but for `lock`.
const SETUPS: [&str; 3] = [
    "mkdir -p deps/x ../home/.cache; cat lock > deps/x/y; echo h > ../home/.cache/z; ln -s x/y deps/link",
    "echo more >> config; cat lock > src/generated; rm -rf docs",
    "if [ ! -L docs ]; then echo built > docs/built; fi",
];

const VANDALS: [&str; 8] = [
    "true",
    "echo 9 > src/a; touch -r lock src/a; echo secret > ../home/.profile",
    "rm -rf src; ln -s .. src",
    "chmod 0 src lock; mkfifo fifo",
    "mkdir -p deps/x .git/hooks; echo 9 > deps/x/y; echo 9 > deps/new",
    "ls -A | xargs rm -rf; rm -rf ../home/.cache",
    "mv config config.old; ln lock config; chmod 777 .",
    "mv src moved; mkdir src; mkdir -p empty/folder",
];

fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn contents(root: &Path) -> BTreeMap<PathBuf, String> {
    let describe = |path: PathBuf, kind, mode| match kind {
        Kind::File => format!("{mode:o} {}", fs::read_to_string(path).unwrap()),
        Kind::Link => format!("-> {}", fs::read_link(path).unwrap().display()),
        _ => format!("{mode:o} {kind:?}"),
    };
    let manifest = Manifest::scan(root).unwrap();
    manifest.entries().map(|(path, entry)| (path.clone(), describe(root.join(path), entry.kind, entry.mode))).collect()
}

fn layout(commit: &Commit) -> Arc<Layout> {
    Arc::new(Layout { commit: commit.clone(), submodules: Vec::new(), lacks_lfs_objects: false })
}

struct Rig {
    folder: TempDir,
    store: Store,
    commits: Vec<Commit>,
    setups: Setups,
}

impl Rig {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        shell(folder.path(), "git init -q remote");
        let remote = folder.path().join("remote");
        let commit = "git add -A; git -c user.name=T -c user.email=t@example.test commit -qm c; git rev-parse HEAD";
        let commits = HISTORY.map(|step| Commit::parse(shell(&remote, &format!("{step}; {commit}")).trim()).unwrap());
        let mirror = Mirror::new(folder.path(), remote.to_str().unwrap(), "");
        let (_, base) = mirror.tip(None, Instant::now(), &()).await.unwrap();
        let store = Store::create(folder.path().join("store"), mirror.directory(), base).await.unwrap();
        Self { folder, store, commits: commits.into(), setups: Setups::new(8) }
    }

    /// Answers whether an earlier result was reused.
    async fn prepare(&self, slot: &mut Slot, commit: &Commit, setup: Option<&str>) -> bool {
        let Some(command) = setup else {
            slot.reset(self.store.directory(), &layout(commit), None).await.unwrap();
            return false;
        };
        let recipe = Recipe {
            scope: String::new(),
            command: command.into(),
            env: BTreeMap::new(),
            keys: vec!["./lock".into()],
            tree: "/".into(),
        };
        let found = self.setups.find(&recipe, &self.store, commit).await.unwrap();
        let reused = found.is_some();
        slot.reset(self.store.directory(), &layout(commit), found).await.unwrap();
        if !reused {
            shell(&slot.root().join(TREE), command);
            let (after, files) = (Manifest::scan(&slot.root()).unwrap(), Scratch::under(self.folder.path()));
            let result = SetupResult::save(recipe, layout(commit), files, &slot.root(), slot.trusted(), &after);
            let result = Arc::new(result.unwrap());
            self.setups.keep(result.clone()).await;
            slot.adopt(result, Arc::new(after));
        }
        reused
    }

    fn expected(&self, commit: &Commit, setup: Option<&str>) -> BTreeMap<PathBuf, String> {
        let checkout = format!("git clone -qn remote new/tree; cd new/tree; git checkout -q {commit}; rm -rf .git");
        shell(self.folder.path(), &format!("rm -rf new; mkdir -p new/home; {checkout}; {}", setup.unwrap_or("true")));
        contents(&self.folder.path().join("new"))
    }
}

#[tokio::test]
async fn a_recycled_slot_is_always_as_a_new_checkout_would_be() {
    let rig = Rig::new().await;
    let mut slot = Slot::new(rig.folder.path());
    let mut random = fastrand::Rng::with_seed(1);
    let (mut story, mut reuses) = (Vec::new(), 0);
    let mut expected = BTreeMap::new();
    let mut setup = None;
    for _ in 0..300 {
        let number = random.usize(..HISTORY.len());
        let commit = &rig.commits[number];
        // The last set-up looks at `docs`, which is no key, so it is right only where `docs` is a folder.
        if random.bool() || number > 3 {
            setup = SETUPS[..if number > 3 { 2 } else { 3 }].get(random.usize(..4)).copied();
        }
        story.push(format!("commit {number} with {setup:?}"));
        reuses += usize::from(rig.prepare(&mut slot, commit, setup).await);
        let expected = expected.entry((number, setup)).or_insert_with(|| rig.expected(commit, setup));
        assert_eq!(contents(&slot.root()), *expected, "{:#?}", &story[story.len().saturating_sub(6)..]);

        let (tree, vandal) = (slot.root().join(TREE), VANDALS[random.usize(..VANDALS.len())]);
        slot.lend(async { anyhow::Ok(shell(&tree, vandal)) }).await.unwrap();
        story.push(vandal.to_owned());
        if random.bool() {
            slot.tidy(rig.store.directory(), &layout(&rig.commits[random.usize(..HISTORY.len())])).await.unwrap();
            story.push("tidy".to_owned());
        }
    }
    assert!(reuses > 100, "only {reuses} set-ups were reused");
}

#[tokio::test]
async fn a_look_at_the_remote_serves_only_tasks_that_came_before_it() {
    let rig = Rig::new().await;
    let remote = rig.folder.path().join("remote");
    let mirror = Mirror::new(rig.folder.path(), remote.to_str().unwrap(), "");
    let tip = async |since| mirror.tip(None, since, &()).await.unwrap().1.commit.clone();
    let early = Instant::now();
    assert_eq!(tip(early).await, rig.commits[6]);

    shell(&remote, "git reset -q --hard HEAD~");

    assert_eq!(tip(early).await, rig.commits[6]);
    assert_eq!(tip(Instant::now()).await, rig.commits[5]);
}

#[tokio::test]
async fn a_look_for_a_named_branch_does_not_serve_one_for_the_default() {
    let rig = Rig::new().await;
    let remote = rig.folder.path().join("remote");
    shell(&remote, "git branch older HEAD~");
    let mirror = Mirror::new(rig.folder.path(), remote.to_str().unwrap(), "");
    let (older, early) = (crate::git::Branch::parse("older").unwrap(), Instant::now());
    assert_eq!(mirror.tip(Some(&older), early, &()).await.unwrap().1.commit, rig.commits[5]);
    assert_eq!(mirror.tip(None, early, &()).await.unwrap().1.commit, rig.commits[6]);
}

#[tokio::test]
async fn a_base_that_cannot_exist_does_not_spoil_a_new_mirror() {
    let rig = Rig::new().await;
    let mirror =
        Mirror::new(&rig.folder.path().join("mirrors"), rig.folder.path().join("remote").to_str().unwrap(), "");
    assert!(mirror.pinned(&Commit::parse(&"a".repeat(64)).unwrap(), None, Instant::now(), &()).await.is_err());
    assert_eq!(mirror.tip(None, Instant::now(), &()).await.unwrap().1.commit, rig.commits[6]);
}

#[tokio::test]
async fn files_that_nobody_touched_are_not_written_again() {
    let rig = Rig::new().await;
    let mut slot = Slot::new(rig.folder.path());
    rig.prepare(&mut slot, &rig.commits[0], Some(SETUPS[0])).await;
    let (before, tree) = (slot.trusted().clone(), slot.root().join(TREE));
    slot.lend(async { anyhow::Ok(shell(&tree, "echo 9 > docs/c; echo 9 > deps/new")) }).await.unwrap();

    assert!(rig.prepare(&mut slot, &rig.commits[1], Some(SETUPS[0])).await);

    let now = Manifest::scan(&slot.root()).unwrap();
    let mut written: Vec<_> = now.unlike(&before).map(|(path, _)| path).collect();
    written.retain(|path| slot.root().join(path).is_file());
    written.sort();
    assert_eq!(written, ["tree/docs/c", "tree/src/a", "tree/src/deep/b"].map(PathBuf::from));
}

#[tokio::test]
async fn a_source_is_younger_than_what_the_set_up_built_from_another_version_of_it() {
    let rig = Rig::new().await;
    let (mut waiting, mut builder) = (Slot::new(rig.folder.path()), Slot::new(rig.folder.path()));
    rig.prepare(&mut waiting, &rig.commits[1], None).await;
    rig.prepare(&mut builder, &rig.commits[0], Some("cp src/a built")).await;

    assert!(rig.prepare(&mut waiting, &rig.commits[1], Some("cp src/a built")).await);

    let modified = |path| fs::metadata(waiting.root().join(path)).unwrap().modified().unwrap();
    assert!(modified("tree/src/a") > modified("tree/built"));
}
