//! Why an attempt failed, in the form that its result carries.

use std::{fmt, io};

use longshore_proto::v1::{Failure, FailureKind};
use longshore_runtime::problem::{Kind, Problem};

const MAX_MESSAGE_BYTES: usize = 2 << 10;

#[derive(Clone, Debug)]
pub struct Fault(pub Failure, Quote);

/// Where the message begins to quote output that the log has already.
type Quote = Option<usize>;

impl Fault {
    /// The message may quote any output: it is cut to the protocol's limit and put on one line.
    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        let mut message = one_line(message.as_ref());
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Failure { kind: kind.into(), message, ..Failure::default() }.into()
    }

    #[must_use]
    pub fn hint(mut self, hint: impl AsRef<str>) -> Self {
        self.0.hint = one_line(hint.as_ref());
        self
    }

    /// For a message that goes on after `what` with output that the log has just got.
    #[must_use]
    pub fn quoting_after(self, what: &str) -> Self {
        Self(self.0, Some(what.len()))
    }

    pub fn for_the_log(&self) -> &str {
        self.1.and_then(|end| self.0.message.get(..end)).unwrap_or(&self.0.message)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self(failure, None)
    }
}

/// Puts a space for each run of white space and control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

/// What nobody gave a kind is the worker's own trouble.
impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::new(FailureKind::WorkerFault, format!("{error:#}")).hint("check the worker's disk and its log")
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        anyhow::Error::from(error).context("the worker cannot use its files").into()
    }
}

/// The server's refusal of a call made under the lease.
impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        let kind = if problem.kind == Kind::WrongState { FailureKind::Interrupted } else { FailureKind::WorkerFault };
        Self::new(kind, problem.message).hint(problem.hint.unwrap_or_default())
    }
}
