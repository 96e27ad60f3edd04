//! Runs a set-up or a check: its output goes to the log, and its end is kept.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
};

use futures::{Stream, StreamExt, stream};
use longshore_proto::v1::FailureKind;
use tokio::net::unix::pipe;
use tokio_util::io::ReaderStream;

use super::{Attempt, guard::Guard};
use crate::{
    adapter::Output,
    fault::{Fault, one_line},
    sandbox::{Launch, Process, SHELL},
    tail::Tail,
};

pub const TAIL_BYTES: usize = 16 << 10;
const READ_BYTES: usize = 64 << 10;

/// What a failure's message can hold, less its punctuation.
const SENTENCE_BYTES: usize = 1930;

pub type Pieces = ReaderStream<pipe::Receiver>;

pub struct Ran {
    pub exit_code: i32,
    /// Why it was killed, if it was.
    pub stopped: Option<Fault>,
    /// The last of stdout and stderr together.
    pub tail: Vec<u8>,
}

pub fn script(text: &str, surroundings: Launch) -> Launch {
    Launch { program: SHELL.into(), args: vec!["-c".into(), "--".into(), text.into()], ..surroundings }
}

pub async fn run(
    attempt: &Attempt<'_>,
    guard: &Guard,
    launch: Launch,
    stop: impl Future<Output = Fault>,
) -> Result<Ran, Fault> {
    let (process, pieces) = start(attempt, launch).await?;
    let mut tail = Tail::<TAIL_BYTES>::default();
    let output = masked(attempt, pieces).for_each(|piece| {
        tail.push(&piece);
        attempt.log.write(Output::Readable(piece.into()))
    });
    let (status, stopped) = guard.supervise(process, output, stop).await?;
    Ok(Ran { exit_code: exit_code(status), stopped, tail: tail.bytes().to_vec() })
}

pub async fn start(attempt: &Attempt<'_>, launch: Launch) -> Result<(Process, Pieces), Fault> {
    // One pipe keeps the two streams in the order that they were written in.
    let (reader, writer) = io::pipe()?;
    let pieces = ReaderStream::with_capacity(pipe::Receiver::from_owned_fd(reader.into())?, READ_BYTES);
    let stdio = [Stdio::null(), writer.try_clone()?.into(), writer.into()];
    Ok((attempt.worker.sandbox.spawn(launch, stdio).await?, pieces))
}

/// Output is masked before it is cut, since a part of a secret would no longer be recognised.
pub fn masked(attempt: &Attempt<'_>, pieces: Pieces) -> impl Stream<Item = Vec<u8>> + use<> {
    let mut masks = attempt.log.redactor().stream();
    let pieces = pieces.map(Result::ok).chain(stream::iter([None]));
    pieces.map(move |piece| match piece {
        Some(piece) => masks.pass(piece.into()),
        None => masks.finish(),
    })
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// Says `what` happened to a set-up or a service, with as much of the end of its output as fits.
pub fn setup_failure(what: &str, tail: &[u8]) -> Fault {
    let output = one_line(&String::from_utf8_lossy(tail));
    let message = match output.ceil_char_boundary((what.len() + output.len()).saturating_sub(SENTENCE_BYTES)) {
        _ if output.is_empty() => format!("{what} and printed nothing"),
        0 => format!("{what}: {output}"),
        cut => format!("{what}: …{}", &output[cut..]),
    };
    Fault::new(FailureKind::SetupFailed, message)
}
