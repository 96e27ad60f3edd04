//! An agent stage: runs the program, then keeps its report, its edits and its files, however it ended.

use futures::future::OptionFuture;
use longshore_proto::v1::{AgentEvidence, AgentStep, FailureKind, attempt_result::Evidence};

use super::{
    Attempt,
    capture::Capture,
    checkpoint::Checkpoints,
    cited::{self, Roots},
    converse::converse,
    inputs,
    manager::Tools,
    outputs::Outputs,
    progress::Progress,
    review,
    services::Services,
    start::{Start, stamp},
    workspace::Workspace,
};
use crate::{adapter::Conclusion, fault::Fault, git::Author};

pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &AgentStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    // No worktree is prepared for an agent that may not call its model.
    attempt.limit.within(attempt.limit.meter.room()).await?;
    let stamp = stamp(attempt, step);
    let outputs = Outputs::new(attempt, start);
    // A slot that is dropped halfway is lost, so nothing here is cut short by another's failure.
    let (workspace, inputs, diff) = tokio::join!(
        Box::pin(prepare(attempt, start, step, stamp.author.clone())),
        Box::pin(attempt.limit.within(inputs::fetch(attempt, &step.inputs, &outputs.inputs.host))),
        OptionFuture::from(step.reviews.then(|| Box::pin(attempt.limit.within(review::diff_for_prompt(start))))),
    );
    let (mut workspace, ()) = (workspace?, inputs?);
    let mut step = AgentStep { prompt: step.prompt.clone() + &diff.transpose()?.unwrap_or_default(), ..step.clone() };

    let mut services = Services::beside(attempt, &workspace).await?;
    services.optional = !start.is_at_base();
    if step.manages {
        workspace.tools = Some(Box::pin(Tools::give(attempt, &mut step)).await?);
    }
    let step = &step;

    let progress = Progress::new(attempt, start, step);
    let mut capture = step.writes.then(|| Capture::new(attempt, start, &workspace, stamp));
    let checkpoints = Checkpoints { attempt, start, progress: &progress, capture: capture.as_mut() };
    // These futures are large, and each layer around them would hold copies on the thread's stack.
    let agent = Box::pin(converse(attempt, &mut workspace, step, &outputs, &progress));
    let Conclusion { final_message, failure } = Box::pin(services.during(Box::pin(checkpoints.during(agent)))).await?;

    workspace.tools = None;

    let mut found = AgentEvidence { final_message, ..progress.evidence(attempt.parcel).await };
    found.report = outputs.report().await;
    let mut kept = Ok(());
    if let Some(capture) = &mut capture {
        kept = Box::pin(capture.finish()).await;
        capture.describe(&mut found);
        found.hits = capture.hits().await?;
    }
    let roots = Roots { tree: workspace.tree.inside.clone(), artifacts: outputs.artifacts().inside };
    // The slot is tidied while the rest is spooled.
    drop(workspace);
    let (artifacts, report) =
        (outputs.keep_artifacts().await, cited::read(found.report.as_deref().unwrap_or_default()));
    if let Some(capture) = &capture {
        let cited = Box::pin(cited::find(attempt, &report, &roots, capture, &artifacts)).await;
        kept = kept.and(cited.map(|cited| found.cited = cited).map_err(Fault::from));
    }
    found.images = artifacts.images;
    if report["status"] == "continue" {
        progress.hand_on().await;
    }
    let kept = kept.and(outputs.keep_document().await.map(|sha256| found.document_sha256 = sha256));
    *evidence = Some(Evidence::Agent(found));
    match (failure, kept) {
        (None, kept) => kept,
        (Some(failure), Ok(())) => Err(failure.into()),
        (Some(failure), Err(also)) => {
            if also.0 != failure {
                attempt.log.note(also).await;
            }
            Err(failure.into())
        }
    }
}

async fn prepare<'a>(
    attempt: &'a Attempt<'a>,
    start: &'a Start,
    step: &AgentStep,
    author: Author,
) -> Result<Workspace<'a>, Fault> {
    let mut workspace = Workspace::take(attempt, start, author).await?;
    if step.reviews && !start.is_at_base() {
        Box::pin(workspace.prepare_for_review(&step.kind)).await?;
        return Ok(workspace);
    }
    match workspace.prepare().await {
        // The task's own commits broke the set-up, and the agent is here to repair them.
        Err(fault) if fault.0.kind() == FailureKind::SetupFailed && !start.is_at_base() => {
            attempt.log.note("set-up failed on the task's commits, so the agent starts without it").await;
            workspace.prepare_without_setup().await?;
        }
        prepared => prepared?,
    }
    Ok(workspace)
}
