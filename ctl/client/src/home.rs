//! Where this user's files are: `LONGSHORE_HOME`, or else the XDG folders.

use std::{env, path::PathBuf};

use longshore_runtime::problem::Problem;

use crate::Result;

pub const VARIABLE: &str = "LONGSHORE_HOME";

/// Holds the contexts.
pub fn config() -> Result<PathBuf> {
    folder("XDG_CONFIG_HOME", ".config")
}

/// Holds all that `up` keeps.
pub fn data() -> Result<PathBuf> {
    folder("XDG_DATA_HOME", ".local/share")
}

/// Holds what can be downloaded again.
pub fn cache() -> Result<PathBuf> {
    folder("XDG_CACHE_HOME", ".cache")
}

/// `LONGSHORE_HOME` as an absolute path, if it is set.
pub fn chosen() -> Result<Option<PathBuf>> {
    let home = env::var_os(VARIABLE).filter(|home| !home.is_empty());
    home.map(std::path::absolute)
        .transpose()
        .map_err(|error| Problem::invalid(format!("cannot make sense of {VARIABLE}: {error}")))
}

fn folder(xdg_variable: &str, under_home: &str) -> Result<PathBuf> {
    if let Some(home) = chosen()? {
        return Ok(home);
    }
    // The XDG specification has a relative path ignored.
    let xdg = env::var_os(xdg_variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = xdg.or_else(|| env::home_dir().map(|home| home.join(under_home)));
    base.map(|base| base.join("longshore"))
        .ok_or_else(|| Problem::invalid("this user has no home folder").hint(format!("set {VARIABLE} to a folder")))
}
