//! Runs adapters the way a worker without a sandbox does. The black-box suite covers the sandbox.

mod access;
mod command;
mod instructions;
mod launch;
mod programs;
mod steering;
mod stream;

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use longshore_proto::v1::{AgentStep, Failure, FailureKind};
use tempfile::TempDir;
use tokio::{process::Command, sync::mpsc};

use super::{Conclusion, Dialogue, Doorway, Exchange, Host, Invocation, Output, Place, Places, Standing, prepare_on};
use crate::gateway::{Gateway, Notes, Uplink};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(240);

/// A machine with one attempt's folders, and an environment that holds nothing of the real one but its `PATH`.
struct Bench {
    root: TempDir,
    places: Places,
    host: Host,
    doorway: Doorway,
    /// The gateway's.
    listener: TcpListener,
}

impl Bench {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [tree, home, scratch, outputs, inputs] = ["tree", "home", "scratch", "out", "inputs"].map(|name| {
            let path = root.path().join(name);
            fs::create_dir(&path).unwrap();
            Place { host: path.clone(), inside: path }
        });
        let variables = [("PATH".into(), "/usr/bin:/bin".into()), ("HOME".into(), root.path().join("person").into())];
        let host = Host { variables: variables.into() };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, token) = (format!("http://{}", listener.local_addr().unwrap()), "the-attempts-token".to_owned());
        let doorway = Doorway { url, token, time_limit: Duration::from_hours(1), ..Doorway::default() };
        Self {
            root,
            places: Places {
                tree,
                home,
                scratch,
                outputs,
                inputs,
                variables: Vec::new(),
                sandboxed: false,
                instructions: None,
            },
            host,
            doorway,
            listener,
        }
    }

    fn with_programs() -> Self {
        let mut bench = Self::new();
        bench.install("bin/claude", "");
        bench.install("bin/codex", "");
        bench
    }

    fn set(&mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.host.variables.insert(name.into(), value.as_ref().into());
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Makes an executable file, and its folder the whole `PATH`.
    fn install(&mut self, relative: &str, contents: &str) -> PathBuf {
        let path = self.write(relative, contents);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        self.set("PATH", path.parent().unwrap());
        path
    }

    fn prepare(&self, step: &AgentStep) -> Result<Invocation, Failure> {
        // Off the runtime's thread, as in the worker.
        let Self { places, doorway, host, .. } = self;
        std::thread::scope(|scope| scope.spawn(|| prepare_on(step, places, doorway, host)).join().unwrap())
    }

    async fn run(&self, step: &AgentStep) -> Run {
        self.run_until(self.prepare(step).unwrap(), |_| false).await
    }

    /// Stops the attempt as soon as its readable log satisfies `stop`.
    async fn run_until(&self, invocation: Invocation, stop: impl Fn(&str) -> bool) -> Run {
        let Invocation { program, args, env, route, mut dialogue, .. } = invocation;
        let (uplink, listener) =
            (Uplink::through(Matcher::builder().build_lossy()), self.listener.try_clone().unwrap());
        let gateway = Gateway::open(uplink, (None, listener), None, Notes::new(|_| async {})).unwrap();
        let _pass = route.map(|route| gateway.admit(self.doorway.token.clone(), route, Default::default()));
        let mut command = Command::new(program);
        command.args(args).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &self.places.home.host).envs(env);
        command.env("TMPDIR", &self.places.home.host).current_dir(&self.places.tree.host).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());

        let (sink, outputs) = mpsc::channel(1);
        let talk = async {
            dialogue.run(stdin.unwrap(), stdout.unwrap(), stderr.unwrap(), sink).await;
            std::future::pending().await
        };
        let logs = tokio::select! {
            logs = talk => logs,
            logs = tokio::time::timeout(PATIENCE, collect(outputs, &stop)) => logs.expect("the agent ends"),
        };
        if stop(&String::from_utf8_lossy(&logs.0)) {
            child.start_kill().unwrap();
        }
        Run::new(logs, dialogue, child.wait().await.unwrap())
    }
}

/// The readable and the raw log, until they end or the readable one satisfies `stop`.
async fn collect(mut outputs: mpsc::Receiver<Output>, stop: impl Fn(&str) -> bool) -> (Vec<u8>, Vec<u8>) {
    let (mut readable, mut raw) = (Vec::new(), Vec::new());
    while let Some(output) = outputs.recv().await {
        match output {
            Output::Readable(bytes) => readable.extend_from_slice(&bytes),
            Output::Raw(bytes) => raw.extend_from_slice(&bytes),
        }
        if stop(&String::from_utf8_lossy(&readable)) {
            break;
        }
    }
    (readable, raw)
}

struct Run {
    log: String,
    readable: Vec<u8>,
    raw: Vec<u8>,
    standing: Standing,
    conclusion: Conclusion,
}

impl Run {
    fn new((readable, raw): (Vec<u8>, Vec<u8>), dialogue: Dialogue, status: ExitStatus) -> Self {
        let standing = *dialogue.standing().borrow();
        let conclusion = dialogue.finish(status);
        Self { log: String::from_utf8_lossy(&readable).into_owned(), readable, raw, standing, conclusion }
    }

    #[track_caller]
    fn assert_succeeded(&self) {
        assert_eq!(self.conclusion.failure, None, "{}", self.log);
    }

    #[track_caller]
    fn failure(&self, kind: FailureKind) -> &Failure {
        let failure = self.conclusion.failure.as_ref().unwrap_or_else(|| panic!("no {kind:?}:\n{}", self.log));
        assert_eq!(failure.kind(), kind, "{failure:?}\n{}", self.log);
        failure
    }
}

fn limit_silence(dialogue: &mut Dialogue, limit: Duration) {
    let Exchange::JsonLines(exchange) = &mut dialogue.exchange else { panic!("a command may be silent") };
    exchange.silence_limit = limit;
}

fn step(kind: &str, prompt: &str) -> AgentStep {
    AgentStep { kind: kind.to_owned(), prompt: prompt.to_owned(), ..AgentStep::default() }
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}
