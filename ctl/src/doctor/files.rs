//! Whether the files that hold keys are private.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use longshore_client::{Result, contexts::Contexts, values::shell_word};
use longshore_proto::v1::{Finding, Level};
use longshore_runtime::{files::cannot, problem::Problem};

use super::{finding, fixed};
use crate::up::Folder;

const CHECK: &str = "files.private";
const OTHERS: u32 = 0o077;

pub fn check(fix: bool) -> Vec<Finding> {
    let paths = match private_paths() {
        Ok(paths) => paths,
        Err(problem) => return vec![finding(CHECK, Level::Failed, Err(problem))],
    };
    let mut findings: Vec<_> = paths.iter().filter_map(|path| exposure(path, fix)).collect();
    if findings.is_empty() && paths.iter().any(|path| path.exists()) {
        findings.push(finding(CHECK, Level::Ok, Ok("no other user can read Longshore's keys".to_owned())));
    }
    findings
}

/// All that `up` keeps is behind its one folder.
fn private_paths() -> Result<Vec<PathBuf>> {
    let contexts = Contexts::open()?;
    let mut paths = vec![Folder::locate()?.root().to_owned(), contexts.folder().to_owned()];
    paths.extend(contexts.names()?.iter().flat_map(|name| contexts.file(name)));
    Ok(paths)
}

fn exposure(path: &Path, fix: bool) -> Option<Finding> {
    let mode = fs::metadata(path).ok().map(|found| found.mode() & 0o7777).filter(|mode| mode & OTHERS != 0)?;
    let by_hand = format!("run `chmod go= {}`", shell_word(&path.to_string_lossy()));
    let exposed = Problem::failed(format!("{} holds keys, and is open to other users (mode {mode:o})", path.display()));
    let problem = match fix {
        // What a link leads to is not known to be Longshore's alone.
        _ if path.is_symlink() => exposed.hint(by_hand),
        false => exposed.hint("run `longshore doctor --fix`"),
        true => match fs::set_permissions(path, Permissions::from_mode(mode & !OTHERS)) {
            Ok(()) => return Some(fixed(CHECK, format!("{} had mode {mode:o}, and is private now", path.display()))),
            Err(error) => cannot("change the mode of", path, &error).hint(format!("as its owner, {by_hand}")),
        },
    };
    Some(finding(CHECK, Level::Failed, Err(problem)))
}
