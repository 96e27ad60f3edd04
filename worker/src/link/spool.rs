//! One log between its writer and the server: the head in an unnamed file, and past the limit a tail in memory.

use std::{
    collections::VecDeque,
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use longshore_proto::v1::LogChunk;
use longshore_runtime::digest::MAX_PART_BYTES;

use crate::disk::read_part;

/// With the tail and the line between them, a log stays within 256 MiB.
const HEAD_BYTES: u64 = 255 << 20;

/// The tail and the line before it make one chunk.
const TAIL_BYTES: usize = MAX_PART_BYTES - 1024;

pub struct Spool {
    raw: bool,
    folder: PathBuf,
    file: Option<File>,
    head_limit: u64,
    written: u64,
    taken: u64,
    tail: VecDeque<u8>,
    dropped: u64,
    why_dropped: &'static str,
    mid_line: bool,
}

impl Spool {
    pub fn new(raw: bool, folder: &Path) -> Self {
        Self {
            raw,
            folder: folder.to_owned(),
            file: None,
            head_limit: HEAD_BYTES,
            written: 0,
            taken: 0,
            tail: VecDeque::new(),
            dropped: 0,
            why_dropped: "the log is over 256 MiB",
            mid_line: false,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.mid_line = bytes.last().map_or(self.mid_line, |last| *last != b'\n');
        let room = (self.head_limit - self.written).min(bytes.len() as u64) as usize;
        let kept = if room == 0 || self.append(&bytes[..room]).is_ok() {
            room
        } else {
            self.stop_head_at(self.written);
            0
        };
        self.tail.extend(&bytes[kept..]);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn push_line(&mut self, line: &str) {
        if self.mid_line {
            self.push(b"\n");
        }
        self.push(line.as_bytes());
    }

    /// The next chunk to send. The tail comes only once the log is `closed`.
    pub fn take(&mut self, closed: bool) -> Option<LogChunk> {
        let data = self.unsent_head().or_else(|| closed.then(|| self.ending())).filter(|data| !data.is_empty())?;
        let offset = self.taken;
        self.taken += data.len() as u64;
        Some(LogChunk { raw: self.raw, offset, data })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(bytes, self.written)?;
        self.written += bytes.len() as u64;
        Ok(())
    }

    fn unsent_head(&mut self) -> Option<Bytes> {
        let file = self.file.as_ref().filter(|_| self.taken < self.written)?;
        read_part(file, self.taken, self.written).inspect_err(|_| self.stop_head_at(self.taken)).ok()
    }

    fn stop_head_at(&mut self, length: u64) {
        self.dropped += self.written - length;
        (self.head_limit, self.written) = (length, length);
        self.why_dropped = "the worker's disk could not hold them";
    }

    fn ending(&mut self) -> Bytes {
        let mut ending = match std::mem::take(&mut self.dropped) {
            0 => Vec::new(),
            dropped => format!("\nlongshore: {dropped} bytes are dropped here: {}\n", self.why_dropped).into_bytes(),
        };
        ending.extend(self.tail.drain(..));
        ending.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(spool: &mut Spool) -> Vec<u8> {
        let mut log = Vec::new();
        while let Some(chunk) = spool.take(true) {
            assert_eq!(chunk.offset, log.len() as u64);
            assert!(chunk.data.len() <= MAX_PART_BYTES);
            log.extend(chunk.data);
        }
        log
    }

    fn numbered(length: usize) -> Vec<u8> {
        (0..length).map(|index| (index % 251) as u8).collect()
    }

    #[test]
    fn a_log_past_the_limit_keeps_its_head_and_tail_and_says_what_is_between() {
        let folder = tempfile::tempdir().unwrap();
        let head = 2 * MAX_PART_BYTES + 5;
        let mut spool = Spool { head_limit: head as u64, ..Spool::new(false, folder.path()) };
        let output = numbered(head + 777 + TAIL_BYTES);
        output.chunks(50_000).for_each(|piece| spool.push(piece));

        let notice = b"\nlongshore: 777 bytes are dropped here: the log is over 256 MiB\n";
        assert!(sent(&mut spool) == [&output[..head], notice, &output[head + 777..]].concat());
    }

    #[test]
    fn a_log_whose_tail_touches_its_head_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = Spool { head_limit: 10, ..Spool::new(false, folder.path()) };
        let output = numbered(10 + TAIL_BYTES);
        spool.push(&output);
        assert!(sent(&mut spool) == output);
    }

    #[test]
    fn without_a_disk_the_end_of_a_log_still_arrives_and_a_note_has_its_own_line() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = Spool::new(false, &folder.path().join("missing"));
        spool.push(b"half a li");
        spool.push_line("a note\n");
        assert_eq!(sent(&mut spool), b"half a li\na note\n");
    }
}
