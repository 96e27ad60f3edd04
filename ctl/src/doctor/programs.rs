//! The programs that Longshore runs.

use std::{process::Stdio, time::Duration};

use longshore_client::Result;
use longshore_proto::v1::{Finding, Level};
use longshore_runtime::problem::Problem;
use longshore_worker::{SandboxKind, adapter};
use tokio::process::Command;

use super::finding;
use crate::{
    cli,
    run::agent::BUILT_IN,
    up::{Folder, Postgres, Sandbox},
};

const OLDEST_GIT: (u32, u32) = (2, 39);
const PATIENCE: Duration = Duration::from_secs(20);

pub async fn check() -> Vec<Finding> {
    let options = Folder::locate().ok().filter(Folder::is_set_up).and_then(|folder| folder.options().ok());
    let level = |needed| if needed { Level::Failed } else { Level::Warning };
    let needs_sandbox = options.as_ref().is_some_and(|it| it.slots != Some(0) && it.sandbox != Some(Sandbox::None));
    let lfs = git(&["lfs", "version"]).await.ok_or_else(|| {
        Problem::failed("git-lfs is not installed").hint("install it, if a repo that is worked on here uses Git LFS")
    });
    let mut findings = vec![
        git_version(git(&["version"]).await),
        finding("git-lfs", Level::Warning, lfs),
        finding("sandbox", level(needs_sandbox), sandbox().await),
    ];
    findings.extend(BUILT_IN.map(|(name, install, log_in)| {
        let found = match (adapter::installed().iter().any(|kind| kind == name), adapter::logged_in(name)) {
            (true, true) => Ok(format!("{name} is installed, and has a key or a login")),
            (true, false) => Err(Problem::failed(format!("{name} is installed but not logged in")).hint(log_in)),
            (false, _) => Err(Problem::failed(format!("{name} is not on PATH"))
                .hint(format!("for a worker on this machine to offer it, run `{install}`"))),
        };
        finding(&format!("agent.{name}"), Level::Warning, found)
    }));
    if options.as_ref().is_none_or(|it| it.database_url.is_none()) {
        let found = async { Postgres::look(&Folder::locate()?).await }.await;
        let found = found.map(|bin| format!("`up` takes Postgres from {}", bin.display()));
        findings.push(finding("up.postgres", level(options.is_some()), found));
    }
    findings
}

/// The first line that it prints, if it works.
async fn git(arguments: &[&str]) -> Option<String> {
    let ended = Command::new("git").args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let ended = tokio::time::timeout(PATIENCE, ended).await.ok()?.ok().filter(|ended| ended.status.success())?;
    String::from_utf8_lossy(&ended.stdout).lines().next().map(str::to_owned)
}

fn git_version(said: Option<String>) -> Finding {
    let hint = format!("install git {}.{} or newer", OLDEST_GIT.0, OLDEST_GIT.1);
    let Some(said) = said else {
        return finding("git", Level::Failed, Err(Problem::failed("git is not on PATH, or does not run").hint(hint)));
    };
    let found = match is_recent(&said) {
        true => Ok(said),
        false => Err(Problem::failed(format!("{said} is older than any that Longshore is tested with")).hint(hint)),
    };
    finding("git", Level::Warning, found)
}

fn is_recent(said: &str) -> bool {
    let mut numbers = said.split(|it: char| !it.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT)
}

async fn sandbox() -> Result<String> {
    let options: longshore_worker::Options = cli::from_variables(&["--dir=."])?;
    longshore_worker::try_sandbox(&longshore_worker::Options { sandbox: SandboxKind::Bwrap, ..options }).await?;
    Ok("bubblewrap works".to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn gits_version_is_compared_by_number_whatever_follows_it(
            version in (1..4_u32, 0..120_u32),
            rest in r"(\.[0-9]{1,2}(\.windows\.1|-rc0| \(Apple Git-154\))?)?",
        ) {
            assert_eq!(is_recent(&format!("git version {}.{}{rest}", version.0, version.1)), version >= OLDEST_GIT);
        }
    }
}
