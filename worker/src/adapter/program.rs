//! Finds an agent's program, and what the sandbox must show for it to run.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use longshore_proto::v1::{AgentStep, Failure, FailureKind};

use super::{failure, host::Host};

pub struct Program {
    pub path: PathBuf,
    /// What goes before the agent's own arguments: the script, where the program is Node.
    pub args: Vec<OsString>,
    pub read_only: Vec<PathBuf>,
}

impl Program {
    /// The step's own, or else the one that is named as its kind. `package` is the npm package to suggest when the program is missing.
    pub fn find(step: &AgentStep, package: &str, host: &Host) -> Result<Self, Failure> {
        let (name, hint) = match step.program.as_str() {
            "" => (step.kind.as_str(), format!("install it on the worker with `npm install -g {package}`")),
            own => (
                own,
                "check the agent's `--program`, or send its tasks to the workers that have it with a label".into(),
            ),
        };
        let file = resolve(name, host, &hint)?;
        let installation = installation(&file, &step.kind).to_owned();
        let unreadable =
            |error| failure::new(FailureKind::ProgramMissing, &format!("can't read {name}: {error}"), &hint);
        if !is_node_script(&file).map_err(unreadable)? {
            return Ok(Self { path: file, args: Vec::new(), read_only: vec![installation] });
        }
        // The worker's Node runs the script, whatever the repo puts on the sandbox's PATH.
        let node = resolve("node", host, &format!("install Node.js on the worker: {name} needs it"))?;
        Ok(Self { path: node.clone(), args: vec![file.into()], read_only: vec![installation, node] })
    }
}

fn resolve(name: &str, host: &Host, hint: &str) -> Result<PathBuf, Failure> {
    let file = host.which(name).and_then(|link| link.canonicalize().ok());
    let fault = if name.contains('/') { "is no program on the worker" } else { "is not on the worker's PATH" };
    file.ok_or_else(|| failure::new(FailureKind::ProgramMissing, &format!("{name} {fault}"), hint))
}

/// A program outside any package is shown alone, since its folder may be a person's home.
fn installation<'a>(file: &'a Path, name: &str) -> &'a Path {
    let npm = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let manifest = format!("{name}-package.json");
    let standalone = || file.ancestors().skip(1).take(2).find(|folder| folder.join(&manifest).is_file());
    npm.or_else(standalone).unwrap_or(file)
}

fn is_node_script(file: &Path) -> io::Result<bool> {
    const SHEBANG: &[u8] = b"#!/usr/bin/env node";
    let mut start = Vec::new();
    File::open(file)?.take(SHEBANG.len() as u64).read_to_end(&mut start)?;
    Ok(start == SHEBANG)
}
