//! Why a lane is held back, though a worker may be free for it. Dispatch and explanations go by the same list.

use serde::Deserialize;

use super::{Cooldown, Machine, Needs, Policy, Shortage};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    Pause(Pause),
    Cooldown(Box<Cooldown>),
    /// Nothing is left of a daily cap, so no agent starts in the project. Checks and pushes go on.
    SpentDay {
        project: String,
        reason: String,
        hint: String,
    },
}

/// No stage starts, in one project, in one repo or in all.
#[derive(Clone, Debug, Deserialize)]
pub struct Pause {
    pub project: Option<String>,
    pub repo: Option<String>,
    pub by: String,
}

impl Hold {
    pub fn covers(&self, needs: &Needs) -> bool {
        match self {
            Self::Pause(pause) => pause.covers(needs),
            Self::Cooldown(cooldown) => cooldown.covers(needs),
            Self::SpentDay { project, .. } => needs.agent.is_some() && needs.project == *project,
        }
    }

    /// The one worker on which it holds, if not on all.
    pub fn worker(&self) -> Option<&str> {
        match self {
            Self::Pause(_) | Self::SpentDay { .. } => None,
            Self::Cooldown(cooldown) => cooldown.worker.as_deref(),
        }
    }

    pub fn shortage(&self) -> Shortage {
        match self {
            Self::Pause(pause) => pause.shortage(),
            Self::Cooldown(cooldown) => cooldown.shortage(),
            Self::SpentDay { reason, hint, .. } => {
                Shortage { reason: reason.clone(), hint: Some(hint.clone()), who: "an admin, or the next day" }
            }
        }
    }
}

impl Policy {
    /// What keeps these stages from every worker.
    pub fn hold(&self, needs: &Needs) -> Option<&Hold> {
        self.holds.iter().find(|hold| hold.worker().is_none() && hold.covers(needs))
    }

    /// What keeps them from this worker alone.
    pub(super) fn hold_on(&self, needs: &Needs, machine: &Machine) -> Option<&Hold> {
        self.holds.iter().find(|hold| hold.worker() == Some(&machine.name) && hold.covers(needs))
    }
}

impl Pause {
    pub fn covers(&self, needs: &Needs) -> bool {
        let covers = |only: &Option<String>, own| only.as_ref().is_none_or(|only| only == own);
        covers(&self.project, &needs.project) && covers(&self.repo, &needs.repo)
    }

    fn shortage(&self) -> Shortage {
        let Self { project, repo, by } = self;
        let only = project.iter().map(|it| ("project", it)).chain(repo.iter().map(|it| ("repo", it))).next();
        let (of, flag) = only.map(|(kind, name)| (format!(" of {kind} {name}"), format!(" --{kind} {name}"))).unzip();
        Shortage {
            reason: format!("the queue{} is paused, by {by}", of.unwrap_or_default()),
            hint: Some(format!("`longshore queue resume{}` lets it run", flag.unwrap_or_default())),
            who: "an admin",
        }
    }
}
