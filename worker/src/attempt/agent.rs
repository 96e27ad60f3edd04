//! An agent stage: runs the program, then keeps its report, its edits and its files, however it ended.

use std::{fs, path::Path, process::Stdio};

use anyhow::Context;
use longshore_proto::v1::{AgentEvidence, AgentStep, FailureKind, attempt_result::Evidence};
use tokio::sync::mpsc;
use tracing::instrument;

use super::{Attempt, capture, outputs::Outputs, start::Start, workspace::Workspace};
use crate::{
    adapter::{self, Conclusion, Invocation, Places},
    disk::blocking,
    fault::Fault,
    git::{Author, Stamp},
    sandbox::Launch,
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
    let Conclusion { usage, final_message, failure } = converse(attempt, &mut workspace, step, &outputs).await?;

    let mut found = AgentEvidence { usage, final_message, ..AgentEvidence::default() };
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

#[instrument(name = "agent", skip_all, fields(kind = step.kind))]
async fn converse(
    attempt: &Attempt<'_>,
    workspace: &mut Workspace<'_>,
    step: &AgentStep,
    outputs: &Outputs<'_>,
) -> Result<Conclusion, Fault> {
    let sandbox = &attempt.worker.sandbox;
    let places = Places {
        tree: workspace.tree.clone(),
        home: workspace.home.clone(),
        scratch: sandbox.place(outputs.folder.host.with_file_name("scratch"), "scratch"),
        sandboxed: sandbox.confines(),
    };
    let (step, artifacts, scratch) = (step.clone(), outputs.artifacts().host, places.scratch.clone());
    let invocation = blocking(move || {
        fs::create_dir_all(artifacts)?;
        fs::create_dir(&places.scratch.host)?;
        adapter::prepare(&step, &places).map_err(Fault)
    });
    let Invocation { program, args, env, read_only, writable, mut dialogue } = attempt.limit.within(invocation).await?;

    let mut launch = Launch { program, args, installs: read_only, ..workspace.surroundings() };
    launch.writable.extend([scratch, outputs.folder.clone()].into_iter().chain(writable));
    launch.set(attempt.variables());
    launch.set(outputs.variables());
    launch.set(env);

    let run = async {
        let mut process = sandbox.spawn(launch, [Stdio::piped(), Stdio::piped(), Stdio::piped()]).await?;
        let child = &mut process.child;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the agent's streams are not piped")?;
        let (sink, mut pieces) = mpsc::channel(1);
        let relay = async {
            while let Some(piece) = pieces.recv().await {
                attempt.log.write(piece).await;
            }
        };
        let output = async { tokio::join!(dialogue.run(stdin, stdout, stderr, sink), relay).0 };
        Ok::<_, Fault>(process.supervise(output, attempt.limit.reached()).await?)
    };
    let (status, stopped) = workspace.slot().lend(run).await?;
    let conclusion = dialogue.finish(status);
    Ok(Conclusion { failure: stopped.map(|fault| fault.0).or(conclusion.failure), ..conclusion })
}
