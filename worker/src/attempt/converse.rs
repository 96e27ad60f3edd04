//! Runs an agent's program to its end, in the task's conversation where that can be resumed.

use std::{fs, future::pending, process::Stdio, time::Duration};

use anyhow::Context;
use longshore_proto::v1::{AgentStep, FailureKind, LeaseSecrets, SecretPurpose};
use tokio::sync::{mpsc, watch};
use tracing::instrument;
use uuid::Uuid;

use super::{Attempt, budget, denial, messages, outputs::Outputs, progress::Progress, watchdog, workspace::Workspace};
use crate::{
    adapter::{self, Conclusion, Dialogue, Doorway, Handle, Invocation, Message, Place, Places},
    disk::blocking,
    fault::Fault,
    gateway::Pass,
    sandbox::Launch,
};

#[instrument(name = "agent", skip_all, fields(kind = step.kind))]
pub async fn converse(
    attempt: &Attempt<'_>,
    workspace: &mut Workspace<'_>,
    step: &AgentStep,
    outputs: &Outputs<'_>,
    progress: &Progress<'_>,
) -> Result<Conclusion, Fault> {
    let messages = watch::Sender::default();
    let sitting = Sitting { attempt, step, outputs, progress, messages: &messages };
    tokio::select! {
        biased;
        conclusion = sitting.resume_or_start(workspace) => conclusion,
        never = messages::relay(attempt, step, &messages) => match never {},
    }
}

struct Sitting<'a> {
    attempt: &'a Attempt<'a>,
    step: &'a AgentStep,
    outputs: &'a Outputs<'a>,
    progress: &'a Progress<'a>,
    messages: &'a watch::Sender<Vec<Message>>,
}

