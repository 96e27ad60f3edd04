//! Turns the tree that an agent left into commits.
//!
//! Git reads the tree only in the sandbox, through a new git directory that has none of the agent's hooks,
//! settings or index flags. What comes out is a pack, which the attempt's store verifies.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use longshore_proto::v1::{ArtifactKind, FailureKind, Work};
use longshore_runtime::digest::MAX_ARTIFACT_BYTES;
use tokio::time::sleep;
use tracing::instrument;

use super::{
    Attempt,
    selection::{MAX_NEW_MIB, Selection, Survey, select},
    shell,
    start::Start,
    workspace::Workspace,
};
use crate::{
    adapter::Place,
    disk::{self, Scratch, blocking, open_regular},
    fault::Fault,
    git::{self, Borrower, Commit, Stamp},
    sandbox::Launch,
    worktree::{Kind, Manifest, TREE},
};

const GIT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Lists paths into files named as the fields of [`Survey`].
const SURVEY: &str = r#"set -e
git read-tree HEAD
git ls-files -z > "$GIT_DIR/tracked"
git ls-files -z --cached --ignored --exclude-standard > "$GIT_DIR/tracked_and_ignored"
git ls-files -z --others --exclude-standard > "$GIT_DIR/untracked"
if [ -n "$HISTORY" ]; then git --git-dir=.git -c core.fsmonitor=false ls-files -z; fi > "$GIT_DIR/staged"
"#;

/// Commits the selected paths on top of the agent's HEAD, and packs all that the start lacks.
const PACK: &str = r#"set -e
git update-index -z --force-remove --stdin < "$GIT_DIR/removed"
git update-index -z --add --replace --stdin < "$GIT_DIR/written"
tree=$(git write-tree)
parent=HEAD
if [ -n "$HISTORY" ]; then parent=$(git --git-dir=.git rev-parse --verify 'HEAD^{commit}'); fi
snapshot=$(git commit-tree -m snapshot -p "$parent" "$tree")
printf %s "$snapshot" > "$GIT_DIR/snapshot"
printf '%s\n^HEAD\n' "$snapshot" | git pack-objects --quiet --revs --stdout > "$GIT_DIR/pack"
"#;

/// Sets `work` if the tree differs from the start's. It may do so and still fail, where some files are left out.
#[instrument(name = "capture", skip_all)]
pub async fn keep_edits(
    attempt: &Attempt<'_>,
    start: &Start,
    workspace: &mut Workspace<'_>,
    stamp: &Stamp,
    work: &mut Option<Work>,
) -> Result<(), Fault> {
    let (root, prepared) = (workspace.root(), workspace.prepared.clone());
    let now = Arc::new(workspace.slot().lend(blocking(move || make_plain(&root, &prepared))).await?);
    let has_history = now.get(&Path::new(TREE).join(".git").join(Borrower::MARK)).is_some();

    let mut capture = Capture { attempt, start, workspace, now, stamp };
    let mut captured = capture.run(has_history).await;
    if has_history && let Err(error) = &captured {
        attempt.log.note(format!("the agent's own commits cannot be used, so its edits become one: {error:#}")).await;
        captured = capture.run(false).await;
    }
    let (head, oversized) = captured.context("cannot commit the agent's edits")?;
    if let Some(head) = head {
        *work = Some(upload(attempt, start, &head).await?);
        attempt.log.note(format!("kept the edits as commit {}", head.short())).await;
    }
    let Some(largest) = oversized.last() else { return Ok(()) };
    let count = oversized.len();
    Err(too_large(format!(
        "the new files are over {MAX_NEW_MIB} MiB in all: {count} not kept, the largest being {largest:?}"
    )))
}

struct Capture<'a, 'b> {
    attempt: &'a Attempt<'a>,
    start: &'a Start,
    workspace: &'a mut Workspace<'b>,
    now: Arc<Manifest>,
    stamp: &'a Stamp,
}

impl Capture<'_, '_> {
    /// With `history`, the agent's own commits are kept. Answers with the new head and the files left out.
    async fn run(&mut self, history: bool) -> anyhow::Result<(Option<Commit>, Vec<PathBuf>)> {
        let scratch = Scratch::under(self.start.folder.path());
        let directory = self.attempt.worker.sandbox.place(scratch.path().to_owned(), "capture");
        let mut borrower = self.workspace.borrower.clone();
        borrower.borrows.extend(history.then(|| self.workspace.tree.inside.join(".git/objects")));
        let host = directory.host.clone();
        blocking(move || borrower.write(&host, &[])).await?;

        self.git(SURVEY, &directory, history).await?;
        let (host, before, now) = (directory.host.clone(), self.workspace.prepared.clone(), self.now.clone());
        let setup_output = self.workspace.setup_output.clone();
        let Selection { written, removed, oversized, passed_over } =
            blocking(move || choose(&host, &before, &now, &setup_output)).await?;
        for path in passed_over {
            self.attempt
                .log
                .note(format!("changes in {path:?}, which the set-up made, are not kept without `git add --force`"))
                .await;
        }
        if written.is_empty() && removed.is_empty() {
            return Ok((None, oversized));
        }

        // The agent's own commits may hold the files that are left out.
        self.git(PACK, &directory, history && oversized.is_empty()).await?;
        let open = move |name| open_regular(&directory.host.join(name));
        let (snapshot, pack) =
            blocking(move || anyhow::Ok((io::read_to_string(open("snapshot")?)?, open("pack")?))).await?;
        self.start.store.receive(pack).await?;
        Ok((self.start.store.restate(&self.start.commit, &Commit::parse(&snapshot)?, self.stamp).await?, oversized))
    }

