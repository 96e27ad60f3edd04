//! A whole deployment of real processes: Postgres, a control plane, workers that join by token, and a remote.

use std::{
    ffi::OsStr,
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    pin::Pin,
};

use longshore_runtime::{
    credentials::Credentials,
    enrolment::{Enrolment, Joiner},
};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Cli, Postgres, Process, Remote, eventually, json::text, own_address};

/// The agent `script` runs the first `sh` block of its prompt, which it keeps in `$HOME/prompt`.
const SCRIPT_AGENT: &str = r#"cat > "$HOME/prompt"; awk '/^```sh$/ {on = 1; next} on && /^```$/ {exit} on' "$HOME/prompt" > "$HOME/script"; sh -e "$HOME/script""#;

/// It has the repo `app`, whose default agent is `script`. Fields drop in order, so processes end before their files go.
pub struct Fleet {
    pub workers: Vec<Process>,
    /// The first replica.
    pub server: Process,
    others: Vec<Process>,
    pub postgres: Postgres,
    /// Logged in as the admin.
    pub cli: Cli,
    pub remote: Remote,
    /// Of the first replica.
    pub address: SocketAddr,
    /// Of every replica.
    pub addresses: Vec<SocketAddr>,
    options: FleetBuilder,
    dir: TempDir,
}

#[derive(Clone)]
pub struct FleetBuilder {
    workers: usize,
    replicas: usize,
    durable: bool,
    server_args: Vec<String>,
    env: Vec<(String, String)>,
}

pub struct WorkerBuilder<'a> {
    fleet: &'a mut Fleet,
    name: String,
    args: Vec<String>,
    cli: Cli,
}

/// Holds a script up until the test lets it go on. Workers see it through a read-only mount.
pub struct Gate(PathBuf);

impl Fleet {
    /// By default with one worker, `w1`, of two slots, and with retries that wait milliseconds.
    pub fn start() -> FleetBuilder {
        FleetBuilder { workers: 1, replicas: 1, durable: false, server_args: vec![], env: vec![] }
    }

