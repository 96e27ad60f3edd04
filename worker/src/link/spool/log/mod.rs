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
        self.tail.extend(bytes);
        // What the disk refuses waits in the tail, and the log goes on once there is room again.
        let _ = self.move_tail_to_head();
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
        let mut ending = self.notice().into_bytes();
        self.dropped = 0;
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

    fn move_tail_to_head(&mut self) -> io::Result<()> {
        if self.written >= self.head_limit || self.tail.is_empty() {
            return Ok(());
        }
        if self.dropped > 0 {
            self.append(self.notice().as_bytes())?;
            self.dropped = 0;
        }
        let mut tail = std::mem::take(&mut self.tail);
        let room = self.head_limit.saturating_sub(self.written).min(tail.len() as u64) as usize;
        let appended = self.append(&tail.make_contiguous()[..room]).map(|()| drop(tail.drain(..room)));
        self.tail = tail;
        appended
    }

    fn notice(&self) -> String {
        let over = self.written >= self.head_limit;
        let why = if over { "the log is over 256 MiB" } else { "the worker's disk could not hold them" };
        match self.dropped {
            0 => String::new(),
            dropped => format!("\nlongshore: {dropped} bytes are dropped here: {why}\n"),
        }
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
        let part = read_part(file, BOUNDS_BYTES + self.taken, BOUNDS_BYTES + end).ok();
        if part.is_none() {
            self.dropped += std::mem::replace(&mut self.written, self.taken) - self.taken;
        }
        part
    }
}

#[cfg(test)]
mod tests;
