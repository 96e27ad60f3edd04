//! One person's view of a terminal.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use longshore_proto::v1::{TerminalSize, terminal_output::Body};
use tokio::sync::broadcast::{self, error::RecvError};

use super::{Terminal, data};

pub struct Viewer {
    pub hands: Arc<Hands>,
    pending: VecDeque<Body>,
    /// Unset after the last.
    news: Option<broadcast::Receiver<Body>>,
    has_opened: bool,
}

/// What a viewer types and resizes with, while its output may be held up.
pub struct Hands {
    terminal: Terminal,
    id: u64,
}

impl Terminal {
    /// `None` for one that has left this worker.
    pub fn join(&self, size: TerminalSize) -> Option<Viewer> {
        let mut state = self.0.state.lock();
        if self.0.closed.is_cancelled() && state.ending.is_none() {
            return None;
        }
        self.0.visited.cancel();
        state.viewers_so_far += 1;
        let id = state.viewers_so_far;
        state.sizes.insert(id, size);
        self.fit(&mut state);
        let pending = match state.is_open {
            true => [self.opened()].into_iter().chain(data(state.screen.draw_with_scrollback())).collect(),
            false => [Body::Waiting("preparing the worktree".into())].into(),
        };
        let hands = Arc::new(Hands { terminal: self.clone(), id });
        Some(Viewer { hands, pending, news: Some(self.0.news.subscribe()), has_opened: false })
    }
}

impl Viewer {
    /// `None` after the last. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Body> {
        let terminal = &self.hands.terminal;
        while self.pending.is_empty() {
            let news = self.news.as_mut()?;
            let heard = tokio::select! {
                biased;
                heard = news.recv() => heard,
                () = terminal.closed() => Err(RecvError::Closed),
            };
            match heard {
                Ok(body) => self.pending.push_back(body),
                Err(RecvError::Lagged(_)) => {
                    let state = terminal.0.state.lock();
                    let size = Body::Resized(*terminal.0.size.borrow());
                    self.pending.push_back(if self.has_opened { size } else { terminal.opened() });
                    self.pending.extend(data(state.screen.draw_anew()));
                    self.news = Some(terminal.0.news.subscribe());
                }
                Err(RecvError::Closed) => {
                    self.news = None;
                    self.pending.extend(terminal.ended());
                }
            }
        }
        self.has_opened |= matches!(self.pending.front(), Some(Body::Opened(_)));
        self.pending.pop_front()
    }
}

impl Hands {
    /// Keys that come before the program are not meant for it.
    pub async fn type_in(&self, keys: Bytes) {
        let is_open = {
            let mut state = self.terminal.0.state.lock();
            state.keystrokes += u64::from(state.is_open);
            state.is_open
        };
        if is_open {
            self.terminal.type_in(keys).await;
        }
    }

    pub fn resize(&self, size: TerminalSize) {
        let mut state = self.terminal.0.state.lock();
        state.sizes.insert(self.id, size);
        self.terminal.fit(&mut state);
    }
}

impl Drop for Hands {
    fn drop(&mut self) {
        let mut state = self.terminal.0.state.lock();
        state.sizes.remove(&self.id);
        self.terminal.fit(&mut state);
    }
}
