//! One service: its life, its lines in the log, and the wait until it is ready.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures::StreamExt;
use longshore_proto::v1;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{
    attempt::{
        Attempt,
        guard::{CAPPED, Guard},
        shell::{self, Pieces},
    },
    fault::{Fault, one_line},
    sandbox::Launch,
    tail::Tail,
};

/// A service that logs each query must not bury the agent's work.
const MAX_LOGGED_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 4 << 10;
const TAIL_BYTES: usize = 4 << 10;
const READY_TAIL_BYTES: usize = 300;

const READY_TIMEOUT: Duration = Duration::from_mins(1);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A command such as `pg_ctl start` succeeds and leaves its server behind, which would end with the sandbox.
/// In a process namespace, signal 0 to -1 asks whether any other process is left there.
const OUTLAST: &str = r#"/bin/sh -c -- "$1" || exit; while kill -0 -1 2>/dev/null; do sleep 0.5; done"#;

pub struct Service<'a> {
    attempt: &'a Attempt<'a>,
    declared: &'a v1::Service,
    surroundings: &'a Launch,
    guard: &'a Guard,
    /// Set once the work would go on without it.
    pub dispensable: AtomicBool,
    turn: Notify,
    tail: Mutex<Tail<TAIL_BYTES>>,
}

impl<'a> Service<'a> {
    pub fn new(
        attempt: &'a Attempt<'a>,
        declared: &'a v1::Service,
        surroundings: &'a Launch,
        guard: &'a Guard,
    ) -> Self {
        Self {
            attempt,
            declared,
            surroundings,
            guard,
            dispensable: AtomicBool::new(false),
            turn: Notify::new(),
            tail: Mutex::default(),
        }
    }

    /// Runs it from [`Service::start`] until `stop`. It succeeds only once none of its processes is left.
    pub async fn live(&self, stop: &CancellationToken) -> Result<(), Fault> {
        if stop.run_until_cancelled(self.turn.notified()).await.is_none() {
            return Ok(());
        }
        let run = async {
            let (process, pieces) = shell::start(self.attempt, self.launch()).await?;
            Ok::<_, Fault>(process.supervise(self.relay(pieces), stop.cancelled()).await?)
        };
        let (status, stopped) = run.await.inspect_err(|fault| self.guard.service_died(fault.clone()))?;
        if stopped.is_none() {
            let cap = self.guard.trouble().await.filter(|fault| fault.0.kind() == CAPPED);
            let cause = cap.map(|cap| format!(" ({cap})")).unwrap_or_default();
            let fault = self.failure(&format!("ended with exit code {}{cause}", shell::exit_code(status)));
            match self.dispensable.load(Ordering::Relaxed) {
                true => self.attempt.log.note(format!("{fault}; the agent goes on, and may repair it")).await,
                false => self.guard.service_died(fault),
            }
        }
        Ok(())
    }

    /// Ends once it is ready.
    pub async fn start(&self) -> Result<(), Fault> {
        let v1::Service { name, ready, ready_timeout, .. } = self.declared;
        self.attempt.log.note(format!("starting service {name}")).await;
        self.turn.notify_one();
        if ready.trim().is_empty() {
            return Ok(());
        }
        let time = ready_timeout.and_then(|time| time.try_into().ok()).unwrap_or(READY_TIMEOUT);
        let (began, mut pause, mut said) = (Instant::now(), FIRST_PAUSE, Tail::<READY_TAIL_BYTES>::default());
        let stop = || async move {
            tokio::select! {
                fault = self.attempt.limit.reached() => Some(fault),
                fault = self.guard.tripped() => Some(fault),
                () = sleep(time.saturating_sub(began.elapsed())) => None,
            }
        };
        let stopped = loop {
            let (process, pieces) = shell::start(self.attempt, shell::script(ready, self.surroundings.clone())).await?;
            let mut answer = Tail::default();
            let output = shell::masked(self.attempt, pieces).for_each(|piece| {
                answer.push(&piece);
                async {}
            });
            match process.supervise(output, stop()).await? {
                (_, Some(stopped)) => break stopped,
                (status, None) if status.success() => {
                    self.attempt.log.note(format!("service {name} is ready")).await;
                    return Ok(());
                }
                _ => said = answer,
            }
            tokio::select! {
                stopped = stop() => break stopped,
                () = sleep(pause) => pause = LONGEST_PAUSE.min(pause * 2),
            }
        };
        Err(stopped.unwrap_or_else(|| {
            let said = one_line(&String::from_utf8_lossy(said.bytes()));
            let said = if said.is_empty() { said } else { format!(" (its ready command says: {said})") };
            self.failure(&format!("was not ready within {}{said}", humantime::format_duration(time)))
        }))
    }

    fn launch(&self) -> Launch {
        let (command, surroundings) = (&self.declared.command, self.surroundings.clone());
        if !self.attempt.worker.sandbox.confines() {
            return shell::script(command, surroundings);
        }
        let mut launch = shell::script(OUTLAST, surroundings);
        launch.args.extend(["service".into(), command.into()]);
        launch
    }

    /// Whole lines, so that they break into nobody else's.
    async fn relay(&self, pieces: Pieces) {
        let mut pieces = std::pin::pin!(shell::masked(self.attempt, pieces));
        let (mut line, mut logged) = (Vec::new(), 0);
        while let Some(piece) = pieces.next().await {
            self.tail.lock().push(&piece);
            for part in piece.split_inclusive(|byte| *byte == b'\n') {
                if logged >= MAX_LOGGED_BYTES {
                    break;
                }
                line.extend_from_slice(part);
                if line.ends_with(b"\n") || line.len() >= MAX_LINE_BYTES {
                    logged += self.log(&std::mem::take(&mut line)).await;
                    if logged >= MAX_LOGGED_BYTES {
                        self.attempt
                            .log
                            .note(format!("no more output of service {} is logged", self.declared.name))
                            .await;
                    }
                }
            }
        }
        if !line.is_empty() {
            self.log(&line).await;
        }
    }

    /// Answers with the room that it took.
    async fn log(&self, line: &[u8]) -> usize {
        let line = format!("[{}] {}", self.declared.name, String::from_utf8_lossy(line));
        self.attempt.log.note(&line).await;
        line.len()
    }

    fn failure(&self, what: &str) -> Fault {
        let name = &self.declared.name;
        shell::setup_failure(&format!("service {name} {what}"), self.tail.lock().bytes()).hint(format!(
            "`longshore task logs` has its output; change it with `longshore repo set NAME --service {name}=CMD`"
        ))
    }
}
