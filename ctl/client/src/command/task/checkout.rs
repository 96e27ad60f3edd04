//! `task checkout`.

use std::{ffi::OsStr, io::Write};

use clap::Args;
use longshore_proto::v1::{ArtifactKind, GetArtifactRequest, Task};
use longshore_runtime::problem::Problem;
use serde_json::json;

use super::{Which, lfs, open};
use crate::{
    Result,
    checkout::{Checkout, Untracked},
    command::{resource, transfer},
    editor::FolderEditor,
    link::Link,
    output::{Output, Progress, task as show, text},
};

#[derive(Args)]
pub struct CheckoutTask {
    #[command(flatten)]
    which: Which,
    /// The local branch to make [default: the task's]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Make the branch, but stay on the present one
    #[arg(long)]
    no_switch: bool,
    /// Open the work in an editor. If this checkout stays on its own branch, the work gets a worktree beside it
    /// [default: VISUAL, EDITOR, or else code, cursor, zed, idea or subl]
    #[arg(long, value_name = "EDITOR", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    open: Option<String>,
}

impl CheckoutTask {
    pub async fn run(self, output: &Output, link: &Link) -> Result<()> {
        let editor = self.open.as_deref().map(FolderEditor::choose).transpose()?;
        let task = self.which.get(link).await?;
        let name = show::name(task.number);
        let head = task.head.as_deref().ok_or_else(|| {
            match task.checkpoint.as_ref().and_then(|checkpoint| checkpoint.commit.as_ref()) {
                Some(_) => Problem::wrong_state(format!("{name} has only a checkpoint so far")).hint(format!(
                    "`longshore task diff {name}` shows it, and `longshore task pause {name}` hands it in"
                )),
                None => Problem::wrong_state(format!("{name} has no commits"))
                    .hint(format!("`longshore task explain {name}` says why")),
            }
        })?;
        let clone = Checkout::find().await?;
        let branch = self.branch.as_deref().unwrap_or(&task.branch);
        if clone.git(["check-ref-format", "--branch", branch]).await.ok().as_deref() != Some(branch) {
            return Err(
                Problem::invalid(format!("{branch:?} cannot be a branch's name")).hint("choose one with --branch")
            );
        }
        if clone.commit(head).await.is_none() {
            fetch_base(output, link, &clone, &task).await?;
            unbundle(output, link, &clone, &task).await?;
        }
        check_related(link, &clone, &task).await?;
        lfs::bring(output, link, &clone, &task).await?;
        let tip = place_branch(&clone, branch, head).await?;
        if tip != head {
            output.warn(&format!("{branch} has further commits on top of the task's, and stays as it is"), None);
        }
        if !self.no_switch
            && let Err(obstacle) = switch(&clone, branch).await
        {
            let message = format!("did not switch to {branch}: {obstacle}");
            match editor {
                Some(_) => output.note(&message),
                None => output.warn(&message, Some(&format!("when you are ready, run `git switch {branch}`"))),
            }
        }
        let switched = clone.branch().await.as_deref() == Some(branch);
        let folder = if editor.is_some() { Some(open::folder(&clone, branch, &name).await?) } else { None };
        let path = folder.as_ref().map(|folder| folder.to_string_lossy());
        output.either(
            || Ok(json!({"number": task.number, "branch": branch, "head": head, "switched": switched, "opened": path})),
            || {
                let place = if switched { "Switched to" } else { "The work is on" };
                let at = path.as_ref().filter(|_| !switched).map(|path| format!(" in {path}")).unwrap_or_default();
                text::line(&format!("{place} {branch}{at}, with {name} at {}", text::short_commit(head)))
            },
        )?;
        match editor.zip(folder.as_ref()) {
            Some((editor, folder)) => editor.open(output, folder).await,
            None => Ok(()),
        }
    }
}

