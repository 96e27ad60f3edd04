//! The steps from an empty folder, or a stopped deployment, to one that takes work.

use std::{ffi::OsString, net::SocketAddr, path::PathBuf, time::Duration};

use longshore_client::{
    Result,
    command::{token, worker},
    contexts::{Contexts, LOCAL},
    link::Link,
    output::Output,
    values::Pair,
};
use longshore_proto::v1::{CreateTokenRequest, Role, Worker};
use longshore_runtime::{
    enrolment::{Enrolment, Joiner},
    files::remove_if_there,
    problem::Problem,
};
use rustix::process::Signal;
use serde_json::Value;

use super::{
    Agents, Folder, Options, Place, Running, Sandbox, address,
    folder::{Memory, SERVER, WORKER},
    log::Log,
    part::{self, Part},
    postgres::{Postgres, SocketFolder},
    supervisor::own_program,
};

const DATABASE_URL: &str = "LONGSHORE_SERVER_DATABASE_URL";
const CERTIFICATE_LIFE: &str = "LONGSHORE_SERVER_CERTIFICATE_LIFE";
const SERVER_NAME: &str = "the control plane";
const WORKER_NAME: &str = "local";

/// Another program may take a free port before the server binds it.
const PORT_TRIES: u32 = 5;

pub struct Deployment<'a> {
    folder: &'a Folder,
    program: PathBuf,
    /// In the order that they were started.
    pub parts: Vec<Part>,
    socket: Option<SocketFolder>,
}

impl<'a> Deployment<'a> {
    pub fn new(folder: &'a Folder, program: PathBuf) -> Self {
        Self { folder, program, parts: Vec::new(), socket: None }
    }

    /// Whatever it has started is in `parts`, also when it fails or is dropped halfway.
    pub async fn start(&mut self, options: Options, place: Place, output: &Output) -> Result<Running> {
        let (options, last_port) = (self.folder.complete(options)?, self.folder.memory()?.port);
        let mut listen = address::choose(options.listen, last_port)?;
        let database = match &options.database_url {
            Some(url) => url.clone(),
            None => self.start_postgres(output).await?,
        };
        let mut tries = 1;
        let link = loop {
            match self.start_server(&options, &database, listen).await {
                Err(_) if tries < PORT_TRIES && !address::is_free(listen) => {
                    if let Some(server) = self.parts.pop_if(|part| part.name == SERVER_NAME) {
                        server.stop().await;
                    }
                    (listen, tries) = (address::choose(options.listen, None)?, tries + 1);
                }
                link => break link?,
            }
        };
        let slots = if options.slots == Some(0) { 0 } else { self.start_worker(&options, &link).await?.slots };
        Contexts::open()?.save(LOCAL, &link.credentials())?;
        self.folder.remember(&Memory { options, port: Some(listen.port()) })?;
        Ok(Running {
            pid: std::process::id().cast_signed(),
            server: address::url(listen),
            shared_at: address::for_others(listen).map(|host| format!("https://{host}:{}", listen.port())),
            slots,
            place,
            agents: Agents::here(),
        })
    }

    /// Gives the connection string.
    async fn start_postgres(&mut self, output: &Output) -> Result<String> {
        Postgres::find(self.folder, output).await?.serve(&mut self.parts).await?;
        Ok(self.socket.insert(SocketFolder::of(self.folder)?).connection_string())
    }

    /// Gives a link as its admin. Logging in afresh each time keeps the address and the certificate current.
    async fn start_server(&mut self, options: &Options, database: &str, listen: SocketAddr) -> Result<Link> {
        let token = self.init_server(database, listen).await?;
        let mut flags = vec![flag("listen", listen.to_string())];
        flags.extend(options.http_listen.map(|address| flag("http-listen", address.to_string())));
        flags.extend(time_flag("lease-time", options.lease_time));
        flags.extend(time_flag("forge-poll", options.forge_poll));
        if listen.ip().is_loopback() && std::env::var_os(CERTIFICATE_LIFE).is_none() {
            // Its keys lie beside the authority's, and a short life would only lock out whoever leaves it idle.
            flags.push(flag("certificate-life", "2y"));
        }
        let server = self.start_daemon(SERVER_NAME, SERVER, flags, (DATABASE_URL, database.to_owned()))?;
        let enrolment = Enrolment::new(&token, &[address::url(listen)], Joiner::Person)?;
        Link::connect(server.ready(async || enrolment.send().await).await?).await
    }