impl Sitting<'_> {
    async fn resume_or_start(&self, workspace: &mut Workspace<'_>) -> Result<Conclusion, Fault> {
        match self.resume(workspace).await? {
            Resumption::Ran(conclusion) => return Ok(conclusion),
            Resumption::NotAsked => {}
            Resumption::Failed(why) => {
                let note = format!("the conversation cannot be resumed, so the agent starts a new one: {why}");
                self.attempt.log.note(note).await;
            }
        }
        let step = AgentStep { conversation: None, ..self.step.clone() };
        self.run(workspace, step, self.scratch("scratch")).await
    }

    async fn resume(&self, workspace: &mut Workspace<'_>) -> Result<Resumption, Fault> {
        let Self { attempt, step, progress, .. } = *self;
        let Some(conversation) = &step.conversation else { return Ok(Resumption::NotAsked) };
        let Some(handle) = Handle::of(step) else {
            return Ok(Resumption::Failed("it is another kind of agent's".to_owned()));
        };
        let scratch = self.scratch("resumed");
        let restore = async { Ok::<_, Fault>(progress.restore(&conversation.parts, &handle, &scratch.host).await) };
        if let Err(error) = attempt.limit.within(restore).await? {
            return Ok(Resumption::Failed(format!("{error:#}")));
        }
        attempt.log.note("resuming the conversation").await;
        let conclusion = self.run(workspace, step.clone(), scratch).await?;
        Ok(match conclusion.failure {
            // The program refuses the file, or the model what it holds. Either would do so in every later attempt.
            Some(failure) if failure.kind() == FailureKind::AgentFailed && !progress.was_answered() => {
                Resumption::Failed(failure.message)
            }
            _ => Resumption::Ran(conclusion),
        })
    }

    /// Each run has its own, since the worker writes there and follows no link that a program left.
    fn scratch(&self, name: &str) -> Place {
        self.attempt.worker.sandbox.place(self.outputs.folder.host.with_file_name(name), "scratch")
    }

    async fn run(&self, workspace: &mut Workspace<'_>, step: AgentStep, scratch: Place) -> Result<Conclusion, Fault> {
        let attempt = self.attempt;
        let Ready { launch, grace, mut dialogue, pass } =
            attempt.limit.within(self.prepare(workspace, step, scratch)).await?;
        let (folders, standing) =
            ([workspace.tree.host.clone(), self.outputs.folder.host.clone()], dialogue.standing());
        let guard = workspace.guard.clone();
        let (meter, account) = (&attempt.limit.meter, standing.clone());
        let run = async {
            let stdio = [Stdio::piped(), Stdio::piped(), Stdio::piped()];
            let mut process = attempt.worker.sandbox.spawn(launch, stdio).await?;
            process.grace = grace;
            process.dismissal = dialogue.dismissal();
            let (family, child) = (process.family(), &mut process.child);
            let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
            let ((stdin, stdout), stderr) = pipes.context("the agent's streams are not piped")?;
            let redactor = attempt.log.redactor();
            let (stdout, stderr) = (redactor.reader(stdout), redactor.reader(stderr));
            let (sink, mut pieces) = mpsc::channel(1);
            let relay = async {
                while let Some(piece) = pieces.recv().await {
                    attempt.log.write(piece).await;
                }
            };
            let output = async { tokio::join!(dialogue.run(stdin, stdout, stderr, sink), relay).0 };
            let idle = async {
                match self.step.idle_limit.and_then(|limit| Duration::try_from(limit).ok()) {
                    Some(limit) if !limit.is_zero() => watchdog::idle(limit, standing, meter, family, folders).await,
                    _ => pending().await,
                }
            };
            let stop = async {
                tokio::select! {
                    fault = attempt.limit.reached() => fault,
                    fault = idle => fault,
                    fault = denial::final_one(pass.as_ref()) => fault,
                    fault = budget::spent(meter, account.clone()) => fault,
                }
            };
            Ok::<_, Fault>(guard.supervise(process, output, stop).await?)
        };
        let (status, stopped) = workspace.slot().lend(run).await?;
        let denied = pass.and_then(|pass| pass.denials().last());
        let conclusion = dialogue.finish(status);
        meter.hear(account.borrow().usage);
        let stopped = stopped.or(meter.fault());
        let mut failure = denial::judge(stopped.map(|fault| fault.0).or(conclusion.failure), denied);
        if let Some(failure) = &mut failure {
            Box::pin(attempt.report_refusal(self.step, failure)).await;
        }
        Ok(Conclusion { failure, ..conclusion })
    }

    async fn prepare(&self, workspace: &Workspace<'_>, step: AgentStep, scratch: Place) -> Result<Ready, Fault> {
        let Self { attempt, outputs, progress, messages, .. } = *self;
        let places = Places {
            tree: workspace.tree.clone(),
            home: workspace.home.clone(),
            scratch: scratch.clone(),
            outputs: outputs.folder.clone(),
            inputs: outputs.inputs.clone(),
            variables: outputs.variables().into(),
            sandboxed: attempt.worker.sandbox.confines(),
            instructions: workspace.instructions.clone(),
        };
        let doorway = self.doorway().await?;
        let (artifacts, token) = (outputs.artifacts().host, doorway.token.clone());
        let invocation = blocking(move || {
            fs::create_dir_all(artifacts)?;
            fs::create_dir_all(&places.scratch.host)?;
            adapter::prepare(&step, &places, &doorway).map_err(Fault)
        });
        let Invocation { program, args, directory, env, read_only, writable, grace, route, mut dialogue } =
            invocation.await?;
        // A login may just have been renewed.
        attempt.learn_own_keys().await?;
        dialogue.listen(messages.subscribe());
        dialogue.heed(attempt.limit.meter.clone());
        progress.follow(&dialogue, scratch.host.clone());

        let mut launch = Launch { program, args, installs: read_only, ..workspace.surroundings().await? };
        launch.directory = directory.unwrap_or(launch.directory);
        launch.writable.extend([scratch, outputs.folder.clone()].into_iter().chain(writable));
        launch.read_only.push(outputs.inputs.clone());
        launch.set(attempt.variables());
        launch.set([("LONGSHORE_BASE", workspace.contents.base_layout.commit.as_str())]);
        launch.set(messages::deadline_variable(attempt));
        launch.set(outputs.variables());
        launch.set(env);
        let gateway = attempt.gateway().await?;
        Ok(Ready {
            launch,
            grace,
            dialogue,
            pass: route.map(|route| gateway.admit(token, route, attempt.limit.meter.clone())),
        })
    }

    async fn doorway(&self) -> Result<Doorway, Fault> {
        let attempt = self.attempt;
        let secrets = match self.step.model_secrets {
            true => Box::pin(attempt.secrets(SecretPurpose::Model)).await?,
            false => LeaseSecrets::default(),
        };
        Ok(Doorway {
            url: attempt.gateway().await?.url(),
            token: format!("longshore-{}", Uuid::new_v4().simple()),
            key: secrets.model_key,
            headers: secrets.model_headers.into_iter().collect(),
            time_limit: attempt.lease.time_limit.and_then(|limit| limit.try_into().ok()).unwrap_or(Duration::MAX),
        })
    }
}

struct Ready {
    launch: Launch,
    grace: Option<Duration>,
    dialogue: Dialogue,
    pass: Option<Pass>,
}

enum Resumption {
    NotAsked,
    /// With the reason.
    Failed(String),
    Ran(Conclusion),
}