/// The bundle holds only what came after the base. The clone's own remotes go first, since its credentials fit them.
async fn fetch_base(output: &Output, link: &Link, clone: &Checkout, task: &Task) -> Result<()> {
    let base = task.base_commit();
    if clone.commit(base).await.is_some() {
        return Ok(());
    }
    output.note(&format!("Fetching the task's base, {}", text::short_commit(base)));
    let mut sources: Vec<_> = clone.git(["remote"]).await?.lines().map(str::to_owned).collect();
    sources.push(resource::repo_named(link, &task.repo).await?.url);
    let branch = task.base_branch.as_ref().map(|branch| format!("refs/heads/{branch}"));
    let mut cause = "no remote has it".to_owned();
    for source in &sources {
        // Some servers hand out only what a branch names.
        for wanted in [Some(base), branch.as_deref()].into_iter().flatten() {
            let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--", source, wanted];
            if let Err(problem) = clone.git(fetch).await {
                cause = problem.message;
            }
            if clone.commit(base).await.is_some() {
                return Ok(());
            }
        }
    }
    let name = show::name(task.number);
    Err(Problem::not_found(format!("cannot fetch {base}, the commit that {name} started from: {cause}")).hint(format!(
        "run this in a clone of the repo {}, or apply the change with `longshore task diff {name} | git apply --3way`",
        task.repo
    )))
}

async fn unbundle(output: &Output, link: &Link, clone: &Checkout, task: &Task) -> Result<()> {
    let request = GetArtifactRequest { task: task.id.clone(), kind: ArtifactKind::Bundle.into(), ..Default::default() };
    let bundle = transfer::download(output, link, request).await?;
    let _progress = Progress::start(output, "unpacking the commits");
    let file = tempfile::NamedTempFile::new()
        .and_then(|mut file| file.write_all(&bundle.bytes).map(|()| file))
        .map_err(|error| Problem::failed(format!("cannot write the bundle to a temporary file: {error}")))?;
    clone.git([OsStr::new("bundle"), OsStr::new("unbundle"), file.path().as_os_str()]).await.map(drop)
}

/// Refuses a clone of some other project. An empty one may become a clone of any.
async fn check_related(link: &Link, clone: &Checkout, task: &Task) -> Result<()> {
    if clone.count_commits(&["--max-count=1", "--all"]).await? == 0
        || clone.count_commits(&[task.head(), "--not", "--all"]).await? < clone.count_commits(&[task.head()]).await?
    {
        return Ok(());
    }
    // What a shallow clone shares with the task may lie below its cut.
    if clone.is_shallow().await? && clone.is_clone_of(&resource::repo_named(link, &task.repo).await?.url).await {
        return Ok(());
    }
    Err(Problem::wrong_state(format!("this checkout shares no history with {}", show::name(task.number)))
        .hint(format!("no branch was made; run this in a clone of the repo {}", task.repo)))
}

/// Makes the branch or moves it forward, never backward or sideways, and returns its tip.
async fn place_branch(clone: &Checkout, branch: &str, head: &str) -> Result<String> {
    let tip = clone.commit(&format!("refs/heads/{branch}")).await;
    let moved = match tip.as_deref() {
        None => clone.git(["branch", "--", branch, head]).await,
        Some(tip) if clone.descends(tip, head).await => return Ok(tip.to_owned()),
        Some(tip) if !clone.descends(head, tip).await => Err(Problem::failed("it has commits that the task lacks")),
        Some(_) if clone.branch().await.as_deref() == Some(branch) => {
            clone.git(["merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", head]).await
        }
        Some(_) => clone.git(["branch", "--force", "--", branch, head]).await,
    };
    moved.map(|_| head.to_owned()).map_err(|cause| {
        Problem::wrong_state(format!("cannot put the branch {branch} at the task's head: {cause}"))
            .hint("nothing was changed; choose another name with --branch")
    })
}

/// Switches only where that mixes up or strands nothing of the person's.
async fn switch(clone: &Checkout, branch: &str) -> Result<()> {
    let present = clone.branch().await;
    if present.as_deref() == Some(branch) {
        return Ok(());
    }
    if clone.uncommitted(Untracked::PassedOver).await? > 0 {
        return Err(Problem::wrong_state("you have uncommitted edits"));
    }
    if clone.commit("HEAD").await.is_some() {
        if present.is_none() && clone.git(["for-each-ref", "--count=1", "--contains=HEAD"]).await?.is_empty() {
            return Err(Problem::wrong_state("HEAD has commits that are on no branch"));
        }
        if clone.git(["merge-base", "HEAD", &format!("refs/heads/{branch}")]).await.is_err() {
            return Err(Problem::wrong_state("it shares no history with this checkout"));
        }
    }
    clone.git(["switch", "--quiet", "--no-guess", "--no-overwrite-ignore", "--", branch]).await.map(drop)
}
