//! Runs git on what an agent could write.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Seek},
    process::Stdio,
    time::Duration,
};

use anyhow::bail;
use tokio::time::sleep;

use super::Capture;
use crate::{attempt::shell, disk::blocking, sandbox::Launch};

const GIT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

const MAX_OUTPUT_BYTES: u64 = 64 << 20;

impl Capture<'_> {
    /// The tree and the mirrors, read-only. There is neither the private HOME nor the repo's variables, where
    /// git would find settings.
    pub(super) fn surroundings(&self) -> Launch {
        let read_only = self.checkouts.lenders.iter().chain([&self.tree]).cloned().collect();
        let mut launch = Launch { directory: self.tree.inside.clone(), read_only, ..Launch::default() };
        launch.set([("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        launch
    }

    /// Answers with the script's stdout.
    pub(super) async fn run(&self, script: &str, args: Vec<OsString>, launch: Launch) -> anyhow::Result<Vec<u8>> {
        let mut launch = shell::script(script, launch);
        launch.args.extend(["capture".into()].into_iter().chain(args));
        let transient = self.attempt.worker.transient.clone();
        let files = move || io::Result::Ok((tempfile::tempfile_in(&transient)?, tempfile::tempfile_in(&transient)?));
        let (output, errors) = blocking(files).await?;
        let stdio = [Stdio::null(), output.try_clone()?.into(), errors.try_clone()?.into()];
        let process = self.attempt.worker.sandbox.spawn(launch, stdio).await?;
        let (status, late) = process.supervise(async {}, sleep(GIT_TIMEOUT)).await?;
        if late.is_some() {
            bail!("git did not finish in {}", humantime::format_duration(GIT_TIMEOUT));
        }
        if !status.success() {
            bail!("git failed ({status}): {}", String::from_utf8_lossy(&blocking(|| read(errors)).await?));
        }
        Ok(blocking(|| read(output)).await?)
    }
}

fn read(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