    /// A scratch folder that goes with the fleet.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Another worker, or the same one again: its folder and its home are kept by name.
    pub fn worker(&mut self, name: &str) -> WorkerBuilder<'_> {
        let cli = self.options.cli(&self.dir().join(format!("{name}-home")));
        WorkerBuilder { fleet: self, name: name.into(), args: vec![], cli }
    }

    pub fn worker_dir(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    /// Starts the control plane again, after killing it if it still runs.
    pub async fn restart_server(&mut self) {
        self.restart_replica(0);
        eventually("the control plane", async || (self.cli.run(&["status"]).await.code == 0).then_some(())).await;
    }

    /// Replaces the further flags of `server run`, from each replica's next start on.
    pub fn set_server_args(&mut self, args: &[&str]) {
        self.options.server_args = args.iter().map(|arg| arg.to_string()).collect();
    }

    /// They count from 0.
    pub fn replica(&mut self, index: usize) -> &mut Process {
        if index == 0 { &mut self.server } else { &mut self.others[index - 1] }
    }

    /// Kills it if it still runs, and does not wait until it serves again.
    pub fn restart_replica(&mut self, index: usize) {
        self.replica(index).kill();
        *self.replica(index) = self.options.spawn_server(self.dir(), &self.postgres, &self.addresses, index);
    }

    pub async fn listening(&mut self, index: usize) {
        eventually("a replica", async || {
            self.replica(index).assert_running();
            tokio::net::TcpStream::connect(self.addresses[index]).await.ok()
        })
        .await;
    }

    /// For `--server`.
    pub fn url(&self, index: usize) -> String {
        format!("https://{}", self.addresses[index])
    }

    pub async fn token(&self, role: &str, name: &str) -> String {
        self.token_in(role, name, &[]).await
    }

    /// Without projects, it is for all.
    pub async fn token_in(&self, role: &str, name: &str, projects: &[&str]) -> String {
        let mut args = vec!["token", "create", "--role", role, "--name", name];
        args.extend(projects.iter().flat_map(|project| ["--project", project]));
        text(&self.cli.json(&args).await["token"]).to_owned()
    }

    /// Another person, logged in.
    pub async fn person(&self, role: &str, name: &str) -> Cli {
        self.person_in(role, name, &[]).await
    }

    pub async fn person_in(&self, role: &str, name: &str, projects: &[&str]) -> Cli {
        let cli = self.options.cli(&self.dir().join(format!("{name}-home")));
        cli.ok(&["login", &self.token_in(role, name, projects).await]).await;
        cli
    }

    /// For speaking gRPC directly.
    pub async fn credentials(&self, role: &str, name: &str) -> Credentials {
        self.credentials_in(role, name, &[]).await
    }

    pub async fn credentials_in(&self, role: &str, name: &str, projects: &[&str]) -> Credentials {
        let joiner = if role == "worker" { Joiner::Worker(None) } else { Joiner::Person };
        Enrolment::new(&self.token_in(role, name, projects).await, &[], joiner).unwrap().send().await.unwrap()
    }

    pub fn gate(&self, name: &str) -> Gate {
        Gate(self.dir().join("gates").join(name))
    }

    /// Changes the repo `app`.
    pub async fn set_repo(&self, flags: &[&str]) {
        self.cli.ok(&[&["repo", "set", "app"], flags].concat()).await;
    }

    /// A task in which the agent runs `script` with `sh -e`. Returns its number.
    pub async fn enqueue(&self, script: &str) -> String {
        self.enqueue_with(script, &["--repo", "app"]).await
    }

    pub async fn enqueue_with(&self, script: &str, flags: &[&str]) -> String {
        let brief = format!("Run the script\n\n```sh\n{script}\n```");
        self.cli.json(&[&["enqueue", "--brief", &brief], flags].concat()).await["number"].to_string()
    }

    /// Enqueues a script whose agent runs on w1, and its later stages on a new worker that has not seen the repo.
    pub async fn enqueue_across_workers(&mut self, script: &str) -> String {
        let gate = self.gate("handover");
        let task = self.enqueue(&format!("echo waiting; {}; {script}", gate.wait())).await;
        self.logged(&task, "waiting").await;
        self.cli.ok(&["worker", "drain", "w1", "--finish"]).await;
        self.worker("w2").join().await;
        gate.open();
        task
    }

    pub async fn task(&self, task: &str) -> Value {
        self.cli.json(&["task", "get", task]).await
    }

    /// The task once it has finished or needs input.
    pub async fn settled(&self, task: &str) -> Value {
        self.cli.run(&["--json", "task", "wait", task]).await.json()
    }

    /// The task once it has settled, which it must do with this outcome.
    pub async fn finished(&self, task: &str, outcome: &str) -> Value {
        let settled = self.settled(task).await;
        if settled["outcome"] != outcome {
            panic!("expected {outcome}, but got {settled:#}\n{}", self.logs(task).await);
        }
        settled
    }

    /// The branch of a task, once it is delivered.
    pub async fn delivered(&self, task: &str) -> String {
        text(&self.finished(task, "delivered").await["branch"]).to_owned()
    }

    /// The task once `condition` holds of it.
    pub async fn task_when(&self, task: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually("a task to reach a state", async || Some(self.task(task).await).filter(&condition)).await
    }

    pub async fn logs(&self, task: &str) -> String {
        self.cli.ok(&["task", "logs", task]).await
    }

    pub async fn logged(&self, task: &str, text: &str) {
        eventually(&format!("{text:?} in the log"), async || self.logs(task).await.contains(text).then_some(())).await;
    }

    /// Until no slot is busy.
    pub async fn idle(&self) {
        let idle = async || (self.cli.json(&["status"]).await["busy_slots"] == 0).then_some(());
        eventually("the agents to end", idle).await;
    }
}

impl FleetBuilder {
    /// Named `w1`, `w2` and so on.
    #[must_use]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Tokens name them all.
    #[must_use]
    pub fn replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    /// With `fsync` on.
    #[must_use]
    pub fn durable(self) -> Self {
        Self { durable: true, ..self }
    }

    /// More flags for `server run`.
    #[must_use]
    pub fn server_args(mut self, args: &[&str]) -> Self {
        self.server_args.extend(args.iter().map(|arg| arg.to_string()));
        self
    }

