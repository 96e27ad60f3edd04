//! What a task starts from, and what of the person's checkout that leaves out.

use longshore_client::{
    Result,
    brief::Settings,
    checkout::{Checkout, Untracked},
    command::resource::Registered,
    output::{Output, text},
    values::shell_word,
};
use longshore_runtime::problem::Problem;

/// Makes the task start where the person stands, unless they chose a base.
pub async fn start_from_head(checkout: &Checkout, settings: &mut Settings, output: &Output) -> Result<()> {
    check_complete(checkout, settings).await?;
    if settings.base_branch.is_some() || settings.base_commit.is_some() {
        return Ok(());
    }
    let head = head(checkout).await?;
    let start = format!("HEAD, {}", text::short_commit(&head));
    warn_of_edits(checkout, &start, "commit them first if they matter to the task", output).await?;
    settings.base_branch = checkout.branch().await;
    settings.base_commit = Some(head);
    Ok(())
}

pub async fn head(checkout: &Checkout) -> Result<String> {
    let head = checkout.commit("HEAD").await;
    head.ok_or_else(|| Problem::invalid("this checkout has no commits yet").hint("make a first commit to start from"))
}

/// The worker fetches the base's whole history from the checkout, and git serves only the objects that it has.
pub async fn check_complete(checkout: &Checkout, settings: &Settings) -> Result<()> {
    let promisors = checkout.git(["config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$"]).await;
    let promisors = promisors.unwrap_or_default();
    let remote = promisors.lines().find_map(|line| line.strip_prefix("remote.")?.strip_suffix(".promisor true"));
    let Some(remote) = remote else { return Ok(()) };
    let base = settings.base_commit.as_deref().or(settings.base_branch.as_deref()).unwrap_or("HEAD");
    let Some(base) = checkout.commit(base).await else { return Ok(()) };
    if checkout.git(["rev-list", "--objects", "--missing=print", "--quiet", &base, "--"]).await?.is_empty() {
        return Ok(());
    }
    Err(Problem::wrong_state("this checkout is a partial clone, and lacks objects of the history that a task needs")
        .hint(format!("fetch them with `git fetch --refetch --no-filter {}`", shell_word(remote))))
}

/// Says that the task works on `repo`'s remote, and what the agent misses of a checkout that is a clone of it.
/// With a local deployment people expect a local branch, so there it is a warning.
pub async fn announce_remote(
    clone: Option<&Checkout>,
    repo: &Registered,
    settings: &Settings,
    is_local: bool,
    output: &Output,
) -> Result<()> {
    let branch = settings.base_branch.as_deref().or(repo.base_branch.as_deref());
    let start = match (&settings.base_commit, branch) {
        (Some(commit), _) => format!("the remote's commit {}", text::short_commit(commit)),
        (None, Some(branch)) => format!("the remote's branch {branch}"),
        (None, None) => "the remote's default branch".to_owned(),
    };
    let plan = format!("works on the repo {}: it starts from {start}, not from your HEAD, and pushes there", repo.name);
    if is_local {
        output.warn(&format!("this task {plan}"), None);
    } else {
        output.note(&format!("This task {plan}"));
    }
    let Some(clone) = clone else { return Ok(()) };
    warn_of_edits(clone, &start, "commit and push them first if they matter to the task", output).await?;
    if clone.commit("HEAD").await.is_none() {
        return Ok(());
    }
    let tracking = format!("refs/remotes/origin/{}", branch.unwrap_or("HEAD"));
    let base = clone.commit(settings.base_commit.as_deref().unwrap_or(&tracking)).await;
    let unseen = clone.count_commits(&["HEAD", "--not", base.as_deref().unwrap_or("--remotes=origin")]).await?;
    if unseen > 0 {
        let message =
            format!("the agent will not see {} of yours, not pushed to {start}", text::count(unseen, "commit"));
        output.warn(&message, Some("to start from your work, push it and name its branch with --base-branch"));
    }
    Ok(())
}

async fn warn_of_edits(checkout: &Checkout, start: &str, hint: &str, output: &Output) -> Result<()> {
    let uncommitted = checkout.uncommitted(Untracked::Counted).await?;
    if uncommitted > 0 {
        let paths = text::count(uncommitted, "path");
        let message = format!("the agent will not see your uncommitted edits to {paths}: it starts from {start}");
        output.warn(&message, Some(hint));
    }
    Ok(())
}
