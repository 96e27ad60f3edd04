//! The worker's own environment, where programs, keys and logins are looked for.

use std::{
    collections::HashMap,
    env,
    ffi::{OsStr, OsString},
    path::{self, PathBuf},
};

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
}
