//! Everything that the client prints: for people, or as JSON for scripts.

pub mod inbox;
pub mod journal;
pub mod json;
pub mod judgement;
pub mod long_run;
pub mod preview;
mod progress;
pub mod rehearsal;
pub mod scorecard;
pub mod spending;
pub mod table;
pub mod task;
pub mod text;
pub mod ticket;
pub mod worker;

use std::io::{self, Write};

use anstyle::Style;
use longshore_runtime::problem::{Kind, Problem};
pub use progress::Progress;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};
use text::{BAD, FAINT, NOTICE, STRONG, lines, paint};

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Human,
    Json,
}

pub struct Output {
    format: Format,
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self { format }
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Whether the reader of stdout has gone, and a stream should end.
    pub fn is_closed(&self) -> bool {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
        poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
    }

    /// Gives up on `next` once the reader of stdout has gone, so that a quiet stream ends too.
    pub async fn while_read<T>(&self, next: impl Future<Output = T>) -> Option<T> {
        const LOOK_UP: std::time::Duration = std::time::Duration::from_secs(1);
        let mut next = std::pin::pin!(next);
        while !self.is_closed() {
            if let Ok(next) = tokio::time::timeout(LOOK_UP, &mut next).await {
                return Some(next);
            }
        }
        None
    }

    /// Prints a message of the protocol.
    pub fn show<M: prost::Name>(&self, message: &M, human: impl FnOnce(&M) -> String) -> Result<()> {
        self.either(|| json::render(message), || human(message))
    }

    /// Prints a list. People are told on stderr that there is `nothing`.
    pub fn list<M: prost::Name>(&self, items: &[M], nothing: &str, human: impl FnOnce(&[M]) -> String) -> Result<()> {
        if items.is_empty() && !self.is_json() {
            self.note(nothing);
            return Ok(());
        }
        self.either(|| items.iter().map(json::render).collect(), || human(items))
    }

    /// Prints one line of JSON, or lines for people.
    pub fn either(&self, json: impl FnOnce() -> Result<Value>, human: impl FnOnce() -> String) -> Result<()> {
        match self.format {
            Format::Json => self.bytes(format!("{}\n", json()?).as_bytes()),
            Format::Human => self.styled(&(human() + "\n")),
        }
    }

    /// Prints text that is safe for a terminal. Its colours are dropped where they are not wanted.
    pub fn styled(&self, text: &str) -> Result<()> {
        self.bytes(self.coloured(text).as_bytes())
    }

    /// With its colours, if stdout is to have any.
    pub fn coloured(&self, text: &str) -> String {
        match anstream::AutoStream::choice(&io::stdout()) {
            anstream::ColorChoice::Never => anstream::adapter::strip_str(text).to_string(),
            _ => text.to_owned(),
        }
    }

    /// Prints exactly these bytes.
    pub fn bytes(&self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            // The reader has had enough, and the exit code still tells how the command went.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| Problem::failed(format!("cannot write the output: {error}"))),
        }
    }

    /// Tells a person what is going on, on stderr. Scripts are not told.
    pub fn note(&self, message: &str) {
        if !self.is_json() {
            to_stderr(&format!("{}\n", paint(FAINT, &lines(message))));
        }
    }

    pub fn warn(&self, message: &str, hint: Option<&str>) {
        self.report(("warning", NOTICE), json!({"warning": message, "hint": hint}), message, hint);
    }

    pub fn problem(&self, problem: &Problem) {
        self.error(problem.kind.name(), &problem.message, problem.hint.as_deref());
    }

    pub fn error(&self, code: &str, message: &str, hint: Option<&str>) {
        self.report(("error", BAD), error_document(code, message, hint), message, hint);
    }

    fn report(&self, (label, style): (&str, Style), document: Value, message: &str, hint: Option<&str>) {
        if self.is_json() {
            let _ = io::stderr().write_all(format!("{document}\n").as_bytes());
            return;
        }
        let indented = |text| lines(text).replace('\n', "\n  ");
        let hint = hint.map(|hint| format!("{} {}\n", paint(STRONG, "hint:"), indented(hint))).unwrap_or_default();
        to_stderr(&format!("{} {}\n{hint}", paint(style.bold(), &format!("{label}:")), indented(message)));
    }
}

pub fn error_document(code: &str, message: &str, hint: Option<&str>) -> Value {
    json!({"error": code, "message": message, "hint": hint})
}

/// Reads back the error that another `longshore --json` process printed.
pub fn parse_error(line: &str) -> Option<Problem> {
    let document: Value = serde_json::from_str(line).ok()?;
    Some(Problem {
        kind: Kind::named(document["error"].as_str()?),
        message: document["message"].as_str()?.to_owned(),
        hint: document["hint"].as_str().map(str::to_owned),
    })
}

/// A failure to write to stderr has nowhere to be reported.
fn to_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}
