//! `task logs`.

use std::{
    io::{self, IsTerminal},
    mem,
    time::Instant,
};

use clap::Args;
use longshore_proto::v1::{LogPart, LogPosition, LogTail, ReadLogRequest, log_service_client::LogServiceClient};
use tonic::Streaming;

use super::Which;
use crate::{
    Result,
    link::{BRIEFLY, Link, Patience, THROUGH_AN_OUTAGE},
    output::{Output, Progress, text},
    rpc,
};

/// An unfinished line is held back up to this size.
const MAX_HELD_BYTES: usize = 64 << 10;

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    which: Which,
    /// Go on until the task finishes or needs input
    #[arg(long, short)]
    follow: bool,
    /// Begin with the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<u64>,
    /// Only the attempt with this `index` in the task (the ATTEMPT column of `task get`), not its `number` in its stage
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// The agent program's own JSON lines; for a `command` agent, the log's exact bytes, Longshore's own lines
    /// included. Without --attempt, only the agent's attempts. A terminal gets control characters spelled out
    #[arg(long)]
    raw: bool,
}

impl Logs {
    pub async fn run(self, output: &Output, link: &Link) -> Result<()> {
        let Self { which: Which { task }, follow, tail, attempt, raw } = self;
        let tail = tail.map(|lines| LogTail { lines: Some(lines), bytes: None });
        let request = ReadLogRequest { task, attempt, raw, tail, ..Default::default() };
        Reader::new(output, request, None).print(link, follow).await
    }
}

/// Prints a log, each byte once, however often the stream breaks and whichever replica continues it.
pub struct Reader<'a> {
    /// From where it has got to.
    request: ReadLogRequest,
    printer: Printer<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(output: &'a Output, request: ReadLogRequest, progress: Option<&'a Progress>) -> Self {
        let exact = request.raw && !output.is_json() && !io::stdout().is_terminal();
        Self { request, printer: Printer { output, progress, exact, held: None, mid_line: false } }
    }

    /// It may be dropped at any point, and called again for the rest.
    pub async fn print(&mut self, link: &Link, follow: bool) -> Result<()> {
        self.request.follow = follow;
        let mut patience = Patience::new(BRIEFLY);
        let mut has_opened = false;
        loop {
            let from = self.request.from;
            let problem = match link.call_once(rpc!(LogServiceClient::read_log, self.request.clone())).await {
                Ok(parts) => {
                    let opened = Instant::now();
                    let Err(problem) = self.read(parts).await else { return self.printer.end_attempt() };
                    // A stream that opens only to break at the same byte is no sign that the outage is over.
                    let lasted = follow && (!mem::replace(&mut has_opened, true) || opened.elapsed() > BRIEFLY);
                    if lasted || self.request.from != from {
                        patience.renew(if follow { THROUGH_AN_OUTAGE } else { BRIEFLY });
                    }
                    problem
                }
                Err(problem) => problem,
            };
            link.recover(problem, &mut patience).await?;
        }
    }

    async fn read(&mut self, mut parts: Streaming<LogPart>) -> Result<()> {
        while let Some(next) = self.printer.output.while_read(parts.message()).await
            && let Some(part) = next?
        {
            let end = part.offset + part.data.len() as u64;
            // A continued stream opens its attempt again, with a part that has no data.
            if !part.data.is_empty() || self.request.from.is_none_or(|from| from.attempt != part.attempt) {
                self.request.from = Some(LogPosition { attempt: part.attempt, offset: end });
                self.printer.take(part)?;
            }
        }
        Ok(())
    }
}

struct Printer<'a> {
    output: &'a Output,
    progress: Option<&'a Progress>,
    exact: bool,
    /// The present attempt, with the bytes that cannot be printed yet.
    held: Option<LogPart>,
    mid_line: bool,
}

impl Printer<'_> {
    fn take(&mut self, part: LogPart) -> Result<()> {
        if self.exact {
            return self.output.bytes(&part.data);
        }
        let mut part = match self.held.take_if(|held| held.attempt == part.attempt) {
            Some(held) if held.data.is_empty() => part,
            Some(held) => LogPart { data: [held.data, part.data].concat().into(), ..held },
            None => {
                self.end_attempt()?;
                let heading = format!("── attempt {}: {} on {}", part.attempt, part.stage, part.worker);
                self.for_people(&format!("{}\n", text::paint(text::STRONG, &text::line(&heading))))?;
                part
            }
        };
        // A spinner would wipe an unfinished line.
        let whole_lines = self.progress.is_some_and(|progress| !progress.is_hidden());
        let ready = part.data.split_to(printable(&part.data, whole_lines));
        self.write(&LogPart { data: ready.clone(), ..part.clone() })?;
        part.offset += ready.len() as u64;
        self.held = Some(part);
        Ok(())
    }

    fn end_attempt(&mut self) -> Result<()> {
        let Some(mut held) = self.held.take() else { return Ok(()) };
        let unfinished = held.data.last().map_or(self.mid_line, |&last| last != b'\n');
        if unfinished && !self.output.is_json() {
            held.data = [&held.data[..], b"\n"].concat().into();
        }
        self.write(&held)
    }

    fn write(&mut self, part: &LogPart) -> Result<()> {
        if part.data.is_empty() {
            return Ok(());
        }
        if self.output.is_json() {
            // A log is text to scripts, even where its bytes are not.
            let data = String::from_utf8_lossy(&part.data).into_owned().into();
            return self.output.show(&LogPart { data, ..part.clone() }, |_| String::new());
        }
        self.for_people(&text::lines(&String::from_utf8_lossy(&part.data)))
    }

    fn for_people(&mut self, text: &str) -> Result<()> {
        if self.output.is_json() || text.is_empty() {
            return Ok(());
        }
        self.mid_line = !text.ends_with('\n');
        match self.progress {
            Some(progress) => progress.aside(|| self.output.styled(text)),
            None => self.output.styled(text),
        }
    }
}

/// How much of `bytes` can be printed before more arrives. A chunk may end inside a character, or between CR and LF.
fn printable(bytes: &[u8], whole_lines: bool) -> usize {
    if whole_lines && bytes.len() < MAX_HELD_BYTES {
        return bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    }
    let cut = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    bytes.len() - cut - usize::from(bytes.ends_with(b"\r"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_is_cut_in_two_waits_for_its_rest() {
        let bytes = "a修".as_bytes();
        assert_eq!([1, 2, 3, 4].map(|end| printable(&bytes[..end], false)), [1, 1, 1, 4]);
        assert_eq!(printable(b"\xffa\r", false), 2);
        assert_eq!(printable(b"one\ntw", true), 4);
    }
}
