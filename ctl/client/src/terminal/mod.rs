//! A line to a task's terminal that mends itself, for the command line and the board alike.

pub mod mirror;
pub mod tty;

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use longshore_proto::v1::{
    Attach, Detach, Task, TaskState, TerminalInput, TerminalOpened, TerminalSize, terminal_input::Body as In,
    terminal_output::Body as Out, terminal_service_client::TerminalServiceClient,
};
use longshore_runtime::{
    problem::{Kind, Problem},
    tls::Connection,
};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};
use tokio_stream::wrappers::ReceiverStream;

use crate::{
    Result, checkout,
    link::{BRIEFLY, Link, Patience, THROUGH_AN_OUTAGE},
    output::task as show,
};

/// The messages that wait in each direction. Past these, the sender waits.
pub const QUEUE: usize = 8;

const MOST_KEYS: usize = 64 << 10;
const UNSAVED_NAMED: usize = 5;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
/// A line that has lasted this long was sound, even if it only waited.
const SOUND_AFTER: Duration = Duration::from_secs(60);

/// What the person does. They detach by dropping the sender.
pub enum Act {
    Keys(Bytes),
    Resize(TerminalSize),
}

/// What the person is shown.
pub enum Event {
    /// There is no terminal to type into just now, and this is why.
    Waiting(String),
    /// Also after each reconnect. The data that follows is drawn onto a blank screen.
    Opened(TerminalOpened),
    Data(Bytes),
    Resized(TerminalSize),
}

pub enum End {
    Detached,
    /// The terminal is gone, for this reason.
    Ended(String),
}

struct State {
    /// What the next stream begins with.
    attach: Attach,
    stream: Option<mpsc::Sender<TerminalInput>>,
    is_open: bool,
    is_leaving: bool,
}

struct Line(Mutex<State>);

/// Within what a terminal may have. A window that does not know its size gets the customary one.
pub fn size(columns: u16, rows: u16) -> TerminalSize {
    let within = |count: u16, usual| if count == 0 { usual } else { u32::from(count).min(1000) };
    TerminalSize { columns: within(columns, 80), rows: within(rows, 24) }
}

/// Attaches, and stays attached through restarts and outages. With `rejoin`, it pauses no agent.
pub async fn attend(
    link: &Link,
    (task, size, rejoin): (&str, TerminalSize, bool),
    acts: mpsc::Receiver<Act>,
    events: mpsc::Sender<Event>,
) -> Result<End> {
    let (author_name, author_email) = checkout::author().await;
    let attach = Attach { task: task.into(), size: Some(size), rejoin, author_name, author_email };
    let line = Line(Mutex::new(State { attach, stream: None, is_open: false, is_leaving: false }));
    let mut connected = pin!(line.stay_connected(link, events));
    tokio::select! {
        end = &mut connected => return end,
        () = line.pass_on(acts) => {}
    }
    line.0.lock().is_leaving = true;
    // The server ends the stream once it has audited this.
    let goodbye = async { tokio::join!(line.send(In::Detach(Detach {})), connected) };
    let _ = timeout(GOODBYE_TIMEOUT, goodbye).await;
    Ok(End::Detached)
}

/// What has become of the terminal, and what happens next. It may hold others' text.
pub fn farewell(task: &Task, end: &End) -> String {
    let name = show::name(task.number);
    let words = match (end, &task.terminal) {
        (End::Detached, Some(terminal)) if terminal.shell_of.is_some() => {
            format!("Detached from {name}. It stands still until its shell is exited, or has long been idle")
        }
        (End::Detached, Some(_)) => {
            format!("Detached from {name}. Its agent goes on, and the checks follow once it exits")
        }
        (End::Detached, None) => format!("Detached from {name}: {}", task.reason),
        (End::Ended(reason), _) if task.state() == TaskState::Finished => {
            format!("Left {name}, since {reason}. It has finished: {}", task.reason)
        }
        (End::Ended(reason), _) => format!("Left {name}, since {reason}. Next: {}", task.reason),
    };
    let mut paths: Vec<_> = task.not_saved.iter().take(UNSAVED_NAMED).map(|it| it.path.as_str()).collect();
    paths.extend((task.not_saved.len() > UNSAVED_NAMED).then_some("and more"));
    match paths.is_empty() {
        true => words,
        false => format!("{words}. NOT saved: {}; `longshore task get {name}` says why", paths.join(", ")),
    }
}

impl Line {
    async fn send(&self, body: In) {
        let stream = self.0.lock().stream.clone();
        if let Some(stream) = stream {
            // Why a stream has closed is told by its other half.
            let _ = stream.send(TerminalInput { body: Some(body) }).await;
        }
    }

    /// Keys are not kept for later, when they would reach a screen that the person has not seen.
    async fn pass_on(&self, mut acts: mpsc::Receiver<Act>) {
        while let Some(act) = acts.recv().await {
            match act {
                Act::Keys(mut keys) => {
                    while !keys.is_empty() && self.0.lock().is_open {
                        self.send(In::Keys(keys.split_to(keys.len().min(MOST_KEYS)))).await;
                    }
                }
                Act::Resize(size) => {
                    self.0.lock().attach.size = Some(size);
                    self.send(In::Resize(size)).await;
                }
            }
        }
    }

    async fn stay_connected(&self, link: &Link, events: mpsc::Sender<Event>) -> Result<End> {
        let mut patience = Patience::new(BRIEFLY);
        loop {
            let began = Instant::now();
            let problem = match self.converse(link, &events, &mut patience).await {
                Ok(reason) => return Ok(End::Ended(reason)),
                Err(problem) => problem,
            };
            if self.0.lock().is_leaving {
                return Ok(End::Detached);
            }
            self.0.lock().is_open = false;
            if began.elapsed() > SOUND_AFTER {
                patience.renew(THROUGH_AN_OUTAGE);
            }
            if problem.kind.is_transient() {
                let _ = events.send(Event::Waiting(format!("reconnecting: {problem}"))).await;
            }
            link.recover(problem, &mut patience).await?;
        }
    }

    /// One stream. Returns why the terminal is gone.
    async fn converse(&self, link: &Link, events: &mpsc::Sender<Event>, patience: &mut Patience) -> Result<String> {
        let (stream, queued) = mpsc::channel(QUEUE);
        {
            let mut state = self.0.lock();
            // It is queued before the call, or each side would wait for the other.
            let _ = stream.try_send(TerminalInput { body: Some(In::Attach(state.attach.clone())) });
            state.stream = Some(stream);
        }
        let open = |connection: Connection| async move {
            TerminalServiceClient::new(connection).attach_terminal(ReceiverStream::new(queued)).await
        };
        let mut output = link.call_once(open).await?;
        while let Some(message) = output.message().await? {
            // To ask again would open a new shell, if this one's has exited meanwhile.
            if !std::mem::replace(&mut self.0.lock().attach.rejoin, true) {
                patience.renew(THROUGH_AN_OUTAGE);
            }
            let event = match message.body {
                Some(Out::Waiting(words)) => Event::Waiting(words),
                Some(Out::Opened(opened)) => {
                    self.0.lock().is_open = true;
                    patience.renew(THROUGH_AN_OUTAGE);
                    Event::Opened(opened)
                }
                Some(Out::Data(data)) => Event::Data(data),
                Some(Out::Resized(size)) => Event::Resized(size),
                Some(Out::Ended(ended)) => return Ok(ended.reason),
                Some(Out::Line(_)) | None => continue,
            };
            let _ = events.send(event).await;
        }
        Err(Problem::new(Kind::CannotConnect, "the server ended the stream"))
    }
}
