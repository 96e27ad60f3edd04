//! One log between its writer and the server: the head in a file, and past the limit a tail in memory.
//!
//! The server ignores a chunk whose offset it has, so one that is sent again must end where it did before.
//! One chunk is on its way at a time, and the file begins with its bounds, which are written before it leaves.

use std::{
    collections::VecDeque,
    fs::{self, File},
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

/// A chunk's offset and its length, each a `u32`.
const BOUNDS_BYTES: u64 = 8;

pub struct LogFile {
    raw: bool,
    folder: PathBuf,
    file: Option<File>,
    head_limit: u64,
    written: u64,
    taken: u64,
    /// The end of a chunk that an earlier process may have sent.
    repeat_to: Option<u64>,
    tail: VecDeque<u8>,
    dropped: u64,
    why_dropped: &'static str,
    /// The end of a closed log, where the disk had no room for it.
    unwritten: Bytes,
    mid_line: bool,
}

impl LogFile {
    pub fn new(raw: bool, folder: &Path) -> Self {
        Self {
            raw,
            folder: folder.to_owned(),
            file: None,
            head_limit: HEAD_BYTES,
            written: 0,
            taken: 0,
            repeat_to: None,
            tail: VecDeque::new(),
            dropped: 0,
            why_dropped: "the log is over 256 MiB",
            unwritten: Bytes::new(),
            mid_line: false,
        }
    }

    /// Goes on where an earlier process stopped.
    pub fn resume(&mut self) -> io::Result<()> {
        let file = match File::options().read(true).write(true).open(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        let Some(length @ 1..) = file.metadata()?.len().checked_sub(BOUNDS_BYTES) else { return Ok(()) };
        let (mut start, mut size, mut last) = ([0; 4], [0; 4], [0]);
        file.read_exact_at(&mut start, 0)?;
        file.read_exact_at(&mut size, 4)?;
        file.read_exact_at(&mut last, BOUNDS_BYTES + length - 1)?;
        let [start, size] = [start, size].map(|number| u64::from(u32::from_le_bytes(number)));
        (self.taken, self.repeat_to) = match start + size {
            // Damaged bounds. The log is sent again, and the server passes over what it has.
            _ if size == 0 || size > MAX_PART_BYTES as u64 || start > length => (0, None),
            // The chunk never reached the disk, so it cannot be repeated.
            end if end > length => (end, None),
            end => (start, Some(end)),
        };
        self.written = length.max(self.taken);
        (self.head_limit, self.mid_line, self.file) = (self.head_limit.max(self.written), last != *b"\n", Some(file));
        Ok(())
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.mid_line = bytes.last().map_or(self.mid_line, |last| *last != b'\n');
        let room = self.head_limit.saturating_sub(self.written).min(bytes.len() as u64) as usize;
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

    /// Puts the tail after the head.
    pub fn close(&mut self) {
        let mut ending = match std::mem::take(&mut self.dropped) {
            0 => Vec::new(),
            dropped => format!("\nlongshore: {dropped} bytes are dropped here: {}\n", self.why_dropped).into_bytes(),
        };
        ending.extend(self.tail.drain(..));
        if !ending.is_empty() && self.append(&ending).is_err() {
            self.unwritten = ending.into();
        }
    }

    /// The next chunk to send, once the server has the one before.
    pub fn take(&mut self) -> Option<LogChunk> {
        let data = self.unsent().unwrap_or_else(|| std::mem::take(&mut self.unwritten));
        if data.is_empty() {
            return None;
        }
        let offset = self.taken;
        self.taken += data.len() as u64;
        if let Some(file) = &self.file {
            // A disk that refuses this must not keep the log from a server that is there.
            let _ = file.write_all_at([offset as u32, data.len() as u32].map(u32::to_le_bytes).as_flattened(), 0);
        }
        Some(LogChunk { raw: self.raw, offset, data })
    }

    fn path(&self) -> PathBuf {
        self.folder.join(if self.raw { "raw.log" } else { "readable.log" })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => {
                fs::create_dir_all(&self.folder)?;
                self.file.insert(File::options().read(true).write(true).create(true).truncate(true).open(self.path())?)
            }
        };
        file.write_all_at(bytes, BOUNDS_BYTES + self.written)?;
        self.written += bytes.len() as u64;
        Ok(())
    }

    fn unsent(&mut self) -> Option<Bytes> {
        let file = self.file.as_ref().filter(|_| self.taken < self.written)?;
        let end = self.repeat_to.take().unwrap_or(self.written);
        read_part(file, BOUNDS_BYTES + self.taken, BOUNDS_BYTES + end)
            .inspect_err(|_| self.stop_head_at(self.taken))
            .ok()
    }

    fn stop_head_at(&mut self, length: u64) {
        self.dropped += self.written - length;
        (self.head_limit, self.written) = (length, length);
        self.why_dropped = "the worker's disk could not hold them";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(log_file: &mut LogFile) -> Vec<u8> {
        log_file.close();
        let mut log = Vec::new();
        while let Some(chunk) = log_file.take() {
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
        let mut log_file = LogFile { head_limit: head as u64, ..LogFile::new(false, folder.path()) };
        let output = numbered(head + 777 + TAIL_BYTES);
        output.chunks(50_000).for_each(|piece| log_file.push(piece));

        let notice = b"\nlongshore: 777 bytes are dropped here: the log is over 256 MiB\n";
        assert!(sent(&mut log_file) == [&output[..head], notice, &output[head + 777..]].concat());
    }

    #[test]
    fn a_log_whose_tail_touches_its_head_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let mut log_file = LogFile { head_limit: 10, ..LogFile::new(false, folder.path()) };
        let output = numbered(10 + TAIL_BYTES);
        log_file.push(&output);
        assert!(sent(&mut log_file) == output);
    }

    #[test]
    fn without_a_disk_the_end_of_a_log_still_arrives_and_a_note_has_its_own_line() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "").unwrap();
        let mut log_file = LogFile::new(false, &folder.path().join("file"));
        log_file.push(b"half a li");
        log_file.push_line("a note\n");
        assert_eq!(sent(&mut log_file), b"half a li\na note\n");
    }

    /// The server keeps the first chunk that comes for an offset. A restart may fall before or after its arrival.
    #[test]
    fn restarts_at_any_moment_neither_double_nor_lose_a_byte() {
        for seed in 0..50 {
            let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
            let mut log_file = LogFile::new(false, folder.path());
            let (mut written, mut server) = (Vec::new(), std::collections::BTreeMap::new());
            for _ in 0..60 {
                let piece: Vec<_> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
                log_file.push(&piece);
                written.extend(piece);
                let (chunk, restart) = (random.bool().then(|| log_file.take()).flatten(), random.bool());
                if let Some(chunk) = chunk.filter(|_| !restart || random.bool()) {
                    server.entry(chunk.offset).or_insert(chunk.data);
                }
                if restart {
                    log_file = LogFile::new(false, folder.path());
                    log_file.resume().unwrap();
                }
            }
            while let Some(chunk) = log_file.take() {
                server.entry(chunk.offset).or_insert(chunk.data);
            }
            assert_eq!(server.into_values().flatten().collect::<Vec<_>>(), written, "seed {seed}");
        }
    }
}
