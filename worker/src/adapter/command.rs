//! Any shell command as an agent: the prompt is its stdin, and what it prints is the log.

use std::process::ExitStatus;

use bytes::Bytes;
use longshore_proto::v1::{AgentStep, FailureKind};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

use super::{Conclusion, Dialogue, Invocation, Output, Places, failure};

pub fn prepare(step: &AgentStep, _: &Places) -> Invocation {
    Invocation {
        program: "/bin/sh".into(),
        args: vec!["-c".into(), step.command.clone().into()],
        env: Vec::new(),
        read_only: Vec::new(),
        writable: Vec::new(),
        dialogue: Dialogue(Exchange { prompt: step.prompt.clone() }),
    }
}

pub struct Exchange {
    prompt: String,
}

impl Exchange {
    pub async fn run(
        &mut self,
        mut stdin: impl AsyncWrite + Unpin,
        stdout: impl AsyncRead + Unpin,
        stderr: impl AsyncRead + Unpin,
        sink: mpsc::Sender<Output>,
    ) {
        let prompt = self.prompt.as_bytes();
        let write = async move { stdin.write_all(prompt).await.ok() };
        tokio::join!(write, copy(stdout, &sink), copy(stderr, &sink));
    }

    pub fn finish(self, status: ExitStatus) -> Conclusion {
        let failure = (!status.success()).then(|| failure(FailureKind::AgentFailed, format!("it ended with {status}")));
        Conclusion { failure, ..Conclusion::default() }
    }
}

async fn copy(mut from: impl AsyncRead + Unpin, sink: &mpsc::Sender<Output>) {
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        sink.send(Output::Readable(Bytes::copy_from_slice(&buffer[..count]))).await.ok();
    }
}
