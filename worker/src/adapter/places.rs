//! The folders that an agent's program is given.

use std::path::PathBuf;

use longshore_proto::v1::AgentStep;

use super::{Instructions, instructions, permissions};

/// The folders of one attempt. They exist, and the agent can write to all but `inputs`.
#[derive(Clone, Debug)]
pub struct Places {
    /// The checkout, and the program's working directory.
    pub tree: Place,
    /// The private `HOME`.
    pub home: Place,
    /// A folder outside the tree that is new for this attempt.
    pub scratch: Place,
    /// For the report, the document and the artifacts.
    pub outputs: Place,
    /// What earlier stages left.
    pub inputs: Place,
    /// The variables that name what is in those two.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// Whether the program runs in the sandbox, where it is not root and binds apply.
    pub sandboxed: bool,
    /// In place of those in the tree.
    pub instructions: Option<Instructions>,
}

impl Places {
    pub(super) fn instructions(&self, step: &AgentStep) -> Instructions {
        let mut instructions = self.instructions.clone().unwrap_or_else(|| instructions::read(&self.tree.host));
        if step.permissions.is_some() {
            instructions.add(&permissions::paragraph(self));
        }
        instructions
    }
}

/// One file or folder, as the worker and as the agent see it. Without a sandbox the two are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub host: PathBuf,
    pub inside: PathBuf,
}

impl Place {
    pub(super) fn join(&self, name: &str) -> Self {
        Self { host: self.host.join(name), inside: self.inside.join(name) }
    }
}
