//! A supervised process's log, and what it says of why the process ended.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::ExitStatus,
};

use longshore_client::{Result, output};
use longshore_runtime::{files::cannot, problem::Problem};
use tokio::process::Child;

/// A log past this size is set aside at its process's next start, in place of the one before.
const LOG_BYTES: u64 = 16 << 20;

/// What one run of a process has written to its log file.
pub struct Log {
    pub path: PathBuf,
    start: u64,
}

impl Log {
    pub fn open(path: PathBuf) -> Result<(File, Self)> {
        let open = |path: &Path| {
            if fs::metadata(path).is_ok_and(|found| found.len() > LOG_BYTES) {
                fs::rename(path, path.with_extension("log.old"))?;
            }
            let file = File::options().create(true).append(true).open(path)?;
            Ok((file.metadata()?.len(), file))
        };
        let (start, file) = open(&path).map_err(|error| cannot("open", &path, &error))?;
        Ok((file, Self { path, start }))
    }

    pub async fn cause_when(&self, name: &str, child: &mut Child) -> Problem {
        self.cause(name, child.wait().await)
    }

    /// Why a process ended: its own error with its hint, or else its last lines.
    pub fn cause(&self, name: &str, ended: io::Result<ExitStatus>) -> Problem {
        let tail = self.tail().unwrap_or_default();
        let see_log = format!("its log is {}", self.path.display());
        if let Some(own) = tail.lines().rev().find_map(output::parse_error) {
            return Problem { message: format!("{name} stopped: {own}"), hint: own.hint.or(Some(see_log)), ..own };
        }
        let status = ended.map_or_else(|error| error.to_string(), |status| status.to_string());
        let lines: Vec<_> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
        let last: String = lines[lines.len().saturating_sub(4)..].iter().flat_map(|line| ["\n", line]).collect();
        Problem::failed(format!("{name} stopped ({status}){last}")).hint(see_log)
    }

    fn tail(&self) -> io::Result<String> {
        const TAIL_BYTES: u64 = 16 << 10;
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start.max(file.metadata()?.len().saturating_sub(TAIL_BYTES))))?;
        let mut bytes = Vec::new();
        file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