    async fn init_server(&self, database: &str, listen: SocketAddr) -> Result<String> {
        let (log_file, log) = Log::open(self.folder.log(SERVER))?;
        let mut command = own_program(&self.program, self.folder);
        command.args(["server", "init", "--json"]).env(DATABASE_URL, database);
        command.args([flag("dir", self.folder.data(SERVER)), flag("port", listen.port().to_string())]);
        command.args(address::hosts(listen).into_iter().map(|host| flag("host", host)));
        let child = command.stdout(std::process::Stdio::piped()).stderr(log_file).kill_on_drop(true).spawn();
        let child = child.map_err(|error| Problem::failed(format!("cannot start {SERVER_NAME}: {error}")))?;
        let ended = child.wait_with_output().await;
        let answer = ended.as_ref().ok().and_then(|ended| serde_json::from_slice::<Value>(&ended.stdout).ok());
        let token = answer.and_then(|answer| Some(answer["token"].as_str()?.to_owned()));
        token.ok_or_else(|| log.cause(SERVER_NAME, ended.map(|ended| ended.status)))
    }

    async fn start_worker(&mut self, options: &Options, link: &Link) -> Result<Worker> {
        let ours = async || Ok::<_, Problem>(worker::list(link).await?.into_iter().find(|it| it.name == WORKER_NAME));
        let before = ours().await?;
        if before.is_none() {
            // A certificate from another database names nobody in this one.
            remove_if_there(&self.folder.data(WORKER).join("credentials.json"))?;
        }
        let request = CreateTokenRequest { name: WORKER_NAME.into(), role: Role::Worker.into(), ..Default::default() };
        let token = token::create(link, request).await?.token;

        let mut flags = vec![flag("name", WORKER_NAME)];
        flags.extend(link.credentials().servers.iter().map(|server| flag("server", server)));
        flags.extend(options.slots.map(|slots| flag("slots", slots.to_string())));
        flags.push(flag("sandbox", if options.sandbox == Some(Sandbox::None) { "none" } else { "bwrap" }));
        flags.extend(options.label.iter().map(|Pair(key, value)| flag("label", format!("{key}={value}"))));
        flags.extend(options.mount.iter().map(|path| flag("mount", path)));
        flags.extend(options.docker_socket.iter().map(|path| flag("docker-socket", path)));
        flags.extend(options.max_memory.iter().map(|size| flag("max-memory", size)));
        flags.extend(options.max_processes.map(|most| flag("max-processes", most.to_string())));
        flags.extend(time_flag("checkpoint-interval", options.checkpoint_interval));
        flags.extend(options.min_free_disk.iter().map(|size| flag("min-free-disk", size)));
        flags.extend(options.cache_size.iter().map(|size| flag("cache-size", size)));
        flags.extend(time_flag("cache-age", options.cache_age));
        let part = self.start_daemon("the worker", WORKER, flags, ("LONGSHORE_WORKER_JOIN", token))?;

        // After a crash, the last worker counts as connected for a while.
        let last_seen = before.and_then(|worker| worker.last_seen_at);
        let is_new = |worker: &Worker| worker.connected && worker.last_seen_at != last_seen;
        part.ready(async || ours().await?.filter(is_new).ok_or_else(|| Problem::failed("it has not connected"))).await
    }

    /// Starts `longshore NOUN run`. Its secret goes in a variable, which `ps` does not show.
    fn start_daemon(
        &mut self,
        name: &'static str,
        noun: &'static str,
        mut flags: Vec<OsString>,
        secret: (&'static str, String),
    ) -> Result<&mut Part> {
        flags.extend([flag("dir", self.folder.data(noun)), flag("hold-lock", self.folder.lock(noun))]);
        let (program, folder) = (self.program.clone(), self.folder.clone());
        let launch = move |log| {
            let mut command = own_program(&program, &folder);
            command.args([noun, "run", "--json"]).args(&flags).env_remove(DATABASE_URL).env(secret.0, &secret.1);
            part::spawn(&mut command, log)
        };
        Ok(self.parts.push_mut(Part::start(name, self.folder.log(noun), Signal::TERM, Box::new(launch))?))
    }
}

/// With `=`, so that a value may start with a dash.
fn flag(name: &str, value: impl Into<OsString>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value.into());
    flag
}

fn time_flag(name: &str, time: Option<Duration>) -> Option<OsString> {
    time.map(|time| flag(name, humantime::format_duration(time).to_string()))
}
