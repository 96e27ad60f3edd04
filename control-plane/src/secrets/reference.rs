//! Secrets that are kept elsewhere: in the control plane's environment, on its disk or in 1Password.

use std::{env, io::ErrorKind, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, anyhow, ensure};
use longshore_rules::text;
use longshore_runtime::problem::Problem;
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    time::timeout,
};

use super::{MAX_BYTES, clean};
use crate::error::Result;

/// Within the time for which a client or a worker waits for its answer.
const TIMEOUT: Duration = Duration::from_secs(20);

pub enum Reference<'a> {
    Variable(&'a str),
    File(&'a Path),
    OnePassword(&'a str),
}

impl<'a> Reference<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let is_variable =
            |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let is_field = |path: &str| (3..=4).contains(&path.split('/').count()) && !path.split('/').any(str::is_empty);
        match text.split_once(':').filter(|_| text.len() <= 1024 && !text.contains(char::is_control)) {
            Some(("env", name)) if is_variable(name) => Ok(Self::Variable(name)),
            Some(("file", path)) if path.starts_with('/') => Ok(Self::File(Path::new(path))),
            Some(("op", rest)) if rest.strip_prefix("//").is_some_and(is_field) => Ok(Self::OnePassword(text)),
            // It is not quoted, since it may be the value itself.
            _ => Err(Problem::invalid("that is not a reference to a secret")
                .hint("write env:NAME, file:/ABSOLUTE/PATH or op://VAULT/ITEM/FIELD")
                .into()),
        }
    }

    pub async fn resolve(&self) -> anyhow::Result<String> {
        let read = async {
            match *self {
                Self::Variable(name) => {
                    env::var_os(name).map(|value| value.into_encoded_bytes()).context("the variable is not set")
                }
                Self::File(path) => {
                    // Opening a pipe would hold a thread for ever.
                    ensure!(tokio::fs::metadata(path).await?.is_file(), "it is not a regular file");
                    bounded(File::open(path).await?).await
                }
                Self::OnePassword(reference) => op_read(reference).await,
            }
        };
        let bytes =
            timeout(TIMEOUT, read).await.map_err(|_| anyhow!("no answer came in {} s", TIMEOUT.as_secs()))??;
        Ok(clean(str::from_utf8(&bytes).ok().context("the value is not UTF-8 text")?)?)
    }
}

async fn op_read(reference: &str) -> anyhow::Result<Vec<u8>> {
    let mut command = Command::new("op");
    command.args(["read", "--no-newline", reference]).kill_on_drop(true);
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("`op`, the 1Password CLI, is not on the PATH"),
        _ => anyhow!("cannot start `op`: {error}"),
    })?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("its output is not piped")?;
    let (value, said) = tokio::try_join!(bounded(stdout), bounded(stderr))?;
    let status = child.wait().await?;
    ensure!(status.success(), "`op read` failed ({status}): {}", text::line(&String::from_utf8_lossy(&said), 300));
    Ok(value)
}

async fn bounded(reader: impl AsyncRead + Unpin) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() <= MAX_BYTES, "it is over the limit of 64 KiB");
    Ok(bytes)
}
