//! Something on the worker's disk that no attempt is using.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use longshore_proto::v1::Leftover;

use crate::link::task_of_kept;

pub struct Item {
    pub kind: Kind,
    /// Whose it is: a repo's URL, or a task.
    pub name: String,
    pub path: PathBuf,
    pub used: SystemTime,
}

/// Each may need those after it, so among items of one age this is the order to remove them in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Worktree,
    Setup,
    Mirror,
    /// Edits that exist nowhere else.
    Work,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Worktree => "worktree",
            Self::Setup => "setup",
            Self::Mirror => "mirror",
            Self::Work => "work",
        }
    }
}

impl Item {
    /// A folder without a note is a person's own.
    pub(super) fn kept_in(kept: &Path) -> Vec<Self> {
        let work = |entry: fs::DirEntry| {
            let (path, used) = (entry.path(), entry.metadata().and_then(|folder| folder.modified()).ok()?);
            Some(Self { kind: Kind::Work, name: task_of_kept(&path)?, path, used })
        };
        fs::read_dir(kept).into_iter().flatten().flatten().filter_map(work).collect()
    }

    pub(super) fn age(&self) -> Duration {
        self.used.elapsed().unwrap_or_default()
    }

    pub(super) fn to_leftover(&self, bytes: u64, removed: bool) -> Leftover {
        Leftover {
            kind: self.kind.word().to_owned(),
            name: self.name.clone(),
            path: self.path.display().to_string(),
            bytes,
            age_seconds: self.age().as_secs(),
            only_copy: self.kind == Kind::Work,
            removed,
        }
    }
}
