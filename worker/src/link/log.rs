//! An attempt's live log: sent at once when idle, and gathered while a call is in flight.

use std::{fmt::Display, path::Path};

use futures::future::{Fuse, FusedFuture, FutureExt};
use tokio::sync::mpsc;
use tracing::warn;

use super::{Bulk, spool::Spool};
use crate::{adapter::Output, disk::blocking, fault::one_line};

/// Pieces on their way to the spool. A writer waits for the worker's disk at most, never for the server.
const QUEUE: usize = 64;

pub struct Log(mpsc::Sender<Entry>);

enum Entry {
    Output(Output),
    Note(String),
}

impl Log {
    /// The future delivers the log. It ends once the `Log` is dropped and the server has all of it.
    pub fn open<'a>(
        bulk: &'a Bulk,
        attempt_id: &'a str,
        spool_in: &Path,
    ) -> (Self, impl Future<Output = ()> + use<'a>) {
        let (sender, entries) = mpsc::channel(QUEUE);
        let spools = Spools { readable: Spool::new(false, spool_in), raw: Spool::new(true, spool_in) };
        (Self(sender), deliver(bulk, attempt_id, entries, spools))
    }

    pub async fn write(&self, output: Output) {
        // The other end is gone only where the server has refused the log.
        let _ = self.0.send(Entry::Output(output)).await;
    }

    /// A line of the worker's own.
    pub async fn note(&self, text: impl Display) {
        let line = format!("longshore: {}\n", one_line(&text.to_string()));
        let _ = self.0.send(Entry::Note(line)).await;
    }
}

struct Spools {
    readable: Spool,
    raw: Spool,
}

impl Spools {
    fn record(&mut self, entry: Entry) {
        match entry {
            Entry::Output(Output::Readable(bytes)) => self.readable.push(&bytes),
            Entry::Output(Output::Raw(bytes)) => self.raw.push(&bytes),
            Entry::Note(line) => self.readable.push_line(&line),
        }
    }
}

async fn deliver(bulk: &Bulk, attempt_id: &str, mut entries: mpsc::Receiver<Entry>, mut spools: Spools) {
    let mut call = Box::pin(Fuse::terminated());
    let mut closed = false;
    while !(closed && call.is_terminated()) {
        let mut batch = Vec::new();
        tokio::select! {
            count = entries.recv_many(&mut batch, QUEUE), if !closed => closed = count == 0,
            outcome = &mut call, if !call.is_terminated() => {
                if let Err(problem) = outcome {
                    return warn!("the server refuses the rest of a log: {problem}");
                }
            }
        }
        let idle = call.is_terminated();
        let chunks;
        (spools, chunks) = blocking(move || {
            batch.into_iter().for_each(|entry| spools.record(entry));
            let both = [&mut spools.readable, &mut spools.raw];
            let chunks: Vec<_> = both.into_iter().filter(|_| idle).filter_map(|spool| spool.take(closed)).collect();
            (spools, chunks)
        })
        .await;
        if !chunks.is_empty() {
            call.set(bulk.append_log(attempt_id, chunks).fuse());
        }
    }
}
