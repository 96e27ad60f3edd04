//! Typed failures, worded alike for every kind of agent.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

use longshore_proto::v1::{Failure, FailureKind};

use super::text;

const MESSAGE_LIMIT: usize = 2048;

/// `message` may quote a program: it is cut down to one printable line.
pub fn new(kind: FailureKind, message: &str, hint: &str) -> Failure {
    let line = text::printable(message).split_whitespace().collect::<Vec<_>>().join(" ");
    let message = text::clip(line.trim_end_matches(['.', ':']), MESSAGE_LIMIT);
    Failure { kind: kind.into(), message, hint: hint.to_owned(), ..Failure::default() }
}

/// An error that the agent program reported, in its own `words`.
pub fn reported(agent: &str, kind: FailureKind, words: &str, credentials_hint: &str) -> Failure {
    let (cause, hint) = match kind {
        FailureKind::BadCredentials => ("was not let in by the model's server", credentials_hint),
        FailureKind::NoCredit => ("has no credit left", "add credit to the account, or raise its spending limit"),
        FailureKind::RateLimit => ("is rate limited", "run fewer tasks at once, or raise the account's rate limit"),
        FailureKind::UsageLimit => ("reached its usage limit", "wait until the limit resets, or use another agent"),
        FailureKind::ModelUnavailable => {
            ("got no answer from its model", "check the provider's status, and that the worker reaches the base URL")
        }
        _ => ("gave up", "read the attempt's log, and check the agent's model and base URL"),
    };
    new(kind, &format!("{agent} {cause}: {words}"), hint)
}

/// What an HTTP status from the model's server means. No status means that it gave no answer.
pub fn kind_of_status(status: Option<u64>) -> FailureKind {
    match status {
        Some(401 | 403) => FailureKind::BadCredentials,
        Some(402) => FailureKind::NoCredit,
        Some(429) => FailureKind::RateLimit,
        None | Some(408 | 500..) => FailureKind::ModelUnavailable,
        Some(_) => FailureKind::AgentFailed,
    }
}

/// The time until a limit resets, given as Unix time, if that is still ahead.
pub fn time_until(reset: i64) -> Option<prost_types::Duration> {
    let seconds = reset.saturating_sub(jiff::Timestamp::now().as_second());
    (seconds > 0).then_some(prost_types::Duration { seconds, nanos: 0 })
}

/// A program that ended badly and gave no typed reason. `last_words` are the end of what it printed.
pub fn exited(agent: &str, status: ExitStatus, last_words: &str) -> Failure {
    const READ_THE_LOG: &str = "read the attempt's log";
    const INSTALL: &str = "install the program on the worker; one outside the worker's PATH needs `--mount`";
    let (kind, how, hint) = match (status.code(), status.signal()) {
        // These are the shell's codes for a program that it can't execute, and for one that it can't find.
        (Some(126 | 127), _) => (FailureKind::ProgramMissing, "could not run a program".to_owned(), INSTALL),
        (Some(0), _) => (FailureKind::AgentFailed, "exited before it finished its turn".to_owned(), READ_THE_LOG),
        (Some(code), _) => (FailureKind::AgentFailed, format!("exited with code {code}"), READ_THE_LOG),
        (None, signal) => {
            (FailureKind::AgentFailed, format!("was killed by signal {}", signal.unwrap_or_default()), READ_THE_LOG)
        }
    };
    new(kind, &format!("{agent} {how}: {last_words}"), hint)
}

pub fn settings_not_written(error: io::Error) -> Failure {
    new(FailureKind::WorkerFault, &format!("can't write the agent's settings: {error}"), "check the worker's disk")
}
