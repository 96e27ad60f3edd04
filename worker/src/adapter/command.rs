//! Any shell command as an agent: the prompt is its stdin, and what it prints is the log.

use std::{ffi::OsString, pin::pin, process::ExitStatus};

use futures::{StreamExt, stream};
use longshore_proto::v1::{AgentStep, Failure, FailureKind};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, watch},
};
use tokio_util::io::ReaderStream;

use super::{
    Adapter, Conclusion, Dialogue, Doorway, Invocation, Listening, Output, Places, Standing,
    access::{Choice, bearer, unusable},
    claude, codex, failure,
    host::Host,
    terminal,
    text::Tail,
};
use crate::gateway::{Api, Route};

pub const ADAPTER: Adapter = Adapter {
    kind: "command",
    program: None,
    listening: Listening::Never,
    variables: &[],
    logged_in: |_| true,
    own_keys: |_| Vec::new(),
    usual_auth: |_| Some("api_key"),
    prepare,
};

/// One pipe for both outputs keeps them in the order in which they were written. The command is an argument of
/// this line, not a part of it, so its syntax errors and line numbers are its own.
const MERGE_OUTPUTS: &str = r#"exec /bin/sh -c -- "$1" sh 2>&1"#;

pub fn check(step: &AgentStep) -> Result<(), Failure> {
    if step.command.trim().is_empty() || step.command.contains('\0') {
        let message = "the agent's command is empty or holds a NUL";
        return Err(failure::new(FailureKind::ProgramMissing, message, "set it with `longshore agent set --command`"));
    }
    Ok(())
}

fn prepare(step: &AgentStep, _: &Places, doorway: &Doorway, _: &Host) -> Result<Invocation, Failure> {
    check(step)?;
    let route = route(step, doorway)?;
    Ok(Invocation {
        program: "/bin/sh".into(),
        args: ["-c", MERGE_OUTPUTS, "sh", &step.command].map(Into::into).into(),
        directory: None,
        env: route.iter().flat_map(|_| variables(doorway)).collect(),
        read_only: Vec::new(),
        writable: Vec::new(),
        grace: None,
        route,
        dialogue: match step.terminal {
            Some(_) => terminal::dialogue("the command", Vec::new(), None),
            None => {
                Dialogue::new(super::Exchange::Plain(Exchange { prompt: step.prompt.clone(), tail: Tail::default() }))
            }
        },
    })
}

/// A command is never given the use of the worker's own keys.
pub fn route(step: &AgentStep, doorway: &Doorway) -> Result<Option<Route>, Failure> {
    let choice = Choice::new(step, doorway, None, "")?;
    let route = match (&choice.server, doorway.key.as_deref().map(str::trim)) {
        (None, None) => return Ok(None),
        (Some(_), key) => choice.route(Api::Any, "", &key.map(|key| choice.anthropic_key(key)).unwrap_or_default()),
        // Only the key tells whose it is, and a guess would hand it to a stranger.
        (None, Some(key)) if key.starts_with("sk-ant-api") => {
            choice.route(Api::Anthropic, claude::VENDOR_API, &choice.anthropic_key(key))
        }
        (None, Some(key)) if key.starts_with("sk-proj-") || key.starts_with("sk-svcacct-") => {
            choice.route(Api::OpenAi, codex::VENDOR_API, &[bearer(key)])
        }
        (None, Some(_)) => Err(unusable(
            "the agent's key is not marked as Anthropic's or OpenAI's, so its server is unknown",
            "name the server with `longshore agent set NAME --base-url URL`",
        )),
    };
    route.map(Some)
}

/// Ours, and those that the vendors' libraries read.
pub fn variables(Doorway { url, token, .. }: &Doorway) -> [(String, OsString); 8] {
    [
        ("LONGSHORE_MODEL_URL", url),
        ("LONGSHORE_MODEL_TOKEN", token),
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_API_KEY", token),
        ("OPENAI_BASE_URL", &format!("{url}/v1")),
        ("OPENAI_API_KEY", token),
        ("GOOGLE_GEMINI_BASE_URL", url),
        ("GEMINI_API_KEY", token),
    ]
    .map(|(name, value)| (name.to_owned(), value.into()))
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
