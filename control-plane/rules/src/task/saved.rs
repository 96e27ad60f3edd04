//! What is kept of an attempt, however it ends: its commits, its conversation and its last checkpoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{AgentEvidence, Base, EventKind, Task, turn::Turn};
use crate::{
    ids::{Commit, StageId},
    paths::Hit,
    workflow::Stage,
};

pub const MAX_UNSAVED: usize = 100;
const MAX_EXHIBITS: usize = 100;
const IMAGES: &str = "images/";

pub(super) fn document_name(stage: &StageId) -> String {
    format!("{}.md", stage.0.replace('/', "-"))
}

/// Commits on top of the base, and the hashes of the artifacts that carry them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub commit: Commit,
    pub bundle: String,
    pub diff: String,
    /// The tree is the base's.
    pub empty: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lfs_objects: Vec<String>,
}

/// An agent program's memory, which only a worker can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub handle: String,
    /// Hashes of artifacts.
    pub parts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unsaved {
    pub path: String,
    pub reason: String,
}

/// What a running agent has done so far. It becomes the task's only if the attempt ends with nothing better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Rises within an attempt.
    pub number: u32,
    pub base: Base,
    pub state: AgentEvidence,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// With its attempt's index. It outlasts an attempt that left nothing else.
    pub checkpoint: Option<(u32, Checkpoint)>,
    pub conversations: BTreeMap<StageId, Conversation>,
    /// By attempts that have ended, the latest first.
    pub not_saved: Vec<Unsaved>,
    /// The head holds edits that the next verdict of an author is to count as its own.
    pub inherited: bool,
    /// What its author's worker found in the head. A checkpoint does not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hits: Vec<Hit>,
}

impl Work {
    pub fn artifacts(&self) -> impl Iterator<Item = &str> {
        [&self.bundle, &self.diff].into_iter().chain(&self.lfs_objects).map(String::as_str)
    }
}

impl AgentEvidence {
    pub fn artifacts(&self) -> impl Iterator<Item = &str> {
        let parts = self.conversation.iter().flat_map(|conversation| &conversation.parts);
        self.work.iter().flat_map(Work::artifacts).chain(parts.map(String::as_str))
    }
}

impl Saved {
    /// A later attempt does not bring back what an earlier one lost, so the list only grows, up to its limit.
    fn not_saved_with(&self, more: &[Unsaved]) -> Vec<Unsaved> {
        let earlier = self.not_saved.iter().filter(|old| more.iter().all(|new| new.path != old.path));
        more.iter().chain(earlier).take(MAX_UNSAVED).cloned().collect()
    }
}

impl Task {
    /// What any attempt had to leave out, the live one's last checkpoint included.
    pub fn not_saved(&self) -> Vec<Unsaved> {
        self.saved.not_saved_with(self.checkpoint().map_or(&[], |checkpoint| &checkpoint.state.not_saved))
    }

    /// The hashes of all that the task needs in order to go on.
    pub fn artifacts(&self) -> impl Iterator<Item = &str> {
        let best = self.best.iter().flat_map(|best| &best.work);
        let parts = self.saved.conversations.values().flat_map(|conversation| &conversation.parts);
        let checkpoint = self.saved.checkpoint.iter().flat_map(|(_, checkpoint)| checkpoint.state.artifacts());
        self.head.iter().chain(best).flat_map(Work::artifacts).chain(parts.map(String::as_str)).chain(checkpoint)
    }

    pub fn has_images(&self) -> bool {
        self.exhibits.keys().any(|name| name.starts_with(IMAGES))
    }

    pub fn has_document(&self) -> bool {
        self.exhibits.keys().any(|name| !name.starts_with(IMAGES))
    }

    /// That of the latest attempt.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        let (attempt, checkpoint) = self.saved.checkpoint.as_ref()?;
        (*attempt == self.attempt_count()).then_some(checkpoint)
    }

    /// The one that the current stage goes on with.
    pub fn conversation(&self) -> Option<&Conversation> {
        self.saved.conversations.get(self.cursor.stage()?)
    }
}

impl Turn<'_> {
    pub fn save_checkpoint(&mut self, checkpoint: Checkpoint) {
        if self.task.checkpoint().is_none_or(|last| last.number < checkpoint.number) {
            self.task.saved.checkpoint = Some((self.task.attempt_count(), checkpoint));
        }
    }

    /// The checkpoint stands in for the evidence of an attempt that was cut short, or for its conversation.
    pub fn fall_back_on_checkpoint(&mut self, stage: &Stage, own: Option<AgentEvidence>) -> Option<AgentEvidence> {
        let last = self.task.checkpoint().cloned();
        self.task.saved.checkpoint.take_if(|_| own.is_some());
        let Some(Checkpoint { base, state, .. }) = last else { return own };
        self.pin(base);
        let Some(own) = own else {
            let at = state.work.as_ref().map(|work| format!(" at {}", work.commit.short())).unwrap_or_default();
            self.note(EventKind::Recovered, Some(&stage.name), format!("its last checkpoint{at} is kept"));
            return Some(state);
        };
        // Evidence without work says that the tree is as it began, so the checkpoint's edits were undone.
        Some(AgentEvidence { conversation: own.conversation.or(state.conversation), ..own })
    }

    pub fn pin(&mut self, base: Base) {
        if self.task.target.base.is_none() {
            (self.task.target.base, self.task.target.base_branch) = (Some(base.commit), base.branch);
        }
    }

    /// Keeps an agent's edits and memory even if it failed, so that the next goes on from them. True if the head moved.
    pub fn keep(&mut self, stage: &Stage, evidence: &AgentEvidence) -> bool {
        let saved = &mut self.task.saved;
        saved.conversations.extend(evidence.conversation.clone().map(|it| (stage.name.clone(), it)));
        if stage.listens() {
            let images = evidence.images.iter().map(|(name, hash)| (format!("{IMAGES}{name}"), hash.clone()));
            let document = evidence.document.clone().map(|hash| (document_name(&stage.name), hash));
            for (name, hash) in document.into_iter().chain(images) {
                if self.task.exhibits.len() < MAX_EXHIBITS || self.task.exhibits.contains_key(&name) {
                    self.task.exhibits.insert(name, hash);
                }
            }
        }
        if !stage.action.writes() {
            return false;
        }
        saved.not_saved = saved.not_saved_with(&evidence.not_saved);
        let moved = self.move_head(evidence.work.as_ref());
        if !evidence.hits.is_empty() {
            self.task.saved.hits.clone_from(&evidence.hits);
        }
        if let Some(base) = evidence.new_base.as_ref().filter(|_| moved) {
            let message = format!("the remote has lost the base, so the work is now on {}", base.commit.short());
            self.note(EventKind::Recovered, Some(&stage.name), message);
            // The best work is on the old base too, so the next measurement is a new baseline.
            (self.task.target.base, self.task.best) = (Some(base.commit.clone()), None);
        }
        moved
    }

    pub fn move_head(&mut self, work: Option<&Work>) -> bool {
        let work = work.filter(|_| self.task.target.writable && self.task.target.base.is_some());
        work.inspect(|work| (self.task.head, self.task.saved.hits) = (Some((*work).clone()), vec![])).is_some()
    }
}
