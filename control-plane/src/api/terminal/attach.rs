//! One person's line, from its attach to its audited end. The end of a line ends no terminal.

use std::{net::IpAddr, sync::Mutex, time::Duration};

use futures::StreamExt;
use longshore_proto::v1::{
    Attach, TerminalEnded, TerminalInput, TerminalOpened, TerminalOutput, TerminalSize, terminal_input::Body as In,
    terminal_output::Body as Out,
};
use longshore_rules::{
    ids::TaskId,
    settings::Credit,
    task::{Input, Lease},
};
use longshore_runtime::problem::Problem;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tonic::Streaming;
use uuid::Uuid;

use super::{LINES_A_REPLICA, LINES_A_TASK, QUEUE, WorkerEnd, entry, first_message, ring};
use crate::{
    api::{Api, Caller, Feed, Sink},
    engine::Job,
    error::{Error, Result},
    signals::{Topic, lock},
    store::{self, line::Line, request::Deed},
};

/// How long a worker's last output may trail the end of its lease, and the other way round.
const TRAILING: Duration = Duration::from_secs(3);

struct Attachment {
    api: Api,
    task: TaskId,
    line: Line,
    person: Sink<TerminalOutput>,
    size: Mutex<TerminalSize>,
    /// Once it has answered.
    worker: Mutex<Option<mpsc::Sender<Result<TerminalInput, tonic::Status>>>>,
}

enum End {
    Detached,
    Disconnected,
    Ended(String),
}

pub async fn open(
    api: &Api,
    caller: Caller,
    mut inbound: Streaming<TerminalInput>,
    reached_at: Option<IpAddr>,
) -> Result<Feed<TerminalOutput>> {
    let Some(In::Attach(attach)) = first_message(&mut inbound).await?.body else {
        return Err(Problem::invalid("the stream must begin with an attach").into());
    };
    let record = api.find(&caller, &attach.task).await?;
    let size = Mutex::new(checked(attach.size.unwrap_or_default())?);
    let room = api.terminals.room.clone().try_acquire_owned();
    let room = room.map_err(|_| Error::not_ready(format!("this replica has {LINES_A_REPLICA} terminals open")))?;
    let line = Line {
        id: Uuid::new_v4(),
        task: record.machine.number,
        person: caller.name.clone(),
        replica: api.replica.clone(),
        route: api.terminals.whereabouts.route(reached_at),
    };
    let (person, feed) = mpsc::channel(QUEUE);
    let attachment =
        Attachment { api: api.clone(), task: record.id, line, person: Sink(person), size, worker: Mutex::default() };
    api.streams.spawn(async move {
        let last = match attachment.run(&caller, attach, inbound).await {
            Ok(End::Detached | End::Disconnected) => return,
            Ok(End::Ended(reason)) => Ok(TerminalOutput { body: Some(Out::Ended(TerminalEnded { reason })) }),
            Err(error) => Err(error.into()),
        };
        let _ = timeout(TRAILING, attachment.person.0.send(last)).await;
        drop(room);
    });
    Ok(feed.into())
}

fn checked(size: TerminalSize) -> Result<TerminalSize> {
    match size {
        TerminalSize { columns: 1..=1000, rows: 1..=1000 } => Ok(size),
        _ => Err(Problem::invalid("a terminal has 1 to 1000 columns and rows").into()),
    }
}

impl Attachment {
    async fn run(&self, caller: &Caller, attach: Attach, inbound: Streaming<TerminalInput>) -> Result<End> {
        let Self { api, line, .. } = self;
        self.begin(attach).await?;
        let end = tokio::select! {
            biased;
            () = api.shutdown.cancelled() => Err(Error::stopping()),
            lapse = api.lapse_of(caller) => Err(lapse),
            lost = self.keep_line() => Err(lost),
            end = self.listen(inbound) => end,
            () = self.person.0.closed() => Ok(End::Disconnected),
            reason = self.show() => reason.map(End::Ended),
        };
        lock(&self.worker).take();
        let why = match &end {
            Ok(End::Detached) => "detached".to_owned(),
            Ok(End::Disconnected) => "the connection was lost".to_owned(),
            Ok(End::Ended(reason)) => reason.clone(),
            Err(error) => error.to_string(),
        };
        if let Err(error) = api.close_line(line, why).await {
            tracing::warn!("a detach will be audited late: {error}");
        }
        end
    }

    /// Takes a place among the task's lines, and asks for a terminal. No byte passes before that is audited.
    async fn begin(&self, Attach { rejoin, author_name, author_email, .. }: Attach) -> Result<()> {
        let Self { api, line, .. } = self;
        let author_email = author_email.or(api.callers.email(&line.person).await?);
        let mut client = api.store.get().await?;
        let db = client.transaction().await?;
        if !store::line::open(&db, line, api.lease_time, LINES_A_TASK).await? {
            let problem = Problem::wrong_state(format!("{} has {LINES_A_TASK} people attached already", line.task));
            return Err(problem.hint("one of them has to detach first").into());
        }
        if rejoin {
            store::audit::insert(&db, &[entry(line, "attach_terminal", Some("rejoined".into()))]).await?;
            return Ok(db.commit().await?);
        }
        db.commit().await?;
        drop(client);
        let (by, credit) =
            (line.person.clone(), Credit::of(&line.person, author_name.as_deref(), author_email.as_deref()));
        let job = Job::Change { task: self.task, actor: by.clone(), input: Input::Attach { by, credit }, limits: None };
        let asked = api.engine.submit(job, Deed { entry: entry(line, "attach_terminal", None), key: None }).await;
        if asked.is_err() {
            store::line::close(&api.store.get().await?, line.id).await?;
        }
        asked.map(drop)
    }

