//! The deployment that `up` keeps on this machine, and the disk under it.

use std::fs;

use bytesize::ByteSize;
use longshore_client::Result;
use longshore_proto::v1::{Finding, Level};
use longshore_runtime::{
    files::{cannot, remove_if_there},
    problem::Problem,
};

use super::{finding, fixed};
use crate::up::{Folder, SUPERVISOR, leftovers, lock};

const CHECK: &str = "up";
const LOW_DISK: ByteSize = ByteSize::gib(2);

pub async fn check(fix: bool) -> Vec<Finding> {
    // A missing home is reported with the files.
    let Ok(folder) = Folder::locate() else { return Vec::new() };
    let mut findings = vec![finding("disk", Level::Warning, disk(&folder))];
    if folder.root().exists() {
        findings.push(deployment(&folder, fix).await.unwrap_or_else(|it| finding(CHECK, Level::Failed, Err(it))));
    }
    findings
}

fn disk(folder: &Folder) -> Result<String> {
    let path = folder.root().ancestors().find(|path| path.exists()).unwrap_or(folder.root());
    let found = rustix::fs::statvfs(path).map_err(|error| cannot("measure", path, &error.into()))?;
    let free = ByteSize(found.f_bavail.saturating_mul(found.f_frsize));
    if free < LOW_DISK {
        return Err(Problem::failed(format!("only {free} is free under {}", path.display())).hint(
            "free some, since a worker that is low on disk takes no work; `longshore worker gc` shows its part",
        ));
    }
    Ok(format!("{free} is free under {}", path.display()))
}

async fn deployment(folder: &Folder, fix: bool) -> Result<Finding> {
    let warning = |message: String, hint| Ok(finding(CHECK, Level::Warning, Err(Problem::failed(message).hint(hint))));
    folder.memory()?;
    if let Some(pid) = lock::holder(&folder.lock(SUPERVISOR))? {
        return Ok(finding(CHECK, Level::Ok, Ok(format!("it is supervised by process {pid}"))));
    }
    // They may have agents at work, so ending them is no safe repair.
    let orphans = leftovers(folder).await?;
    if !orphans.is_empty() {
        let message = format!("its supervisor was killed, and nothing restarts these: {}", orphans.join(", "));
        return warning(message, "`longshore up --detach` replaces them, and `longshore down` stops them");
    }
    let debris: Vec<_> = folder.debris().into_iter().filter(|path| path.exists()).collect();
    let names = debris.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
    if debris.is_empty() {
        return Ok(finding(CHECK, Level::Ok, Ok("it is down, and has left nothing running".to_owned())));
    }
    // With the lock, no `up` can be making them just now.
    if !fix || !lock::take(&folder.lock(SUPERVISOR))? {
        return warning(format!("an interrupted `up` left {names}"), "run `longshore doctor --fix`");
    }
    for path in &debris {
        match path.is_dir() {
            true => fs::remove_dir_all(path).map_err(|error| cannot("remove", path, &error))?,
            false => remove_if_there(path)?,
        }
    }
    Ok(fixed(CHECK, format!("removed {names}, which an interrupted `up` left")))
}
