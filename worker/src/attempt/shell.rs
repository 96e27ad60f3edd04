//! Runs a set-up or a check: its output goes to the log, and its end is kept.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
};

use futures::StreamExt;
use tokio::net::unix::pipe;
use tokio_util::io::ReaderStream;

use super::Attempt;
use crate::{
    adapter::Output,
    fault::Fault,
    sandbox::{Launch, SHELL},
    tail::Tail,
};

const TAIL_BYTES: usize = 16 << 10;
const READ_BYTES: usize = 64 << 10;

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

pub async fn run(attempt: &Attempt<'_>, launch: Launch, stop: impl Future<Output = Fault>) -> Result<Ran, Fault> {
    // One pipe keeps the two streams in the order that they were written in.
    let (reader, writer) = io::pipe()?;
    let mut pieces = ReaderStream::with_capacity(pipe::Receiver::from_owned_fd(reader.into())?, READ_BYTES);
    let stdio = [Stdio::null(), writer.try_clone()?.into(), writer.into()];
    let process = attempt.worker.sandbox.spawn(launch, stdio).await?;
    let mut tail = Tail::<TAIL_BYTES>::default();
    // A secret that the tail cuts in two would no longer be recognised.
    let mut masked = attempt.log.redactor().stream();
    let output = async {
        while let Some(Ok(piece)) = pieces.next().await {
            tail.push(&masked.pass(piece.to_vec()));
            attempt.log.write(Output::Readable(piece)).await;
        }
    };
    let (status, stopped) = process.supervise(output, stop).await?;
    tail.push(&masked.finish());
    Ok(Ran { exit_code: exit_code(status), stopped, tail: tail.bytes().to_vec() })
}

fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}
