//! An agent stage: runs the program, then keeps its report, its edits and its files, however it ended.

use std::path::Path;

use longshore_proto::v1::{AgentEvidence, AgentStep, FailureKind, attempt_result::Evidence};

use super::{
    Attempt, capture, converse::converse, outputs::Outputs, progress::Progress, start::Start, workspace::Workspace,
};
use crate::{
    adapter::Conclusion,
    fault::Fault,
    git::{Author, Stamp},
    worktree::TREE,
};

pub async fn run(
    attempt: &Attempt<'_>,
    start: &Start,
    step: &AgentStep,
    evidence: &mut Option<Evidence>,
) -> Result<(), Fault> {
    let author = Author::new(&step.author_name, &step.author_email);
    let mut workspace = Workspace::take(attempt, start, author.clone()).await?;
    match workspace.prepare().await {
        // The task's own commits broke the set-up, and the agent is here to repair them.
        Err(fault) if fault.0.kind() == FailureKind::SetupFailed && !start.is_at_base() => {
            attempt.log.note("set-up failed on the task's commits, so the agent starts without it").await;
            workspace.prepare_without_setup().await?;
        }
        prepared => prepared?,
    }
    if workspace.prepared.get(&Path::new(TREE).join(".gitmodules")).is_some() {
        attempt.log.note("submodules are not checked out, and edits inside them are not kept").await;
    }

    let outputs = Outputs::new(attempt, start);
    let progress = Progress::new(attempt, start, step);
    let Conclusion { final_message, failure } = converse(attempt, &mut workspace, step, &outputs, &progress).await?;

    let mut found = AgentEvidence { final_message, ..progress.evidence(attempt.parcel).await };
    let keep = async {
        found.report = outputs.report().await;
        let stamp = Stamp { task_id: attempt.lease.task_id.clone(), author, subject: step.commit_subject.clone() };
        let edits = match step.writes {
            true => capture::keep_edits(attempt, start, &mut workspace, &stamp, &mut found.work).await,
            false => Ok(()),
        };
        // The slot is tidied while the rest is spooled.
        drop(workspace);
        outputs.keep_artifacts().await;
        edits
    };
    let kept = keep.await;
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
