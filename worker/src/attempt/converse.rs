//! Runs an agent's program to its end, in the task's conversation where that can be resumed.

use std::{fs, future::pending, process::Stdio, time::Duration};

use anyhow::Context;
use futures::{FutureExt, future::BoxFuture};
use longshore_proto::v1::{AgentStep, FailureKind, LeaseSecrets, SecretPurpose};
use tokio::sync::{mpsc, watch};
use tracing::instrument;
use uuid::Uuid;

use super::{
    Attempt, budget, denial, messages, outputs::Outputs, progress::Progress, pty::Seat, watchdog, workspace::Workspace,
};
use crate::{
    adapter::{self, Conclusion, Dialogue, Doorway, Handle, Invocation, Message, Place, Places},
    disk::blocking,
    fault::Fault,
    gateway::Pass,
    sandbox::{Launch, Process},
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
        let seat = attempt.limit.terminal.as_ref().zip(dialogue.interface());
        let seat = seat.map(|(terminal, interface)| Seat { attempt, step: self.step, terminal, interface });
        let run = async {
            let dismissal = dialogue.dismissal();
            let (mut process, output) = match &seat {
                Some(seat) => {
                    let (process, pty) = seat.spawn(launch).await?;
                    (process, seat.serve(pty, self.messages.subscribe()).boxed())
                }
                None => self.spawn_piped(launch, &mut dialogue).await?,
            };
            (process.grace, process.dismissal) = (grace, dismissal);
            let family = process.family();
            let idle = async {
                let limit = self.step.idle_limit.and_then(|limit| Duration::try_from(limit).ok());
                let Some(limit) = limit.filter(|limit| !limit.is_zero()) else { return pending().await };
                match &seat {
                    Some(seat) => seat.idle(limit, family, folders).await,
                    None => watchdog::idle(limit, || standing.borrow().outputs, meter, family, folders).await,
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
        let conclusion = seat.map_or_else(|| dialogue.finish(status), |seat| seat.finish(status));
        meter.hear(account.borrow().usage);
        let stopped = stopped.or(meter.fault());
        let mut failure = denial::judge(stopped.map(|fault| fault.0).or(conclusion.failure), denied);
        if let Some(failure) = &mut failure {
            Box::pin(attempt.report_refusal(self.step, failure)).await;
        }
        Ok(Conclusion { failure, ..conclusion })
    }

    /// With the exchange, which ends with the program's output.
    async fn spawn_piped<'d>(
        &'d self,
        launch: Launch,
        dialogue: &'d mut Dialogue,
    ) -> anyhow::Result<(Process, BoxFuture<'d, ()>)> {
        let log = &self.attempt.log;
        let mut process =
            self.attempt.worker.sandbox.spawn(launch, [Stdio::piped(), Stdio::piped(), Stdio::piped()]).await?;
        let child = &mut process.child;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the agent's streams are not piped")?;
        let (stdout, stderr) = (log.redactor().reader(stdout), log.redactor().reader(stderr));
        let (sink, mut pieces) = mpsc::channel(1);
        let relay = async move {
            while let Some(piece) = pieces.recv().await {
                log.write(piece).await;
            }
        };
        Ok((process, async move { tokio::join!(dialogue.run(stdin, stdout, stderr, sink), relay).0 }.boxed()))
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
            adapter::prepare(&step, &places, &doorway).map_err(Fault::from)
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
