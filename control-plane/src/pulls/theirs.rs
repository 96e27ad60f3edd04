//! Making a request for a task into one that reviews or adopts somebody else's pull request.

use longshore_rules::{
    enqueue::Request,
    pull::{Role, Theirs, view::Pull},
    workflow::builtin,
};
use longshore_runtime::problem::Problem;

use crate::{
    error::Result,
    forges::Linked,
    store::{self, Db, theirs::Holder},
};

/// `request` has its brief already.
pub async fn aim(db: &impl Db, linked: &Linked, role: Role, pull: &Pull, mut request: Request) -> Result<Request> {
    let theirs = Theirs::new(role, pull, linked.site.kind)?;
    let repo = request.repo.as_deref().unwrap_or_default();
    if let Some(Holder { number, is_closed }) = store::theirs::holder(db, repo, pull, role).await? {
        let (does, hint) = match role {
            _ if is_closed => ("had", format!("`longshore task resume {number}` goes on with it")),
            Role::Review => ("already reviews", format!("`longshore pr act {number} re-review` asks it to look again")),
            Role::Adopt => ("already has", format!("use that task, or end it with `longshore task cancel {number}`")),
        };
        let what = if role == Role::Adopt { "the branch of " } else { "" };
        return Err(Problem::wrong_state(format!("{number} {does} {what}{}", theirs.url)).hint(hint).into());
    }
    // A base that was chosen is searched for agents' work, which gets no secrets.
    let is_stacked = store::theirs::is_a_tasks_branch(db, repo, &pull.base_branch).await?;
    request.chosen.base_branch = is_stacked.then(|| pull.base_branch.clone());
    if role == Role::Review {
        request.chosen.workflow.get_or_insert_with(|| builtin::PULL_REVIEW.into());
    }
    request.title.get_or_insert_with(|| role.title(pull));
    Ok(Request { theirs: Some(theirs), ..request })
}
