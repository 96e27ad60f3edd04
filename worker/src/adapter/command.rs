//! Any shell command as an agent: the prompt is its stdin, and what it prints is the log.

use std::{pin::pin, process::ExitStatus};

use futures::{StreamExt, stream};
use longshore_proto::v1::{AgentStep, Failure, FailureKind};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, watch},
};
use tokio_util::io::ReaderStream;

use super::{Adapter, Conclusion, Dialogue, Invocation, Output, Places, Standing, failure, host::Host, text::Tail};

pub const ADAPTER: Adapter = Adapter { kind: "command", program: None, variables: &[], logged_in: |_| true, prepare };

/// One pipe for both outputs keeps them in the order in which they were written. The command is an argument of
/// this line, not a part of it, so its syntax errors and line numbers are its own.
const MERGE_OUTPUTS: &str = r#"exec /bin/sh -c -- "$1" sh 2>&1"#;

fn prepare(step: &AgentStep, _: &Places, _: &Host) -> Result<Invocation, Failure> {
    if step.command.trim().is_empty() || step.command.contains('\0') {
        let message = "the agent's command is empty or holds a NUL";
        return Err(failure::new(FailureKind::ProgramMissing, message, "set it with `longshore agent set --command`"));
    }
    Ok(Invocation {
        program: "/bin/sh".into(),
        args: ["-c", MERGE_OUTPUTS, "sh", &step.command].map(Into::into).into(),
        env: Vec::new(),
        read_only: Vec::new(),
        writable: Vec::new(),
        grace: None,
        dialogue: Dialogue::new(super::Exchange::Plain(Exchange {
            prompt: step.prompt.clone(),
            tail: Tail::default(),
        })),
    })
}

pub struct Exchange {
    prompt: String,
    tail: Tail,
}

impl Exchange {
    pub async fn run(
        &mut self,
        mut stdin: impl AsyncWrite + Unpin,
        stdout: impl AsyncRead + Unpin,
        stderr: impl AsyncRead + Unpin,
        sink: mpsc::Sender<Output>,
        standing: &watch::Sender<Standing>,
    ) {
        let Self { prompt, tail } = self;
        // A command is free not to read its prompt, so neither a broken pipe nor a full one is an error.
        let write = async move { stdin.write_all(prompt.as_bytes()).await.ok() };
        let mut read = pin!(async {
            // Only the sandbox's own complaints arrive on stderr.
            let mut output = stream::select(ReaderStream::new(stdout), ReaderStream::new(stderr));
            while let Some(Ok(bytes)) = output.next().await {
                tail.push(&bytes);
                standing.send_modify(|standing| standing.outputs += 1);
                sink.send(Output::Readable(bytes)).await.ok();
            }
        });
        tokio::select! {
            _ = write => read.await,
            () = &mut read => {}
        }
    }

    pub fn finish(self, status: ExitStatus) -> Conclusion {
        Conclusion {
            final_message: self.tail.last_lines(10),
            failure: (!status.success()).then(|| failure::exited("the command", status, &self.tail.last_lines(3))),
        }
    }
}
