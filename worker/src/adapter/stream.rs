//! The exchange with a program that speaks JSON lines on its standard streams.

use std::{process::ExitStatus, time::Duration};

use bstr::ByteSlice;
use bytes::{BufMut, BytesMut};
use longshore_proto::v1::FailureKind;
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

use super::{
    Conclusion, Dialogue, Output,
    event::Event,
    failure,
    journal::Journal,
    lines::{self, LINE_LIMIT, Line, Lines, Part},
    text::Tail,
};

/// A placeholder such as `dummy` is no secret, and hiding it would mangle ordinary words.
const SHORTEST_SECRET: usize = 12;
/// The programs retry a silent stream after five minutes, but Codex waits for ever for a response to begin.
const SILENCE_LIMIT: Duration = Duration::from_mins(15);

/// One program's side of the talk, free of I/O.
pub trait Protocol: Send {
    fn open(&mut self, talk: &mut Talk);
    fn hear(&mut self, message: &Value, talk: &mut Talk);
}

/// Where a [`Protocol`] puts its events and its answers.
pub struct Talk {
    journal: Journal,
    unsent: BytesMut,
}

impl Talk {
    pub fn emit(&mut self, event: Event) {
        self.journal.record(event);
    }

    pub fn send(&mut self, message: &Value) {
        self.unsent.put_slice(format!("{message}\n").as_bytes());
    }
}

/// `notices` open the readable log. The `secrets` are kept out of both logs and out of the conclusion.
pub fn dialogue(
    agent: &'static str,
    mut protocol: impl Protocol + 'static,
    notices: Vec<String>,
    mut secrets: Vec<String>,
) -> Dialogue {
    let mut talk = Talk { journal: Journal::new(agent), unsent: BytesMut::new() };
    notices.into_iter().for_each(|notice| talk.emit(Event::Notice(notice)));
    protocol.open(&mut talk);
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    let exchange =
        Exchange { protocol: Box::new(protocol), talk, secrets, stderr: Tail::default(), silence_limit: SILENCE_LIMIT };
    Dialogue(super::Exchange::JsonLines(Box::new(exchange)))
}

pub struct Exchange {
    protocol: Box<dyn Protocol>,
    talk: Talk,
    secrets: Vec<String>,
    stderr: Tail,
    pub(super) silence_limit: Duration,
}

impl Exchange {
    pub async fn run(
        &mut self,
        stdin: impl AsyncWrite + Unpin,
        stdout: impl AsyncRead + Unpin,
        stderr: impl AsyncRead + Unpin,
        sink: mpsc::Sender<Output>,
    ) {
        let (mut stdin, mut stdout, mut stderr) = (Some(stdin), Lines::new(stdout), Lines::new(stderr));
        while !(stdout.ended && stderr.ended) {
            if self.talk.journal.ending.is_some() {
                stdin = None;
            }
            let writing = stdin.is_some() && !self.talk.unsent.is_empty();
            let awaits_model = self.talk.journal.awaits_model();
            // All state is up to date before the sink is awaited, so dropping this future loses none.
            let raw = tokio::select! {
                line = stdout.next(), if !stdout.ended => self.on_stdout(line),
                line = stderr.next(), if !stderr.ended => self.on_stderr(line),
                () = tokio::time::sleep(self.silence_limit), if awaits_model => self.on_silence(),
                written = async { stdin.as_mut()?.write_buf(&mut self.talk.unsent).await.ok() }, if writing => {
                    // A program that has stopped listening explains itself by its output and its exit.
                    stdin.take_if(|_| written.is_none());
                    continue;
                }
            };
            for output in [Output::Raw(raw.into()), Output::Readable(self.talk.journal.take().into())] {
                if !matches!(&output, Output::Raw(bytes) | Output::Readable(bytes) if bytes.is_empty()) {
                    sink.send(output).await.ok();
                }
            }
        }
    }

    fn on_stdout(&mut self, line: Line) -> Vec<u8> {
        let bytes = self.redact(line.bytes);
        if line.part == Part::Whole {
            let text = String::from_utf8_lossy(&bytes);
            match lines::parse(&text) {
                Some(message) => self.protocol.hear(&message, &mut self.talk),
                None => self.talk.emit(Event::Notice(text.into_owned())),
            }
        } else if line.part == Part::First {
            let notice = format!("a line of over {} MiB is in the raw log only", LINE_LIMIT >> 20);
            self.talk.emit(Event::Notice(notice));
        }
        bytes
    }

    /// The raw log stays valid JSON lines, so stderr goes to the readable one.
    fn on_stderr(&mut self, line: Line) -> Vec<u8> {
        let bytes = self.redact(line.bytes);
        self.stderr.push(&bytes);
        let text = String::from_utf8_lossy(&bytes);
        self.talk.emit(Event::Notice(text.into_owned()));
        Vec::new()
    }

    fn on_silence(&mut self) -> Vec<u8> {
        let words = format!("nothing happened for {}", humantime::format_duration(self.silence_limit));
        let failure = failure::reported(self.talk.journal.agent, FailureKind::ModelUnavailable, &words, "");
        self.talk.emit(Event::Ended(Err(failure)));
        Vec::new()
    }

    /// An agent that prints its environment would otherwise show the worker's key to everyone who reads the log.
    fn redact(&self, line: Vec<u8>) -> Vec<u8> {
        self.secrets.iter().fold(line, |line, secret| line.replace(secret, "[redacted]"))
    }

    pub fn finish(self, status: ExitStatus) -> Conclusion {
        let Journal { agent, usage, final_message, ending, .. } = self.talk.journal;
        let failure = match ending {
            Some(Err(failure)) => Some(failure),
            Some(Ok(())) if status.success() => None,
            _ => Some(failure::exited(agent, status, &self.stderr.last_lines(3))),
        };
        Conclusion { usage, final_message, failure }
    }
}
