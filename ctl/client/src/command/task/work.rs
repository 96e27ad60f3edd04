//! A person's commits as a task's work, for `task resume --from`. No ref or file of their checkout is touched.

use longshore_proto::v1::{ArtifactKind, Task, TaskState, Work};
use longshore_runtime::{digest::MAX_ARTIFACT_BYTES, problem::Problem, word::Word};
use tempfile::TempDir;

use super::lfs;
use crate::{
    Result,
    checkout::{Checkout, Untracked},
    command::{resource, transfer},
    link::Link,
    output::{Output, Progress, task as show, text},
};

/// Uploads the commits from the task's base to `revision`, with all that they need.
pub async fn upload(output: &Output, link: &Link, task: &Task, revision: &str) -> Result<Work> {
    let (name, base) = (show::name(task.number), base_of(task)?);
    let url = resource::repo_named(link, &task.repo).await?.url;
    let Source { clone, head, place, _scratch } = &match in_checkout(output, revision, base, &url).await? {
        Some(source) => source,
        None => on_remote(output, revision, &task.repo, &url).await?,
    };
    let short = text::short_commit(base);
    if head == base {
        return Err(Problem::invalid(format!("{revision} {place} is the base of {name}, with no commit on top"))
            .hint(format!("commit your edits first; `longshore task retry {name}` starts afresh")));
    }
    if !clone.descends(head, base).await {
        return Err(Problem::invalid(format!("{revision} {place} does not descend from {short}, the base of {name}"))
            .hint(format!("rebase it on that commit, or start from `longshore task checkout {name}`")));
    }
    if clone.is_shallow().await? && clone.count_commits(&["--max-parents=0", head, "--not", base]).await? > 0 {
        return Err(Problem::invalid(format!("this shallow clone lacks part of the history of {revision}"))
            .hint("run `git fetch --unshallow`"));
    }

    let progress = Progress::start(output, "uploading the commits");
    let bundle = bundle(clone, base, head).await?;
    // Unlike `git diff`, this heeds no setting that would spoil the patch.
    let diff = clone.pipe(&["--no-replace-objects", "diff-tree", "-p", "-M", "--binary", base, head], b"").await?;
    if bundle.len().max(diff.len()) as u64 > MAX_ARTIFACT_BYTES {
        return Err(Problem::invalid(format!(
            "the commits of {revision}, or their diff, are over the limit of 256 MiB"
        ))
        .hint("leave build output and data out of them, or keep large files in Git LFS"));
    }
    let work = Work {
        commit: head.clone(),
        empty: diff.is_empty(),
        lfs_objects: lfs::upload(link, clone, task, head).await?,
        bundle_sha256: transfer::upload(link, &task.id, ArtifactKind::Bundle, "", bundle).await?,
        diff_sha256: transfer::upload(link, &task.id, ArtifactKind::Diff, "", diff).await?,
    };
    drop(progress);
    let commits = text::count(clone.count_commits(&[head, "--not", base]).await?, "commit");
    output.note(&format!("Took {commits} from {revision} {place}, up to {}", text::short_commit(head)));
    Ok(work)
}

fn base_of(task: &Task) -> Result<&str> {
    let name = show::name(task.number);
    if !matches!(task.state(), TaskState::Paused | TaskState::Finished) {
        return Err(Problem::wrong_state(format!("{name} is {}, so its work cannot be replaced", task.state().word()))
            .hint(format!("run `longshore task pause {name}` first")));
    }
    task.base_commit.as_deref().ok_or_else(|| {
        Problem::wrong_state(format!("{name} has never started, so it has no base for commits to descend from"))
            .hint("push them, and give their branch to `longshore task retarget --base-branch`")
    })
}

struct Source {
    clone: Checkout,
    head: String,
    place: String,
    _scratch: Option<TempDir>,
}

/// `None` also in a checkout of some other project, which may well have a branch of that name.
async fn in_checkout(output: &Output, revision: &str, base: &str, url: &str) -> Result<Option<Source>> {
    let Ok(clone) = Checkout::find().await else { return Ok(None) };
    let Some(head) = clone.commit(revision).await else { return Ok(None) };
    if !clone.is_at(url) && !clone.is_clone_of(url).await && clone.commit(base).await.is_none() {
        return Ok(None);
    }
    if clone.commit("HEAD").await.as_ref() == Some(&head) && clone.uncommitted(Untracked::Counted).await? > 0 {
        output.warn("your uncommitted edits are left out", Some("the task gets only what is committed"));
    }
    Ok(Some(Source { clone, head, place: "in this checkout".to_owned(), _scratch: None }))
}

async fn on_remote(output: &Output, revision: &str, repo: &str, url: &str) -> Result<Source> {
    let scratch = TempDir::with_prefix("longshore-")
        .map_err(|error| Problem::failed(format!("cannot make a temporary folder: {error}")))?;
    let clone = Checkout { root: scratch.path().to_owned(), repository: scratch.path().to_owned() };
    // Not a spinner, which would hide git's question for a password.
    output.note(&format!("Fetching the repo {repo}, to look for {revision} there"));
    clone.git(["clone", "--quiet", "--bare", "--origin=origin", "--", url, ".git"]).await.map_err(|cause| {
        Problem::failed(format!("cannot fetch the repo {repo} to look for {revision}: {cause}"))
            .hint("run this in a clone that has the commits")
    })?;
    let mut head = clone.commit(revision).await;
    // Such as `refs/pull/7/head`, which a clone does not bring.
    if head.is_none()
        && clone.git(["fetch", "--quiet", "--", "origin", &format!("+{revision}:refs/from")]).await.is_ok()
    {
        head = clone.commit("refs/from").await;
    }
    let place = format!("on the remote of {repo}");
    let head = head.ok_or_else(|| {
        Problem::not_found(format!("there is no branch, tag or commit {revision:?} in a clone here or {place}"))
            .hint("run this in the clone that has it, or push it")
    })?;
    Ok(Source { clone, head, place, _scratch: Some(scratch) })
}

/// As gitformat-bundle(5) has it. `git bundle create` would need the ref to exist in the person's clone.
async fn bundle(clone: &Checkout, base: &str, head: &str) -> Result<Vec<u8>> {
    let format = clone.git(["rev-parse", "--show-object-format"]).await?;
    let header = format!("# v3 git bundle\n@object-format={format}\n-{base} base\n{head} refs/longshore/head\n\n");
    let pack = ["pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout"];
    Ok([header.into_bytes(), clone.pipe(&pack, format!("{head}\n^{base}\n").as_bytes()).await?].concat())
}
