//! Reads lines of any length in bounded memory, and parses those that are JSON.

use std::{borrow::Cow, mem};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line comes in pieces. A picture in a tool's result takes up to about 10 MiB.
pub const LINE_LIMIT: usize = 16 * 1024 * 1024;

pub struct Line {
    /// With its line end, if it has one.
    pub bytes: Vec<u8>,
    pub part: Part,
}

#[derive(PartialEq, Eq)]
pub enum Part {
    Whole,
    First,
    Later,
}

pub struct Lines<R> {
    reader: BufReader<R>,
    partial: Vec<u8>,
    inside_long_line: bool,
    pub ended: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::new(reader), partial: Vec::new(), inside_long_line: false, ended: false }
    }

    /// Safe to cancel. The last line, which may be empty, sets `ended`.
    pub async fn next(&mut self) -> Line {
        let room = LINE_LIMIT - self.partial.len();
        // A read error leaves the line unfinished, which ends the stream below.
        (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.partial).await.ok();
        let bytes = mem::take(&mut self.partial);
        let unfinished = !bytes.ends_with(b"\n");
        let long = unfinished && bytes.len() == LINE_LIMIT;
        self.ended = unfinished && !long;
        let part = match (mem::replace(&mut self.inside_long_line, long), long) {
            (true, _) => Part::Later,
            (false, true) => Part::First,
            (false, false) => Part::Whole,
        };
        Line { bytes, part }
    }
}

/// The object that a line holds, if it holds one.
pub fn parse(line: &str) -> Option<Value> {
    serde_json::from_str(&without_lone_surrogates(line)).ok().filter(Value::is_object)
}

/// JavaScript cuts text between the halves of a surrogate pair, and escapes the half that is left. JSON allows
/// that and `serde_json` does not, so each becomes U+FFFD.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut repaired, mut next) = (Cow::Borrowed(json), 0);
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => next = at + 12,
            (Some(0xD800..0xE000), _) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    repaired
}
