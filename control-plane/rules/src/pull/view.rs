//! A pull request as a forge shows it, in words that fit every forge.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::Commit;

/// A pull request's number within its repo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PullNumber(pub u64);

impl fmt::Display for PullNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An account's name in lower case. That of a GitHub App ends in `[bot]`, however the forge spelled it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Login(String);

impl Login {
    const BOT: &str = "[bot]";

    pub fn new(name: &str) -> Self {
        Self(name.trim().trim_start_matches('@').to_lowercase())
    }

    /// The suffix stays, because a person may hold the same name without it.
    pub fn bot(name: &str) -> Self {
        Self(format!("{}{}", Self::new(name).0.trim_end_matches(Self::BOT), Self::BOT))
    }

    /// Stands for an account that was deleted. No account can have this name.
    pub fn unknown() -> Self {
        Self("(unknown)".into())
    }

    pub fn is_bot(&self) -> bool {
        self.0.ends_with(Self::BOT)
    }

    /// Whether a setting that says `name` means this account: `lint` means `lint` and `lint[bot]`.
    pub fn is_named(&self, name: &str) -> bool {
        *self == Self::new(name) || *self == Self::bot(name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a listing says of a pull request. [`MergeState`] has what costs further requests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub number: PullNumber,
    /// The page that people open.
    pub url: String,
    /// Without the prefix by which some forges mark a draft.
    pub title: String,
    pub body: String,
    pub author: Login,
    pub state: PullState,
    pub draft: bool,
    /// It can lag a push by a moment. Once it is merged, it is the commit that was.
    pub head: Commit,
    pub head_branch: String,
    /// The head branch is in another repo, or in one that is gone.
    pub fork: bool,
    pub base_branch: String,
    pub labels: Vec<String>,
    /// Those whose review is asked for and still owed.
    pub requested_reviewers: Vec<Login>,
    /// The forge's time of the last change, to compare only. Checks and the base move without it.
    pub updated: String,
}

/// A listing may leave out who did it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PullState {
    Open,
    Closed,
    Merged { by: Option<Login>, commit: Option<Commit> },
}

/// How an open pull request stands to its base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeState {
    /// The base branch's tip now, which is not the merge base.
    pub base_tip: Commit,
    /// `None` while the forge is still working it out.
    pub conflict: Option<bool>,
    /// The head lacks the base's tip, whether or not the forge minds.
    pub behind: bool,
    /// The forge says that it minds, which some say here alone and not in [`MergePolicy::up_to_date`].
    pub must_update: bool,
    /// Why the forge would refuse a merge now, apart from being behind: "it needs 1 more approval".
    pub blocked: Option<String>,
    /// It is in a merge queue or train.
    pub queued: bool,
}

/// What the repo and a branch's protection ask of a merge into that branch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergePolicy {
    /// Those allowed, with the repo's default first.
    pub methods: Vec<MergeMethod>,
    /// Names of checks. On Gitea they may hold `*`: see [`Check::answers`].
    pub required_checks: Vec<String>,
    /// A head that is behind cannot be merged.
    pub up_to_date: bool,
    /// Merges go through a queue or train.
    pub queue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

/// The latest run of one CI job, or the latest commit status of one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// The forge's id of this run, which a rerun changes.
    pub id: String,
    /// The forge's id of the job, where it keeps a log.
    pub job: Option<u64>,
    pub url: Option<String>,
    /// What the check says of itself. It may be empty.
    pub summary: String,
}

impl Check {
    /// Whether this is a check that [`MergePolicy::required_checks`] names.
    pub fn answers(&self, required: &str) -> bool {
        let Some((first, others)) = required.split_once('*') else { return self.name == required };
        let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
        let between = self.name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckState {
    /// Also any state that Longshore does not know.
    Pending,
    Passed,
    Failed,
    Cancelled,
    /// Also neutral, and a failure that the pipeline allows.
    Skipped,
}

/// A submitted review. Its remarks on lines are [`Comment`]s.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// Stable, and unique among the pull request's reviews.
    pub id: String,
    pub author: Login,
    pub state: ReviewState,
    pub body: String,
    /// The head that it judged, where the forge records that.
    pub commit: Option<Commit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReviewState {
    Approved,
    ChangesRequested,
    Commented,
    Dismissed,
}

/// What somebody wrote on a line or in the conversation. The forge's own notes are not comments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    /// Stable, and unique among the pull request's comments of both sorts.
    pub id: String,
    pub author: Login,
    pub body: String,
    /// `None` in the conversation.
    pub place: Option<Place>,
    /// The [`Review::id`] that it came with.
    pub review: Option<String>,
    /// False also where the forge does not tell.
    pub resolved: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: String,
    /// In the file as it was when the comment was made. `None` for the whole file.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discussion {
    /// Oldest first.
    pub reviews: Vec<Review>,
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewPull {
    pub head_branch: String,
    pub base_branch: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

/// What is `None` stays as it is, and a draft stays a draft.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullEdit {
    pub title: Option<String>,
    pub body: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewReview {
    /// The head that was judged.
    pub commit: Commit,
    pub verdict: ReviewVerdict,
    pub body: String,
    pub comments: Vec<LineComment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReviewVerdict {
    Approve,
    RequestChanges,
    Comment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineComment {
    pub path: String,
    /// In the head's version of the file.
    pub line: u32,
    pub body: String,
}

impl NewReview {
    /// The body with `comments` written into it, for those that the forge will not put on their lines.
    pub fn body_with<'a>(&self, comments: impl IntoIterator<Item = &'a LineComment>) -> String {
        let written = comments.into_iter().map(|it| format!("\n\n`{}:{}`: {}", it.path, it.line, it.body));
        std::iter::once(self.body.clone()).chain(written).collect()
    }
}

/// Cheap signs of change in an open pull request. Each is only ever compared with an earlier one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pulse {
    pub number: PullNumber,
    /// Changes with its head, reviews, comments, labels, draft state, base's name, conflict and its head's checks.
    pub own: String,
    /// Changes with the base's tip, and with that commit's checks.
    pub base: String,
}

/// For the commit that a merge or a squash makes. Each client ends the title with a link to the pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeMessage {
    pub title: String,
    pub body: String,
}
