//! An agent stage: runs the program, then keeps its report, its edits and its files, however it ended.

use longshore_proto::v1::{AgentEvidence, AgentStep, FailureKind, attempt_result::Evidence};

use super::{
    Attempt,
    capture::Capture,
    checkpoint::Checkpoints,
    converse::converse,
    outputs::Outputs,
    progress::Progress,
    services::Services,
    start::{Start, stamp},
    workspace::Workspace,
};
use crate::{adapter::Conclusion, fault::Fault};

pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &AgentStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    let stamp = stamp(attempt, step);
    let mut workspace = Workspace::take(attempt, start, stamp.author.clone()).await?;
    match workspace.prepare().await {
        // The task's own commits broke the set-up, and the agent is here to repair them.
        Err(fault) if fault.0.kind() == FailureKind::SetupFailed && !start.is_at_base() => {
            attempt.log.note("set-up failed on the task's commits, so the agent starts without it").await;
            workspace.prepare_without_setup().await?;
        }
        prepared => prepared?,
    }

    let mut services = Services::beside(attempt, &workspace).await?;
    services.optional = !start.is_at_base();

    let outputs = Outputs::new(attempt, start);
    let progress = Progress::new(attempt, start, step);
    let mut capture = step.writes.then(|| Capture::new(attempt, start, &workspace, stamp));
    let checkpoints = Checkpoints { attempt, start, progress: &progress, capture: capture.as_mut() };
    // These futures are large, and each layer around them would hold copies on the thread's stack.
    let agent = Box::pin(converse(attempt, &mut workspace, step, &outputs, &progress));
    let Conclusion { final_message, failure } = Box::pin(services.during(Box::pin(checkpoints.during(agent)))).await?;

    let mut found = AgentEvidence { final_message, ..progress.evidence(attempt.parcel).await };
    found.report = outputs.report().await;
    let mut kept = Ok(());
    if let Some(capture) = &mut capture {
        kept = Box::pin(capture.finish()).await;
        capture.describe(&mut found);
    }
    // The slot is tidied while the rest is spooled.
    drop(workspace);
    outputs.keep_artifacts().await;
    *evidence = Some(Evidence::Agent(found));
    match (failure, kept) {
        (None, kept) => kept,
        (Some(failure), Ok(())) => Err(Fault(failure)),
        (Some(failure), Err(also)) => {
            if also.0 != failure {
                attempt.log.note(also).await;
            }
            Err(Fault(failure))
        }
    }
}
