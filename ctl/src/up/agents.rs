//! What a process's environment offers each kind of agent. It holds no key, and nothing derived from one.

use std::collections::BTreeMap;

use longshore_worker::adapter;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Agents(BTreeMap<String, Readiness>);

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Readiness {
    Installed,
    LoggedIn,
}

impl Agents {
    /// Those of this process, and so of a worker that it starts.
    pub fn here() -> Self {
        let readiness = |kind: &str| if adapter::logged_in(kind) { Readiness::LoggedIn } else { Readiness::Installed };
        Self(adapter::installed().iter().map(|kind| (kind.clone(), readiness(kind))).collect())
    }

    /// Whether these have the program or a login for `kind` where `other` does not.
    pub fn exceed(&self, other: &Self, kind: &str) -> bool {
        self.0.get(kind) > other.0.get(kind)
    }
}