    /// An outage of Postgres ends no line while it lasts.
    async fn keep_line(&self) -> Error {
        let Self { api, line, .. } = self;
        loop {
            sleep(api.lease_time / 6).await;
            if let Ok(false) =
                async { store::line::renew(&api.store.get().await?, line.id, api.lease_time).await }.await
            {
                return Error::not_ready("the line was taken for abandoned");
            }
        }
    }

    /// Keys that come before the worker has answered are for nobody.
    async fn listen(&self, mut inbound: Streaming<TerminalInput>) -> Result<End> {
        while let Ok(Some(message)) = inbound.message().await {
            match &message.body {
                Some(In::Resize(size)) => *lock(&self.size) = checked(*size)?,
                Some(In::Keys(keys)) if keys.len() > 64 << 10 => {
                    return Err(Problem::invalid("a message has over 64 KiB of keys").into());
                }
                Some(In::Keys(_) | In::Detach(_)) => {}
                Some(In::Attach(_)) | None => continue,
            }
            let (leaves, worker) = (matches!(message.body, Some(In::Detach(_))), lock(&self.worker).clone());
            if let Some(worker) = worker {
                let _ = worker.send(Ok(message)).await;
            }
            if leaves {
                return Ok(End::Detached);
            }
        }
        Ok(End::Disconnected)
    }

    /// Returns why the terminal is gone. If it is only the line, the error makes the person rejoin.
    async fn show(&self) -> Result<String> {
        let lease = match self.await_lease().await? {
            Ok(lease) => lease,
            Err(reason) => return Ok(reason),
        };
        let mut gone = std::pin::pin!(self.await_end_of(&lease));
        let mut passing = std::pin::pin!(self.pass_output(&lease));
        let (said, gone) = tokio::select! {
            said = &mut passing => match said? {
                Some(said) => (Some(said), timeout(TRAILING, gone).await.ok()),
                None => (None, None),
            },
            gone = &mut gone => (timeout(TRAILING, passing).await.ok().and_then(Result::ok).flatten(), Some(gone)),
        };
        match (said, gone) {
            (_, Some(None)) => Err(Error::not_ready(format!("the terminal has left worker {}", lease.worker))),
            (Some(reason), _) | (None, Some(Some(reason))) => Ok(reason),
            (None, None) => Err(Error::not_ready(format!("the line to worker {} broke", lease.worker))),
        }
    }

    /// The lease that has the terminal, or else why none will.
    async fn await_lease(&self) -> Result<Result<Lease, String>> {
        let (mut changes, mut said) = (self.api.signals.subscribe(Topic::Task(self.task)), String::new());
        loop {
            let record = store::task::get(&self.api.store.get().await?, self.task).await?;
            let Some(terminal) = record.machine.terminal(&record.settings.workflow) else {
                return Ok(Err(closed()));
            };
            if let Some(lease) = terminal.lease {
                return Ok(Ok(lease));
            }
            let reason = self.api.task_view(&record, Duration::ZERO).await?.reason;
            if reason != said {
                said.clone_from(&reason);
                self.say(Out::Waiting(reason)).await;
            }
            changes.changed().await;
        }
    }

    /// Once the lease has the terminal no more: why it is gone, or `None` if it is on its way elsewhere.
    async fn await_end_of(&self, lease: &Lease) -> Option<String> {
        let mut changes = self.api.signals.subscribe(Topic::Task(self.task));
        loop {
            match async { store::task::get(&self.api.store.get().await?, self.task).await }.await {
                Ok(record) => match record.machine.terminal(&record.settings.workflow) {
                    Some(terminal) if terminal.lease.as_ref() == Some(lease) => {}
                    Some(_) => return None,
                    None => return Some(closed()),
                },
                Err(error) if error.is_transient() => {}
                Err(error) => return Some(error.to_string()),
            }
            changes.changed().await;
        }
    }

    /// Returns the worker's reason for the terminal's end, if it gave one.
    async fn pass_output(&self, lease: &Lease) -> Result<Option<String>> {
        self.say(Out::Waiting(format!("calling worker {}", lease.worker))).await;
        let rung = *lock(&self.size);
        let WorkerEnd { mut output, input } = ring::until_answered(&self.api, &self.line, lease, rung).await?;
        *lock(&self.worker) = Some(input.0.clone());
        let size = *lock(&self.size);
        if size != rung {
            input.send(TerminalInput { body: Some(In::Resize(size)) }).await;
        }
        while let Some(TerminalOutput { body }) = output.next().await {
            match body {
                Some(Out::Opened(opened)) => {
                    let (task_number, worker) = (self.line.task.0, lease.worker.clone());
                    self.say(Out::Opened(TerminalOpened { task_number, worker, ..opened })).await;
                }
                Some(Out::Ended(ended)) => {
                    lock(&self.worker).take();
                    return Ok(Some(ended.reason));
                }
                Some(Out::Line(_)) | None => {}
                Some(body) => self.say(body).await,
            }
        }
        Ok(None)
    }

    async fn say(&self, body: Out) {
        self.person.send(TerminalOutput { body: Some(body) }).await;
    }
}

fn closed() -> String {
    "the terminal has closed".into()
}
