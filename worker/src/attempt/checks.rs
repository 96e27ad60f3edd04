//! A command stage: each command runs on exactly the lease's commit.

use std::time::Duration;

use longshore_proto::v1::{
    Command, CommandEvidence, CommandResult, CommandStep, FailureKind, attempt_result::Evidence,
};
use tokio::time::sleep;
use tracing::{Span, field, instrument};

use super::{Attempt, guard::CAPPED, services::Services, shell, start::Start, workspace::Workspace};
use crate::{fault::Fault, git::Author};

/// As for a command that got SIGKILL.
const KILLED: i32 = 137;

pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &CommandStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    let mut workspace = Workspace::take(attempt, start, Author::longshore()).await?;
    // Also without commands, which is how a repo's set-up is tested.
    workspace.prepare().await?;
    let services = Services::beside(attempt, &workspace).await?;
    let checks = async {
        let mut results = Vec::new();
        for command in &step.commands {
            // What one check builds stays for the next, unless it also changed what is committed.
            let changed = if results.is_empty() { None } else { workspace.first_change().await? };
            if let Some(path) = &changed {
                attempt.log.note(format!("a check changed {path:?}, so the next one gets a clean checkout")).await;
                workspace.prepare().await?;
            }
            results.push(check(attempt, &mut workspace, command).await?);
        }
        Ok(results)
    };
    let results = Box::pin(services.during(Box::pin(checks))).await?;
    *evidence = Some(Evidence::Command(CommandEvidence { commit: start.commit.to_string(), results }));
    Ok(())
}

#[instrument(skip_all, fields(name = command.name, exit_code = field::Empty))]
async fn check(
    attempt: &Attempt<'_>,
    workspace: &mut Workspace<'_>,
    command: &Command,
) -> Result<CommandResult, Fault> {
    let name = &command.name;
    attempt.log.note(format!("running check {name}")).await;
    let mut launch = shell::script(&command.command, workspace.surroundings());
    launch.set(attempt.variables());
    let time = command.timeout.and_then(|time| time.try_into().ok()).unwrap_or(Duration::MAX);
    let stop = async {
        tokio::select! {
            fault = attempt.limit.reached() => fault,
            () = sleep(time) => {
                let time = humantime::format_duration(time);
                Fault::new(FailureKind::TimedOut, format!("it reached its time limit of {time}"))
            }
        }
    };
    let guard = workspace.guard.clone();
    let mut ran = workspace.slot().lend(shell::run(attempt, &guard, launch, stop)).await?;

    let exit_code = if ran.stopped.is_some() { KILLED } else { ran.exit_code };
    Span::current().record("exit_code", exit_code);
    let timed_out = ran.stopped.as_ref().is_some_and(|fault| fault.0.kind() == FailureKind::TimedOut);
    match &ran.stopped {
        // It is this check that fails, and its author reads why.
        Some(fault) if fault.0.kind() == CAPPED => {
            let killed = format!("check {name} was killed: {fault}");
            attempt.log.note(format!("{killed}; {}", fault.0.hint)).await;
            ran.tail.drain(..ran.tail.len().saturating_sub(shell::TAIL_BYTES - killed.len() - 2));
            ran.tail.extend(format!("\n{killed}\n").bytes());
            guard.cap.forget();
        }
        Some(fault) if !timed_out => return Err(fault.clone()),
        Some(fault) => attempt.log.note(format!("check {name} was killed: {fault}")).await,
        None => attempt.log.note(format!("check {name} exited with code {exit_code}")).await,
    }
    Ok(CommandResult {
        name: name.clone(),
        exit_code,
        timed_out,
        output: ran.tail.into(),
        runs: 1,
        ..CommandResult::default()
    })
}
