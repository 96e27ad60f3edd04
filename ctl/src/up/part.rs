//! One supervised process.

use std::{
    fs::File,
    io,
    path::PathBuf,
    process::Stdio,
    time::{Duration, Instant, SystemTime},
};

use longshore_client::{
    Result,
    output::{Output, text},
};
use longshore_runtime::problem::{Kind, Problem};
use rustix::process::{Pid, Signal};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::{lock, log::Log, poll};

/// How long a process has to stop before it is killed. A worker may need most of it to put its edits on its disk.
pub const GRACE: Duration = Duration::from_secs(45);

/// Long enough for Postgres to recover from a crash.
pub const START_LIMIT: Duration = Duration::from_secs(120);

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// Starts the process with [`spawn`], given its log.
pub type Launch = Box<dyn Fn(File) -> io::Result<Child>>;

pub struct Part {
    pub name: &'static str,
    launch: Launch,
    stop_signal: Signal,
    log: Log,
    child: Child,
}

impl Part {
    pub fn start(name: &'static str, log: PathBuf, stop_signal: Signal, launch: Launch) -> Result<Self> {
        let (child, log) = Self::launch(name, log, &launch)?;
        Ok(Self { name, launch, stop_signal, log, child })
    }

    fn launch(name: &str, log: PathBuf, launch: &Launch) -> Result<(Child, Log)> {
        let (file, log) = Log::open(log)?;
        Ok((launch(file).map_err(|error| Problem::failed(format!("cannot start {name}: {error}")))?, log))
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Waits until `probe` passes, or fails with the process's own account of why it ended.
    pub async fn ready<T>(&mut self, mut probe: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut last = None;
        let passed = poll::until(START_LIMIT, async || Ok(probe().await.map_err(|problem| last = Some(problem)).ok()));
        let passed = tokio::select! {
            passed = passed => passed?,
            ended = self.child.wait() => return Err(self.log.cause(self.name, ended)),
        };
        passed.ok_or_else(|| {
            let cause = last.map(|problem| format!(": {problem}")).unwrap_or_default();
            Problem::failed(format!("{} was not ready after {} s{cause}", self.name, START_LIMIT.as_secs()))
                .hint(format!("its log is {}", self.log.path.display()))
        })
    }

    /// Starts the process again each time that it ends, ever less eagerly while it keeps ending. Returns only
    /// for one that the deployment turns away.
    pub async fn keep_running(&mut self, output: &Output) {
        let mut pause = FIRST_PAUSE;
        loop {
            let since = Instant::now();
            let cause = self.log.cause_when(self.name, &mut self.child).await;
            let now = text::time(Some(SystemTime::now().into()));
            if cause.kind == Kind::NotAuthenticated {
                // An admin has removed it, and no restart undoes that.
                output.warn(&format!("{now}: {cause}"), Some("it stays stopped until `longshore down` and `up`"));
                return;
            }
            output.warn(&format!("{now}: {cause}"), Some("it is being started again"));
            pause = if since.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            sleep(pause).await;
            match Self::launch(self.name, self.log.path.clone(), &self.launch) {
                Ok(started) => (self.child, self.log) = started,
                Err(problem) => output.problem(&problem),
            }
        }
    }

    pub async fn stop(mut self) {
        // A child that has been waited for has no id, so no other process can be meant.
        let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) else { return };
        if lock::send(pid, self.stop_signal).is_err() || timeout(GRACE, self.child.wait()).await.is_err() {
            let _ = timeout(GRACE, self.child.kill()).await;
        }
    }
}

/// In a process group of its own, so that Ctrl-C reaches only the supervisor, which stops the parts in order.
pub fn spawn(command: &mut Command, log: File) -> io::Result<Child> {
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()
}