    /// A variable for every process.
    #[must_use]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    fn cli(&self, home: &Path) -> Cli {
        self.env.iter().fold(Cli::new(home), |cli, (name, value)| cli.env(name, value))
    }

    fn spawn_server(&self, dir: &Path, postgres: &Postgres, addresses: &[SocketAddr], index: usize) -> Process {
        let (address, log) = (addresses[index], dir.join(format!("server-{index}.log")));
        let cli = self.cli(&dir.join("server-home")).env("LONGSHORE_SERVER_RETRY_DELAY", "10ms");
        let mut command =
            cli.command(&["server", "run", "--database-url", &postgres.url(), "--listen", &address.to_string()]);
        Process::spawn(command.arg("--dir").arg(dir.join("server")).args(&self.server_args), &log)
    }

    async fn build(self) -> Fleet {
        longshore_runtime::tls::install_provider();
        let dir = TempDir::with_prefix("longshore-").unwrap();
        fs::create_dir(dir.path().join("gates")).unwrap();
        let (postgres, cli) = (Postgres::start(self.durable).await, self.cli(&dir.path().join("admin-home")));
        let addresses: Vec<_> = (0..self.replicas).map(|_| own_address()).collect();
        let hosts: Vec<_> = addresses.iter().map(ToString::to_string).collect();
        let (hosts, server_dir) = (hosts.join(","), dir.path().join("server"));
        let place = ["--dir", server_dir.to_str().unwrap(), "--host", &hosts];
        let initialised =
            cli.json(&[&["server", "init", "--database-url", &postgres.url()], &place[..]].concat()).await;
        let token = text(&initialised["token"]).to_owned();
        let spawn = |index| self.spawn_server(dir.path(), &postgres, &addresses, index);
        let mut replicas: Vec<_> = (0..self.replicas).map(spawn).collect();
        let remote = Remote::new(&dir.path().join("app"));
        let (server, address) = (replicas.remove(0), addresses[0]);
        let mut fleet = Fleet {
            workers: vec![],
            server,
            others: replicas,
            postgres,
            cli,
            remote,
            address,
            addresses,
            options: self,
            dir,
        };
        for index in 0..fleet.options.replicas {
            fleet.listening(index).await;
        }
        fleet.cli.ok(&["login", &token]).await;
        fleet.cli.ok(&["agent", "add", "script", "--kind", "command", "--command", SCRIPT_AGENT]).await;
        fleet.cli.ok(&["repo", "add", "app", "--url", fleet.remote.url(), "--agent", "script"]).await;
        for number in 1..=fleet.options.workers {
            fleet.worker(&format!("w{number}")).join().await;
        }
        fleet
    }
}

impl IntoFuture for FleetBuilder {
    type Output = Fleet;
    type IntoFuture = Pin<Box<dyn Future<Output = Fleet>>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.build())
    }
}

impl WorkerBuilder<'_> {
    /// More flags for `worker run`.
    #[must_use]
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|arg| arg.to_string()));
        self
    }

    #[must_use]
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { cli: self.cli.env(name, value), ..self }
    }

    /// `worker run` with a new token, for a test that starts it in its own way.
    pub async fn command(&self) -> std::process::Command {
        let token = self.fleet.token("worker", &self.name).await;
        let mut command =
            self.cli.clone().env("LONGSHORE_WORKER_SLOTS", "2").command(&["worker", "run", "--join", &token]);
        command.arg("--dir").arg(self.fleet.worker_dir(&self.name)).arg("--mount").arg(self.fleet.dir().join("gates"));
        command.args(&self.args);
        command
    }

    /// Adds it to [`Fleet::workers`], once it is connected.
    pub async fn join(self) {
        let mut process =
            Process::spawn(&mut self.command().await, &self.fleet.dir().join(format!("{}.log", self.name)));
        eventually("a worker to connect", async || {
            process.assert_running();
            let workers = self.fleet.cli.json(&["worker", "list"]).await;
            let connected = |worker: &Value| worker["name"] == self.name && worker["connected"] == true;
            workers.as_array().unwrap().iter().any(connected).then_some(())
        })
        .await;
        self.fleet.workers.push(process);
    }
}

impl Gate {
    /// A line of shell that ends once the gate is open, or its folder is gone: without a sandbox it outlives its worker.
    pub fn wait(&self) -> String {
        format!(r#"until [ -e '{}' ]; do [ -d "$PWD" ] || exit 1; sleep 0.02; done"#, self.0.display())
    }

    pub fn open(&self) {
        fs::write(&self.0, "").unwrap();
    }
}
