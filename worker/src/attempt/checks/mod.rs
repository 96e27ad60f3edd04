//! A command stage: each command runs on exactly the lease's commit.

mod junit;
mod list;
mod reports;
mod run;
#[cfg(test)]
mod tests;

use longshore_proto::v1::{Command, CommandEvidence, CommandResult, CommandStep, attempt_result::Evidence};

use self::run::Runner;
use super::{Attempt, patterns::Patterns, services::Services, start::Start, workspace::Workspace};
use crate::{fault::Fault, git::Author};

pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &CommandStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    let skipped = |command: &Command| CommandResult { name: command.name.clone(), ..CommandResult::default() };
    let mut results: Vec<_> = step.commands.iter().map(skipped).collect();
    let due = due(attempt, start, &step.commands).await?;
    // Also without commands, which is how a repo's set-up is tested.
    if !due.is_empty() || step.commands.is_empty() {
        let mut workspace = Workspace::take(attempt, start, Author::longshore()).await?;
        workspace.prepare().await?;
        let services = Services::beside(attempt, &workspace).await?;
        let checks = async {
            let mut runner = Runner::new(attempt, &mut workspace);
            for index in due {
                results[index] = runner.check(&step.commands[index]).await?;
            }
            Ok(())
        };
        Box::pin(services.during(Box::pin(checks))).await?;
    }
    *evidence = Some(Evidence::Command(CommandEvidence { commit: start.commit.to_string(), results }));
    Ok(())
}

/// The places of those that are to run. On the base itself there is no diff to go by, so all do.
async fn due(attempt: &Attempt<'_>, start: &Start, commands: &[Command]) -> Result<Vec<usize>, Fault> {
    if start.is_at_base() || commands.iter().all(|command| command.paths.is_empty()) {
        return Ok((0..commands.len()).collect());
    }
    let changes = start.store.compare(&start.base.commit, &start.commit).await?;
    let mut due = Vec::new();
    for (index, Command { name, paths, .. }) in commands.iter().enumerate() {
        let patterns = Patterns::new(paths)?;
        if paths.is_empty() || changes.iter().any(|change| patterns.covers(change)) {
            due.push(index);
        } else {
            attempt.log.note(format!("check {name} is skipped, as no change matches {patterns}")).await;
        }
    }
    Ok(due)
}
