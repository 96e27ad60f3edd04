//! Admitting a request as a task.

mod catalogue;
mod clean;
mod criteria;
mod demands;
mod memo;
mod order;
mod resolve;
mod roles;
mod stages;
mod supervision;
mod ties;

use std::{collections::BTreeMap, sync::Arc};

pub use catalogue::Catalogue;
pub use clean::{MAX_BRIEF_BYTES, check_labels, clean_brief, clean_tags, title};
pub use memo::Memo;
pub use order::{Cycle, Node, Order, order};
use resolve::{Resolved, resolve};
pub use ties::{Link, Links, When, check_batch_size, check_blocker_count};

use crate::{
    branch::{self, Naming},
    ids::{Commit, TaskNumber},
    pull::{Role, Theirs},
    refusal::Refusal,
    settings::{Choices, Settings},
    task::{PullRequest, Target},
    text,
    ticket::Origin,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub submitter: String,
    pub repo: Option<String>,
    pub brief: String,
    /// SHA-256 of the document that the brief came from, front matter and all.
    pub digest: String,
    pub title: Option<String>,
    pub draft: bool,
    pub not_before: Option<When>,
    pub chosen: Choices,
    /// The reviewer was chosen for its parent, and is left out where its own workflow has no review.
    pub inherits_reviewer: bool,
    pub priority: i32,
    pub tags: Vec<String>,
    pub worker_labels: BTreeMap<String, String>,
    pub author_name: Option<String>,
    pub author_email: Option<String>,
    /// The pull request to review or to adopt.
    pub theirs: Option<Theirs>,
    pub ticket: Option<Box<Origin>>,
}

/// All of a task but its id and number.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub submitter: String,
    pub title: String,
    pub brief: String,
    pub digest: String,
    pub priority: i32,
    pub tags: Vec<String>,
    pub draft: bool,
    pub not_before: Option<When>,
    /// For whoever can look tasks up to fill in.
    pub links: Links,
    pub ticket: Option<Box<Origin>>,
    pub settings: Arc<Settings>,
    branch: branch::Template,
    base_branch: Option<String>,
    base: Option<Commit>,
    theirs: Option<Theirs>,
}

impl Admitted {
    pub fn target(&self, number: TaskNumber) -> Target {
        if let Some(theirs) = &self.theirs {
            return theirs.target();
        }
        let naming = Naming { number, title: &self.title, submitter: &self.submitter, repo: &self.settings.repo_name };
        Target {
            base_branch: self.base_branch.clone(),
            base: self.base.clone(),
            pull_request: if proposes(&self.settings) { PullRequest::Wanted } else { PullRequest::Unavailable },
            ..Target::new(&self.branch.render(naming))
        }
    }
}

pub fn admit(request: Request, catalogue: &Catalogue) -> Result<Admitted, Refusal> {
    admit_with(request, |request, brief| resolve(request, brief, catalogue))
}

fn admit_with(
    request: Request,
    resolve: impl FnOnce(&Request, &str) -> Result<Resolved, Refusal>,
) -> Result<Admitted, Refusal> {
    let brief = clean_brief(&request.brief)?;
    let (mut settings, branch) = resolve(&request, &brief)?;
    Role::check(request.theirs.as_ref().map(|theirs| theirs.role), &settings.workflow)?;
    request.theirs.iter().for_each(|theirs| theirs.confine(Arc::make_mut(&mut settings)));
    // Nobody chooses the tags of a requested review, or of a task that only tries a repo out.
    if request.theirs.is_none()
        && (settings.workflow.agent_actions().next().is_some() || settings.workflow.waits_for_children())
    {
        settings.repo.layer.tags.check(&request.tags)?;
    }
    let base_branch = request.chosen.base_branch.or_else(|| settings.repo.base_branch.clone());
    base_branch.as_deref().map(text::check_branch).transpose()?;
    if proposes(&settings) && base_branch.is_none() && request.chosen.base_commit.is_some() {
        return Err(Refusal::invalid(
            "a task that starts from a commit needs a branch for its pull request to go into",
        )
        .hint("name it with --base-branch"));
    }
    Ok(Admitted {
        submitter: request.submitter,
        title: title(request.title.as_deref(), &brief),
        draft: request.draft,
        not_before: request.not_before,
        links: Links::default(),
        ticket: request.ticket,
        brief,
        digest: request.digest,
        priority: request.priority,
        tags: clean_tags(request.tags)?,
        settings,
        branch,
        base_branch,
        theirs: request.theirs,
        base: request.chosen.base_commit.as_deref().map(Commit::parse).transpose()?,
    })
}

/// The settings with the criteria of another brief.
pub fn with_brief(settings: &Settings, brief: &str) -> Result<Settings, Refusal> {
    let settings = Settings { contract: demands::contract(brief, &settings.chosen.contract), ..settings.clone() };
    demands::check(&settings).map(|()| settings)
}

/// Whether the task ends in a pull request.
fn proposes(settings: &Settings) -> bool {
    settings.repo.forge.is_some() && settings.workflow.pull_request_wait().is_some()
}
