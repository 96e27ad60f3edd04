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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_excerpt_is_the_end_of_the_untimed_lines_up_to_the_last_error(
            before in r"((##\[error\])?[a-z 語]{0,8}\r?\n){0,5}",
            after in "([a-z ]{0,8}\n){0,3}",
            mark in "\u{feff}?",
            max in 0..100_usize,
        ) {
            let wanted = format!("{before}##[error]It failed\n");
            let lines = format!("{wanted}{after}");
            let log: String = lines.split_inclusive('\n').flat_map(|line| ["2026-07-01T12:00:00.1234567Z ", line]).collect();
            let found = excerpt(&format!("{mark}{log}"), max);
            assert!(wanted.ends_with(&found) && found.len() <= max && found.len() + 3 > max.min(wanted.len()), "{found}");
        }
    }
}
