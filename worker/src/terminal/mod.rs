//! An attempt's terminal, between the program on its pty and the people who attach. It is there from the lease's
//! arrival, so that people can wait in it, and no viewer ever holds the program up.

mod filter;
mod screen;
#[cfg(test)]
mod tests;
mod transcript;
mod viewer;

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use longshore_proto::v1::{Lease, TerminalEnded, TerminalOpened, TerminalSize, lease::Step, terminal_output::Body};
use parking_lot::Mutex;
use tokio::sync::{broadcast, mpsc, watch};
use tokio_util::sync::CancellationToken;

use self::screen::Screen;

/// A viewer that falls so many pieces behind gets the screen drawn anew.
const BACKLOG: usize = 512;
const KEYS_QUEUED: usize = 64;
const MAX_DATA_BYTES: usize = 64 << 10;
/// Until somebody attaches.
const FIRST_SIZE: TerminalSize = TerminalSize { columns: 100, rows: 30 };

/// Its clones are the same terminal.
#[derive(Clone)]
pub struct Terminal(Arc<Shared>);

struct Shared {
    is_agent: bool,
    state: Mutex<State>,
    news: broadcast::Sender<Body>,
    keys: (mpsc::Sender<Bytes>, tokio::sync::Mutex<mpsc::Receiver<Bytes>>),
    size: watch::Sender<TerminalSize>,
    visited: CancellationToken,
    closed: CancellationToken,
}

struct State {
    screen: Screen,
    is_open: bool,
    /// Why it has closed for good. One that may open on another worker has none.
    ending: Option<String>,
    /// By viewer.
    sizes: BTreeMap<u64, TerminalSize>,
    viewers_so_far: u64,
    keystrokes: u64,
}

impl Terminal {
    pub fn of(lease: &Lease) -> Option<Self> {
        let Some(Step::Agent(step)) = &lease.step else { return None };
        step.terminal.as_ref().map(|terminal| Self::new(!terminal.shell))
    }

    fn new(is_agent: bool) -> Self {
        let (keys, typed) = mpsc::channel(KEYS_QUEUED);
        let (screen, sizes) = (Screen::new(FIRST_SIZE), BTreeMap::new());
        Self(Arc::new(Shared {
            is_agent,
            state: Mutex::new(State { screen, is_open: false, ending: None, sizes, viewers_so_far: 0, keystrokes: 0 }),
            news: broadcast::Sender::new(BACKLOG),
            keys: (keys, typed.into()),
            size: watch::Sender::new(FIRST_SIZE),
            visited: CancellationToken::new(),
            closed: CancellationToken::new(),
        }))
    }

    /// Call it before a program's first output.
    pub fn open(&self) {
        let mut state = self.0.state.lock();
        if !std::mem::replace(&mut state.is_open, true) {
            self.tell(self.opened());
        }
    }

    /// Takes in a program's output, and answers what that asks of a terminal. Returns the lines that have left the screen.
    pub fn show(&self, output: &[u8]) -> String {
        let mut state = self.0.state.lock();
        let (shown, answers) = state.screen.take_in(output);
        data(shown).for_each(|piece| self.tell(piece));
        if !answers.is_empty() {
            // A program that reads nothing has no use for them.
            let _ = self.0.keys.0.try_send(answers.into());
        }
        state.screen.transcript().take()
    }

    /// The lines on the screen that the log does not have yet. Without `all`, one that is being typed is left out.
    pub fn transcribe(&self, all: bool) -> String {
        self.0.state.lock().screen.transcribe(all)
    }

    /// The screen, as plain text.
    pub fn rows(&self) -> Vec<String> {
        self.0.state.lock().screen.rows()
    }

    /// Without a `reason`, people's lines just end, and they look for the terminal's next worker.
    pub fn close(&self, reason: Option<String>) {
        let mut state = self.0.state.lock();
        if !self.0.closed.is_cancelled() {
            state.ending = reason;
            self.0.closed.cancel();
        }
    }

    pub async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    /// Comes once anybody has attached.
    pub async fn visited(&self) {
        self.0.visited.cancelled().await;
    }

    /// Rises whenever a person types.
    pub fn keystrokes(&self) -> u64 {
        self.0.state.lock().keystrokes
    }

    /// Whether the program tells pasted text from typed keys, as an agent's interface does once it is up.
    pub fn takes_pastes(&self) -> bool {
        self.0.state.lock().screen.takes_pastes()
    }

    /// That of its smallest viewer, or of the last that it had.
    pub fn size(&self) -> watch::Receiver<TerminalSize> {
        self.0.size.subscribe()
    }

    /// Waits while the program does not read.
    pub async fn type_in(&self, keys: Bytes) {
        // It cannot fail, since `self` has the receiver.
        let _ = self.0.keys.0.send(keys).await;
    }

    /// For the program's input. Dropping the future loses nothing.
    pub async fn typed(&self) -> Bytes {
        self.0.keys.1.lock().await.recv().await.unwrap_or_default()
    }

    fn fit(&self, state: &mut State) {
        let smallest = |side: fn(&TerminalSize) -> u32| state.sizes.values().map(side).min();
        let Some((columns, rows)) = smallest(|size| size.columns).zip(smallest(|size| size.rows)) else { return };
        let size = TerminalSize { columns: columns.clamp(2, 1000), rows: rows.clamp(2, 1000) };
        if size != *self.0.size.borrow() {
            state.screen.resize(size);
            self.0.size.send_replace(size);
            if state.is_open {
                self.tell(Body::Resized(size));
            }
        }
    }

    fn opened(&self) -> Body {
        Body::Opened(TerminalOpened { size: Some(*self.0.size.borrow()), agent: self.0.is_agent, ..Default::default() })
    }

    fn ended(&self) -> Option<Body> {
        self.0.state.lock().ending.clone().map(|reason| Body::Ended(TerminalEnded { reason }))
    }

    /// Only under the state's lock, so that a new viewer misses nothing and sees nothing twice.
    fn tell(&self, news: Body) {
        // There may be nobody.
        let _ = self.0.news.send(news);
    }
}

fn data(text: String) -> impl Iterator<Item = Body> {
    let all = Bytes::from(text);
    (0..all.len()).step_by(MAX_DATA_BYTES).map(move |at| Body::Data(all.slice(at..all.len().min(at + MAX_DATA_BYTES))))
}
