//! What people have said. GitLab has no reviews as such: a verdict is a note of its own that follows the remarks.

use jiff::{SignedDuration, Timestamp};
use longshore_rules::pull::view::{Comment, Discussion, Place, PullNumber, Review, ReviewState};
use reqwest::Method;
use serde::Deserialize;

use super::{
    Project,
    wire::{self, User},
};
use crate::Result;

/// A review's remarks are published all at once, just before its verdict.
const SUBMISSION: SignedDuration = SignedDuration::from_secs(5);

#[derive(Deserialize)]
struct Thread {
    notes: Vec<Note>,
}

#[derive(Deserialize)]
pub(super) struct Note {
    id: u64,
    pub body: Option<String>,
    author: Option<User>,
    created_at: Timestamp,
    system: Option<bool>,
    internal: Option<bool>,
    resolved: Option<bool>,
    pub position: Option<Position>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Position {
    pub new_path: Option<String>,
    old_path: Option<String>,
    pub new_line: Option<u32>,
    pub head_sha: Option<String>,
}

/// What a push made of the merge request.
#[derive(Deserialize)]
pub(super) struct Version {
    pub id: u64,
    pub head_commit_sha: Option<String>,
    pub base_commit_sha: Option<String>,
    pub start_commit_sha: Option<String>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
pub(super) struct Approvals {
    /// The free tier requires none.
    pub approvals_left: Option<usize>,
    approved_by: Option<Vec<Approver>>,
}

#[derive(Deserialize)]
struct Approver {
    user: Option<User>,
}

impl Project {
    pub(super) async fn said(&self, number: PullNumber) -> Result<Discussion> {
        let notes = self.notes(number).await?;
        let verdicts: Vec<_> = notes.iter().filter_map(|note| Some((note, note.verdict()?))).collect();
        // An agent's summary can be public, so it is told nothing that is for members only.
        let remarks = notes.iter().filter(|note| note.system != Some(true) && note.internal != Some(true));
        let comments = remarks.map(|note| note.as_comment(&verdicts)).collect();
        if verdicts.is_empty() {
            return Ok(Discussion { reviews: Vec::new(), comments });
        }
        let (versions, approvals) = tokio::try_join!(self.versions(number), self.approvals(number))?;
        let approvers: Vec<_> =
            approvals.approved_by.iter().flatten().map(|it| wire::login(it.user.as_ref())).collect();
        let review = |&(note, state): &(&Note, ReviewState)| {
            let author = wire::login(note.author.as_ref());
            // An approval can be taken back, and a push can reset it.
            let lapsed = state == ReviewState::Approved && !approvers.contains(&author);
            let seen = versions.iter().filter(|it| it.created_at <= note.created_at).max_by_key(|it| it.id);
            Review {
                id: note.id.to_string(),
                author,
                state: if lapsed { ReviewState::Dismissed } else { state },
                body: String::new(),
                commit: seen.and_then(|version| wire::commit(version.head_commit_sha.as_deref())),
            }
        };
        Ok(Discussion { reviews: verdicts.iter().map(review).collect(), comments })
    }

    /// Oldest first.
    pub(super) async fn notes(&self, number: PullNumber) -> Result<Vec<Note>> {
        let threads: Vec<Thread> = self.on(Method::GET, number, &["discussions"]).all().await?;
        let mut notes: Vec<_> = threads.into_iter().flat_map(|thread| thread.notes).collect();
        notes.sort_by_key(|note| (note.created_at, note.id));
        Ok(notes)
    }

    pub(super) async fn versions(&self, number: PullNumber) -> Result<Vec<Version>> {
        self.on(Method::GET, number, &["versions"]).all().await
    }

    pub(super) async fn approvals(&self, number: PullNumber) -> Result<Approvals> {
        self.on(Method::GET, number, &["approvals"]).one().await
    }
}

impl Note {
    /// GitLab stores these in English, whatever a reader's language.
    fn verdict(&self) -> Option<ReviewState> {
        match self.body.as_deref().filter(|_| self.system == Some(true))? {
            "approved this merge request" => Some(ReviewState::Approved),
            "requested changes" => Some(ReviewState::ChangesRequested),
            _ => None,
        }
    }

    fn as_comment(&self, verdicts: &[(&Note, ReviewState)]) -> Comment {
        let author = wire::login(self.author.as_ref());
        let follows = |verdict: &&Note| {
            let later = verdict.created_at.duration_since(self.created_at);
            wire::login(verdict.author.as_ref()) == author && (SignedDuration::ZERO..=SUBMISSION).contains(&later)
        };
        let review = verdicts.iter().map(|(note, _)| *note).find(follows).map(|verdict| verdict.id.to_string());
        // A remark on a deleted line has no line in the new file.
        let place = |at: Position| Some(Place { path: at.new_path.or(at.old_path)?, line: at.new_line });
        Comment {
            id: self.id.to_string(),
            author,
            body: self.body.clone().unwrap_or_default(),
            place: self.position.clone().and_then(place),
            review,
            resolved: self.resolved == Some(true),
        }
    }
}
