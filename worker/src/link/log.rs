//! An attempt's live log: spooled as it comes, sent at once when idle, and gathered while a call is in flight.

use std::{fmt::Display, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tracing::warn;

use super::{
    Bulk,
    spool::{LogFile, Spool},
};
use crate::{
    adapter::Output,
    disk::blocking,
    fault::one_line,
    redact::{Redactor, Stream},
};

/// Pieces on their way to the spool. A writer waits for the worker's disk at most, never for the server.
const QUEUE: usize = 64;

#[derive(Clone)]
pub struct Log(mpsc::Sender<Entry>, Redactor);

enum Entry {
    Output(Output),
    Note(String),
}

impl Log {
    /// What it knows is kept out of this log.
    pub fn redactor(&self) -> &Redactor {
        &self.1
    }

    pub async fn write(&self, output: Output) {
        // The other end lasts as long as the attempt.
        let _ = self.0.send(Entry::Output(output)).await;
    }

    /// A line of the worker's own.
    pub async fn note(&self, text: impl Display) {
        let mut text = text.to_string();
        self.1.text(&mut text);
        let line = format!("longshore: {}\n", one_line(&text));
        let _ = self.0.send(Entry::Note(line)).await;
    }
}

/// The spool's side of a [`Log`].
pub(super) struct Logs {
    files: Arc<Mutex<Files>>,
    grown: Notify,
}

struct Files {
    readable: LogFile,
    raw: LogFile,
    closed: bool,
}

impl Logs {
    pub fn new(spool: &Spool) -> Self {
        let [readable, raw] = [false, true].map(|raw| LogFile::new(raw, spool.folder()));
        Self { files: Arc::new(Mutex::new(Files { readable, raw, closed: false })), grown: Notify::new() }
    }

    /// Takes up what an earlier process left.
    pub async fn resume(&self) {
        for resumed in self.with(|files| files.both().map(LogFile::resume)).await {
            resumed.unwrap_or_else(|error| warn!("cannot read a spooled log: {error}"));
        }
    }

    /// Runs `writer`, and ends once all that it wrote is on the disk. The log is then closed.
    pub async fn record<F: Future>(&self, writer: impl FnOnce(Log) -> F) -> F::Output {
        let (sender, mut entries) = mpsc::channel(QUEUE);
        let redactor = Redactor::default();
        let mut streams = [redactor.stream(), redactor.stream()];
        let spool = async {
            let mut batch = Vec::new();
            while entries.recv_many(&mut batch, QUEUE).await > 0 {
                let batch = std::mem::take(&mut batch);
                let push = move |files: &mut Files| {
                    batch.into_iter().for_each(|entry| files.push(entry, &mut streams));
                    streams
                };
                streams = self.with(push).await;
                self.grown.notify_one();
            }
            self.with(|files| files.close(streams)).await;
            self.grown.notify_one();
        };
        tokio::join!(writer(Log(sender, redactor.clone())), spool).0
    }

    /// Ends once the log is closed and the server has all of it, or refuses it.
    pub async fn deliver(&self, bulk: &Bulk, attempt_id: &str) {
        loop {
            self.grown.notified().await;
            loop {
                let (chunks, closed) = self.with(|files| (files.both().map(LogFile::take), files.closed)).await;
                let chunks: Vec<_> = chunks.into_iter().flatten().collect();
                match (chunks.is_empty(), closed) {
                    (true, true) => return,
                    (true, false) => break,
                    (false, _) => {}
                }
                if let Err(problem) = bulk.append_log(attempt_id, chunks).await {
                    return warn!("the server refuses the rest of a log: {problem}");
                }
            }
        }
    }

    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Files) -> T + Send + 'static) -> T {
        let files = self.files.clone();
        blocking(move || work(&mut files.lock())).await
    }
}

impl Files {
    fn push(&mut self, entry: Entry, [readable, raw]: &mut [Stream; 2]) {
        match entry {
            Entry::Output(Output::Readable(bytes)) => self.readable.push(&readable.pass(bytes.into())),
            Entry::Output(Output::Raw(bytes)) => self.raw.push(&raw.pass(bytes.into())),
            Entry::Note(line) => self.readable.push_line(&line),
        }
    }

    fn close(&mut self, streams: [Stream; 2]) {
        for (file, mut stream) in self.both().into_iter().zip(streams) {
            file.push(&stream.finish());
            file.close();
        }
        self.closed = true;
    }

    fn both(&mut self) -> [&mut LogFile; 2] {
        [&mut self.readable, &mut self.raw]
    }
}
