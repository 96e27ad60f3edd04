//! The telling end of an Actions job's log.

use jiff::Timestamp;

use super::Repo;
use crate::{Result, error::found};

/// Room for what follows the failure: the clean-up steps, and the logs of service containers.
const AFTERMATH: usize = 1 << 20;

impl Repo {
    pub(super) async fn job_log(&self, job: u64, max: usize) -> Result<Option<String>> {
        let (job, wanted) = (job.to_string(), max.saturating_mul(2).saturating_add(AFTERMATH));
        let log = found(self.call(self.get(["actions", "jobs", &job, "logs"]), |it| it.tail(wanted)).await)?;
        Ok(log.map(|log| excerpt(&log, max)))
    }
}

/// It ends with the runner's last error, and its lines come without their times.
fn excerpt(log: &str, max: usize) -> String {
    let lines: Vec<_> = log.trim_start_matches('\u{feff}').split_inclusive('\n').map(untimed).collect();
    let end = lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |at| at + 1);
    let text = lines[..end].concat();
    text[text.ceil_char_boundary(text.len().saturating_sub(max))..].to_owned()
}

fn untimed(line: &str) -> &str {
    line.split_once(' ').filter(|(time, _)| time.parse::<Timestamp>().is_ok()).map_or(line, |(_, rest)| rest)
}