    /// It has neither the private HOME nor the repo's variables, where git would find settings.
    async fn git(&mut self, script: &str, directory: &Place, history: bool) -> anyhow::Result<()> {
        let tree = &self.workspace.tree;
        let mut launch = Launch {
            directory: tree.inside.clone(),
            read_only: vec![self.workspace.objects.clone(), tree.clone()],
            writable: vec![directory.clone()],
            ..Launch::default()
        };
        launch.set([("GIT_DIR", &directory.inside), ("GIT_WORK_TREE", &tree.inside)]);
        launch.set([("HISTORY", if history { "yes" } else { "" }), ("LC_ALL", "C")]);

        let transient = self.attempt.worker.transient.clone();
        let errors = blocking(|| tempfile::tempfile_in(transient)).await?;
        let stdio = [Stdio::null(), Stdio::null(), errors.try_clone()?.into()];
        let process = self.attempt.worker.sandbox.spawn(shell::script(script, launch), stdio).await?;
        let (status, late) = process.supervise(async {}, sleep(GIT_TIMEOUT)).await?;
        if late.is_some() {
            bail!("git did not finish in {}", humantime::format_duration(GIT_TIMEOUT));
        }
        if !status.success() {
            let said = blocking(move || disk::read_part(&errors, 0, errors.metadata()?.len())).await?;
            bail!("git failed ({status}): {}", String::from_utf8_lossy(&said));
        }
        Ok(())
    }
}

/// Removes what git would stop at: a FIFO, which it waits on, and the git directory of a repository that
/// the agent made within the tree, whose files it would leave out.
fn make_plain(root: &Path, prepared: &Manifest) -> io::Result<Manifest> {
    let found = Manifest::scan(root)?;
    let nested =
        |path: &Path| path.ends_with(".git") && path.parent() != Some(Path::new(TREE)) && prepared.get(path).is_none();
    for (path, entry) in found.unlike(prepared).filter(|(path, _)| path.starts_with(TREE)) {
        if entry.kind == Kind::Special || nested(&path) {
            disk::remove(&root.join(path))?;
        }
    }
    found.rescan(root)
}

/// Reads the survey in `directory`, and writes the lists that [`PACK`] reads.
fn choose(directory: &Path, before: &Manifest, now: &Manifest, setup_output: &[PathBuf]) -> io::Result<Selection> {
    let read = |name| {
        let mut list = Vec::new();
        open_regular(&directory.join(name))?.read_to_end(&mut list).map(|_| list)
    };
    let lists = [read("tracked")?, read("tracked_and_ignored")?, read("untracked")?, read("staged")?];
    let [tracked, tracked_and_ignored, untracked, staged] = lists.each_ref().map(|list| git::paths(list).collect());
    let selection = select(&Survey { tracked, tracked_and_ignored, untracked, staged }, before, now, setup_output);
    for (name, paths) in [("written", &selection.written), ("removed", &selection.removed)] {
        let list: Vec<_> = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect();
        File::create_new(directory.join(name))?.write_all(&list.concat())?;
    }
    Ok(selection)
}

async fn upload(attempt: &Attempt<'_>, start: &Start, head: &Commit) -> Result<Work, Fault> {
    let base = &start.base.commit;
    let (bundle, diff) = tokio::try_join!(start.store.bundle(base, head), start.store.diff(base, head))?;
    let size = |file: &File| file.metadata().map(|metadata| metadata.len());
    let (bundle_size, diff_size) = (size(&bundle)?, size(&diff)?);
    if bundle_size.max(diff_size) > MAX_ARTIFACT_BYTES {
        return Err(too_large(
            "the task's commits or their diff are over 256 MiB, so these edits are not kept".to_owned(),
        ));
    }
    let send = |kind, file| attempt.parcel.add(kind, "", file);
    let (bundle_sha256, diff_sha256) =
        tokio::try_join!(send(ArtifactKind::Bundle, bundle), send(ArtifactKind::Diff, diff))?;
    Ok(Work { commit: head.to_string(), bundle_sha256, diff_sha256, empty: diff_size == 0, lfs_objects: vec![] })
}

fn too_large(message: String) -> Fault {
    Fault::new(FailureKind::AgentFailed, message).hint("add build output and data to the repo's .gitignore")
}
