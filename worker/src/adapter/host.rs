//! The worker's own environment, where programs, keys and logins are looked for.

use std::{
    collections::HashMap,
    env,
    ffi::{OsStr, OsString},
    path::{self, PathBuf},
};

use longshore_proto::v1::AgentStep;

pub struct Host {
    pub variables: HashMap<OsString, OsString>,
}

impl Host {
    pub fn current() -> Self {
        Self { variables: env::vars_os().collect() }
    }

    /// A variable's text, without the line end that a key pasted from a file brings along. Blank counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        Some(self.variables.get(OsStr::new(name))?.to_str()?.trim()).filter(|value| !value.is_empty())
    }

    /// The folder that `variable` names, or else `default` in the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let named = |name| self.variables.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from);
        path::absolute(named(variable).or_else(|| Some(named("HOME")?.join(default)))?).ok()
    }

    pub fn which(&self, program: &str) -> Option<PathBuf> {
        which::which_in_global(program, self.variables.get(OsStr::new("PATH"))).ok()?.next()
    }

    /// The model server's root, without `/v1`, unless it is the provider's own. The worker's `variable` counts
    /// where the step names none: a key that was issued for a gateway must not go to the provider.
    pub fn server_root(&self, step: &AgentStep, variable: &str) -> Option<String> {
        let url = Some(step.base_url.trim()).filter(|url| !url.is_empty()).or_else(|| self.variable(variable))?;
        let url = url.trim_end_matches('/');
        Some(url.strip_suffix("/v1").unwrap_or(url).to_owned())
    }
}
